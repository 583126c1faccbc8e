-- Arguments: the members to start before and to end at, how many to read, a text that those to give must contain.
-- Result: {members, the most recent first; the last one read, or nil if there are no more}.
--#keys catalog
--#include _catalog
local start, finish, limit, wanted = text(), text(), number(), text()
local members, found = call('ZREVRANGEBYLEX', CATALOG, start, finish, 'LIMIT', 0, limit), {}
for _, member in ipairs(members) do
  if member:find(wanted, 1, true) then found[#found + 1] = member end
end
return {found, members[limit] or false}
