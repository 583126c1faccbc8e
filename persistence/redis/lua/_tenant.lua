-- Included by the scripts that write a tenant's counters and feed.

-- The feed holds references, so that erasing an actor erases its words from it too.
local FEED = prefix .. 'feed'

local function add_to_feed(position, at_ms, incarnation, seq, id)
  call('ZADD', FEED, position, string.format('%d %d %d %d %s', position, at_ms, incarnation, seq, id))
end

-- A hash. The tenant's own have the account "". The day's other accounts are in the sorted set accounts:DAY.
local function counters_of(day, account) return key('counts', account == '' and day or day .. ':' .. account) end

local function share() return {text(), list(pair)} end

-- Counts stay text, since a Lua number is a double. An overflow must not end the script halfway.
local function add_to(counters, counts)
  for _, count in ipairs(counts) do
    if not pcall(call, 'HINCRBY', counters, count[1], count[2]) then
      call('HSET', counters, count[1], MAX_COUNT)
    end
  end
end

local function add_counts(day, counts)
  if #counts > 0 then call('ZADD', DAYS, day, day) end
  add_to(counters_of(day, ''), counts)
end

local function add_shares(day, shares)
  for _, one in ipairs(shares) do
    call('ZADD', key('accounts', day), 0, one[1])
    add_to(counters_of(day, one[1]), one[2])
  end
end
