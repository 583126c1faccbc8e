-- Arguments: how an opening and an ending begin, a list of sessions.
-- Result: {{{whether it is ephemeral, its state, its first opening, its first waiting message, its last ending}...}}
--#keys actor:ID log:ID mail:ID
local opening, ending = text(), text()

local function first_entry(id, start, from, step)
  local entry
  repeat entry, from = call('LINDEX', key('log', id), from), from + step
  until not entry or entry:sub(1, #start) == start
  return entry
end

local function first_message(id)
  for _, entry in ipairs(call('XRANGE', key('mail', id), '-', '+', 'COUNT', 16)) do
    if entry[2][4] == '0' then return entry[2][6] end
  end
  return false
end

local sources = {}
for index, id in ipairs(list(text)) do
  local first = first_entry(id, opening, 0, 1)
  local f = call('HMGET', key(HEAD, id), 'scratch', 'state')
  sources[index] = {f[1] == '1', f[2], first, not first and first_message(id), first_entry(id, ending, -1, -1)}
end
return {sources}
