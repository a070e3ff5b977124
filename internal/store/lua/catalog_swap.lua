#!lua flags=allow-oom
-- Replaces the catalog if it is still the expected one ('' for none).
local catalog, expected, replacement = KEYS[1], ARGV[1], ARGV[2]

if (redis.call('GET', catalog) or '') ~= expected then
  return 0
end
redis.call('SET', catalog, replacement)
return 1
