-- Arguments: kind, the name to start after, how many. Result: a list of heads.
local kind, heads = text(), {}
for index, name in ipairs(call('ZRANGEBYLEX', key('names', kind), '(' .. text(), '+', 'LIMIT', 0, number())) do
  heads[index] = head_of(kind .. ':' .. name)
end
return heads
