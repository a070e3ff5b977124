#!lua flags=allow-oom
-- Records a stream's last sequence, and the time in milliseconds at which it was seen.
local notes, stream, sequence = KEYS[1], ARGV[1], ARGV[2]

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
return redis.call('HSET', notes, 'end:' .. stream, sequence, 'end_seen_at:' .. stream, now)
