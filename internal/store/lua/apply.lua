#!lua
-- Applies one batch: the head of the journal, or a whole commit if there is no
-- journal. The last batch releases the lock. Returns 0, and does nothing, unless it
-- is the expected step. KEYS[3] onwards declare the keys that the batch names.
local state, journal = KEYS[1], KEYS[2]
local fence, step, batch = ARGV[1], ARGV[2], ARGV[3]

local stored = redis.call('HMGET', state, 'fence', 'step')
if stored[1] ~= fence or stored[2] ~= step then
  return 0
end

local function trim(key, max_score, limit)
  local count = math.min(redis.call('ZCOUNT', key, '-inf', max_score), tonumber(limit))
  if count > 0 then
    redis.call('ZREMRANGEBYRANK', key, 0, count - 1)
  end
end

local current_key

local function call(next_offset, command, key, ...)
  current_key = key
  if command == 'TRIM' then
    trim(key, ...)
  else
    redis.call(command, key, ...)
  end
  return next_offset
end

-- A batch is a label of 128 bytes, and then MessagePack: a count, a command, a
-- key, so many arguments, and again. It is read in place, as Lua hashes every copy.
local function run()
  local offset, count = 128, nil
  while offset > 0 and offset < #batch do
    offset, count = cmsgpack.unpack_one(batch, offset)
    offset = call(cmsgpack.unpack_limit(batch, 2 + count, offset))
  end
end

local staged = redis.call('LLEN', journal)
redis.call('HSET', state, 'sealed', 1, 'last', fence)
local ok, failure = pcall(run)
if not ok then
  -- Nothing rolls back. Every write is safe to repeat, so the next writer runs the
  -- batch again. The step stays, which refuses the batches already sent behind this one.
  if staged == 0 then
    redis.call('RPUSH', journal, batch)
  end
  local message = type(failure) == 'table' and failure.err or tostring(failure)
  return redis.error_reply(message .. ' (key ' .. tostring(current_key) .. ')')
end

if staged > 0 then
  redis.call('LPOP', journal)
end
if staged <= 1 then
  redis.call('HDEL', state, 'sealed', 'writer', 'until', 'fence', 'step')
else
  redis.call('HSET', state, 'step', step + 1)
end
return 1
