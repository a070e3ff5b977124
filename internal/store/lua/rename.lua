#!lua flags=allow-oom
-- Renames each temporary key (KEYS[2], KEYS[4], ...) to the key that follows it. Unless it
-- is the expected step, it deletes the temporary keys instead, and returns 0.
local state = KEYS[1]
local fence, step = ARGV[1], ARGV[2]

local stored = redis.call('HMGET', state, 'fence', 'step')
local is_expected = stored[1] == fence and stored[2] == step
for i = 2, #KEYS, 2 do
  if is_expected then
    redis.call('RENAME', KEYS[i], KEYS[i + 1])
  else
    redis.call('DEL', KEYS[i])
  end
end
if not is_expected then
  return 0
end
redis.call('HINCRBY', state, 'step', 1)
return 1
