#!lua flags=allow-oom
-- Replaces one reporter's warnings, or deletes them if text is empty, and deletes those that have expired.
-- A value is the expiry in milliseconds, a space, and the text.
local notes, field, text, ttl_ms = KEYS[1], 'warnings:' .. ARGV[1], ARGV[2], tonumber(ARGV[3])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local stored = redis.call('HGETALL', notes)
for i = 1, #stored, 2 do
  if stored[i]:find('^warnings:') and (tonumber(stored[i + 1]:match('^%d+')) or 0) <= now then
    redis.call('HDEL', notes, stored[i])
  end
end
if text == '' then
  return redis.call('HDEL', notes, field)
end
return redis.call('HSET', notes, field, string.format('%d ', now + ttl_ms) .. text)
