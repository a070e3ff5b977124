#!lua
-- Appends batches (ARGV[3] onwards) to the journal. They count for nothing until
-- the first is applied. Returns 0, and does nothing, unless it is the expected step.
local state, journal = KEYS[1], KEYS[2]
local fence, step = ARGV[1], ARGV[2]

local stored = redis.call('HMGET', state, 'fence', 'step')
if stored[1] ~= fence or stored[2] ~= step then
  return 0
end
redis.call('RPUSH', journal, unpack(ARGV, 3))
redis.call('HINCRBY', state, 'step', 1)
return 1
