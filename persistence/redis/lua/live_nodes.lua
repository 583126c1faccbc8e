-- Arguments: the silence after which a node counts as gone. Result: {the names of format 1's nodes that are not}.
--#keys names:node
--#include _found_keys
local function head_key(name) return key('head', 'node:' .. name) end
local since, names = now - number(), {}
local known = with_declared_keys(call('ZRANGE', key('names', 'node'), 0, -1), head_key)
if not known then return ask_for_keys() end
for _, name in ipairs(known) do
  local reported = call('HGET', head_key(name), 'updated_ms')
  if reported and tonumber(reported) > since then names[#names + 1] = name end
end
return {names}
