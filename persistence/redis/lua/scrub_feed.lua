-- Arguments: the position to start after, how many. Result: {the position read to, whether more may follow}.
-- A reference to an erased actor loses the actor's name. It keeps its place, which readers' cursors rely on.
--#keys feed
--#include _found_keys
local FEED, after, limit = prefix .. 'feed', text(), number()
local function parse(reference) return reference:match('^(%d+) (%d+) (%d+) %d+ (.*)$') end
local references = call('ZRANGEBYSCORE', FEED, '(' .. after, '+inf', 'LIMIT', 0, limit)
local readable = with_declared_keys(references, function(reference) return key(HEAD, select(4, parse(reference))) end)
if not readable then return ask_for_keys() end

go_on_even_if_full()
local read_to = after
for number, reference in ipairs(readable) do
  if reference ~= references[number] then break end
  local position, at_ms, incarnation, id = parse(reference)
  if id ~= '' and call('HGET', key(HEAD, id), 'incarnation') ~= incarnation then
    call('ZREM', FEED, reference)
    call('ZADD', FEED, position, position .. ' ' .. at_ms .. ' 0 0 ')
  end
  read_to = position
end
return {tonumber(read_to), #references == limit and 1 or 0}
