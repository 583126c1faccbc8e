-- Arguments: the silence after which a node counts as gone. Result: {the names of format 1's nodes that are not}.
local since, names = now - number(), {}
for _, name in ipairs(call('ZRANGE', key('names', 'node'), 0, -1)) do
  local reported = call('HGET', key('head', 'node:' .. name), 'updated_ms')
  if reported and tonumber(reported) > since then names[#names + 1] = name end
end
return {names}
