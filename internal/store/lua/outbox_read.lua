#!lua flags=no-writes
-- Returns a rule's progress, which is '' if it has none, and then the first `limit` entries of its
-- outbox up to the progress's time, as (member, score). One script reads both, so no rollback is between them.
local state, outbox = KEYS[1], KEYS[2]
local progress_field, limit = ARGV[1], ARGV[2]

local progress = redis.call('HGET', state, progress_field)
if not progress then
  return { '' }
end
local time = string.match(progress, '^%S+')
return { progress, unpack(redis.call('ZRANGE', outbox, '-inf', time, 'BYSCORE', 'LIMIT', 0, limit, 'WITHSCORES')) }
