#!lua flags=no-writes
-- Returns the time and the catalog. All times that are compared with one
-- another come from here, so on a cluster they come from one node's clock.
-- Omits a catalog that starts with known_head, as every query reads it and it may be large.
local known_head = ARGV[1]

local time = redis.call('TIME')
if known_head ~= '' and redis.call('GETRANGE', KEYS[1], 0, #known_head - 1) == known_head then
  return time
end
return { time[1], time[2], redis.call('GET', KEYS[1]) or '' }
