#!lua flags=no-writes
-- Reads ranks from a board, where a lower score is better. Returns the board's size and then rows
-- of (name, score, rank, how many are better), each followed by the member's cell if with_cells.
-- A name is tie_length bytes of tiebreak keys, 8 bytes of a stamp if ties is first, and the member.
--   page offset limit | around member limit | range min max offset limit | members name...
local ranks, cells, levels = KEYS[1], KEYS[2], KEYS[3]
local ties, tie_length, with_cells, mode = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1', ARGV[4]
local stamp_length = ties == 'first' and 8 or 0
local total = redis.call('ZCARD', ranks)
local reply = { total }

-- A cell starts with the stamp, and has the tiebreak keys after its first 17 bytes.
local function get_stored_name(member)
  if tie_length + stamp_length == 0 then return member end
  local cell = redis.call('HGET', cells, member)
  return cell and cell:sub(18, 17 + tie_length) .. cell:sub(1, stamp_length) .. member or ''
end

local function add(name, score, rank, better)
  local n = #reply
  reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4] = name, score, rank, better
  if with_cells then
    reply[n + 5] = redis.call('HGET', cells, name:sub(1 + tie_length + stamp_length)) or ''
  end
end

-- Returns the position of the first name with the score and the keys of name. The search
-- tests only equality, because Lua orders strings by the server's locale and not by bytes.
local function count_better(name, score)
  if ties == 'first' then return redis.call('ZRANK', ranks, name) end
  local low = redis.call('ZCOUNT', ranks, '-inf', '(' .. score)
  if tie_length == 0 then return low end
  local tie, high = name:sub(1, tie_length), redis.call('ZRANK', ranks, name)
  local probe = high - 1 -- most members are tied with no other
  while low < high do
    if redis.call('ZRANGE', ranks, probe, probe)[1]:sub(1, tie_length) == tie then
      high = probe
    else
      low = probe + 1
    end
    probe = math.floor((low + high) / 2)
  end
  return low
end

local function get_rank(name, score)
  local better = count_better(name, score)
  if ties ~= 'dense' then return 1 + better, better end
  if tie_length == 0 then return 1 + redis.call('ZCOUNT', levels, '-inf', '(' .. score), better end
  return 1 + redis.call('ZRANK', levels, name:sub(1, tie_length) .. string.format('%.0f', score)), better
end

local function is_tied_with_previous(rows, i)
  return ties ~= 'first' and rows[i + 1] == rows[i - 1]
    and (tie_length == 0 or rows[i]:sub(1, tie_length) == rows[i - 2]:sub(1, tie_length))
end

local function page(offset, limit)
  if limit <= 0 or offset >= total then return reply end
  local rows = redis.call('ZRANGE', ranks, offset, offset + limit - 1, 'WITHSCORES')
  local rank, better = get_rank(rows[1], rows[2])
  for i = 1, #rows, 2 do
    if i > 1 and not is_tied_with_previous(rows, i) then
      better = offset + (i - 1) / 2
      rank = 1 + (ties == 'dense' and rank or better)
    end
    add(rows[i], rows[i + 1], rank, better)
  end
  return reply
end

if mode == 'page' then
  return page(tonumber(ARGV[5]), tonumber(ARGV[6]))
elseif mode == 'around' then
  local position, limit = redis.call('ZRANK', ranks, get_stored_name(ARGV[5])), tonumber(ARGV[6])
  if not position then return reply end
  return page(math.max(0, math.min(position - math.floor(limit / 2), total - limit)), limit)
elseif mode == 'range' then
  local first = redis.call('ZCOUNT', ranks, '-inf', '(' .. ARGV[5]) + ARGV[7]
  return page(first, math.min(tonumber(ARGV[8]), redis.call('ZCOUNT', ranks, '-inf', ARGV[6]) - first))
end
for i = 5, #ARGV do
  local name = get_stored_name(ARGV[i])
  local score = redis.call('ZSCORE', ranks, name)
  if score then add(name, score, get_rank(name, score)) end
end
return reply
