#!lua flags=allow-oom
-- Takes a keyspace's write lock and returns its state, or nothing if the lock is
-- another writer's. Safe to repeat: each call makes a new fence.
local state, journal = KEYS[1], KEYS[2]
local writer, ttl_ms, waiter_ttl_ms = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local holder, held_until, waiter, waits_until, sealed =
  unpack(redis.call('HMGET', state, 'writer', 'until', 'waiter', 'waits_until', 'sealed'))
-- An expiry that is further away than any lock lasts comes from a clock that was ahead.
local function is_pending(expiry)
  return tonumber(expiry) > now and tonumber(expiry) <= now + 2 * ttl_ms
end
local held = holder and holder ~= writer and is_pending(held_until)
local reserved = waiter and waiter ~= writer and is_pending(waits_until)

if held or reserved then
  -- The first to wait goes next, so that a busy writer cannot starve the others.
  if not reserved then
    redis.call('HSET', state, 'waiter', writer, 'waits_until', now + waiter_ttl_ms)
  end
  return {}
end

if not sealed then
  redis.call('UNLINK', journal) -- staged by a writer that never applied it
end
local fence = writer .. '@' .. time[1] .. '.' .. time[2]
redis.call('HSET', state, 'writer', writer, 'until', now + ttl_ms, 'fence', fence, 'step', 0)
redis.call('HDEL', state, 'waiter', 'waits_until')
return redis.call('HGETALL', state)
