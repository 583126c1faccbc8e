-- Arguments: kind, the collection that its settings go to (optional), the name to start after, how many.
-- Moves heads to where a node of format 1 does not find them. Result: {the names that it has been through}.
--#keys due chores slots urgent collections kinds names:KIND ageing
--#include _documents
--#include _found_keys
local kind, collection, after, limit = text(), text(), text(), number()
local names = call('ZRANGEBYLEX', key('names', kind), '(' .. after, '+', 'LIMIT', 0, limit)
for _, name in ipairs(names) do
  local id = kind .. ':' .. name
  are_declared(key('head', id), key(HEAD, id))
  if collection ~= '' then
    are_declared(key('mail', id), key('log', id), key('records', id), key('receipts', id), key('bodies', id))
  end
end
if collection ~= '' then are_declared(document_keys(collection)) end
if #missing > 0 then return ask_for_keys() end

local function make_document(id, name)
  local settings = call('HGET', key('records', id), 'settings')
  if settings then put_document(collection, name, settings) end
  call('HDEL', key('records', id), 'settings')
  if find(id).last_position == 0 then remove(id) end
end

for _, name in ipairs(names) do
  local id = kind .. ':' .. name
  if call('EXISTS', key('head', id)) == 1 then
    call('RENAME', key('head', id), key(HEAD, id))
    if kind == 'session' then call('ZADD', AGEING, call('HGET', key(HEAD, id), 'updated_ms'), id) end
    if collection ~= '' then make_document(id, name) end
  end
end
return {names}
