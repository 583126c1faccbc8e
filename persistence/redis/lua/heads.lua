-- Arguments: a list of actors. Result: the heads of those that exist.
--#keys actor:ID log:ID
local heads = {}
for _, id in ipairs(list(text)) do
  if call('EXISTS', key(HEAD, id)) == 1 then heads[#heads + 1] = head_of(id) end
end
return heads
