-- Included by the scripts that write a tenant's counters and feed.

-- The feed holds references, so that erasing an actor erases its words from it too.
local FEED = prefix .. 'feed'

local function add_to_feed(position, at_ms, incarnation, seq, id)
  call('ZADD', FEED, position, string.format('%d %d %d %d %s', position, at_ms, incarnation, seq, id))
end

local function add_counts(day, counts)
  if #counts > 0 then call('ZADD', DAYS, day, day) end
  for _, count in ipairs(counts) do call('HINCRBY', key('counts', day), count[1], count[2]) end
end
