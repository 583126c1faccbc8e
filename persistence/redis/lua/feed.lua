-- Arguments: the position to start after, how many, the bytes after which to end.
-- Result: {{{position, time, actor, seq, entry}...}, read to, trimmed to, last position}. An archived entry is empty.
--#keys feed
--#include _found_keys
local after, limit, max_bytes = text(), number(), number()
local FEED, last = prefix .. 'feed', tonumber(call('HGET', TENANT, 'feed_end')) or 0
local function parse(reference) return reference:match('^(%d+) (%d+) (%d+) (%d+) (.*)$') end
local references = call('ZRANGEBYSCORE', FEED, '(' .. after, '+inf', 'LIMIT', 0, limit)
local readable = with_declared_keys(references, function(reference)
  local id = select(5, parse(reference))
  return key(HEAD, id), key('log', id)
end)
if not readable then return ask_for_keys() end

local entries, read_to, size = {}, #references > 0 and tonumber(after) or last, 0
for number, reference in ipairs(readable) do
  if reference ~= references[number] then break end  -- A page has no gaps.
  local position, at_ms, incarnation, seq, id = parse(reference)
  read_to = tonumber(position)
  local head = call('HMGET', key(HEAD, id), 'incarnation', 'archived')
  local index = seq - 1 - (head[2] or 0)
  local entry = head[1] == incarnation and (index < 0 and '' or call('LINDEX', key('log', id), index))
  if entry then
    entries[#entries + 1] = {position, at_ms, id, seq, entry}
    size = size + #entry
    if size >= max_bytes then break end
  end
end
local first = call('ZRANGE', FEED, 0, 0, 'WITHSCORES')[2]
return {entries, read_to, first and first - 1 or last, last}
