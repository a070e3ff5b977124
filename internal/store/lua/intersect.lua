#!lua flags=no-writes
-- Takes one page of the set KEYS[1] and finds its members that are also in KEYS[2].
-- Returns the next cursor ('' at the end), their count, and the first `limit` of them.
local cursor, page_size, limit = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local members = redis.call('ZRANGE', KEYS[1], cursor, '+', 'BYLEX', 'LIMIT', 0, page_size)
local shared = {}
if #members > 0 then
  for i, score in ipairs(redis.call('ZMSCORE', KEYS[2], unpack(members))) do
    if score then shared[#shared + 1] = members[i] end
  end
end
local next_cursor = #members == page_size and '(' .. members[#members] or ''
return { next_cursor, #shared, { unpack(shared, 1, math.min(limit, #shared)) } }
