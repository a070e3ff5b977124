#!lua flags=allow-oom
-- Sets a write lock to expire ttl_ms from now; 0 releases it.
local state = KEYS[1]
local fence, ttl_ms = ARGV[1], tonumber(ARGV[2])

if redis.call('HGET', state, 'fence') ~= fence then
  return 0
end
if ttl_ms == 0 then
  return redis.call('HDEL', state, 'writer', 'until', 'fence', 'step')
end
local time = redis.call('TIME')
return redis.call('HSET', state, 'until', time[1] * 1000 + math.floor(time[2] / 1000) + ttl_ms)
