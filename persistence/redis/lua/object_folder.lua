-- Arguments: actor, a fresh name. Result: the name of its folder of objects.
--#keys actor:ID
local actor, fresh = find(text()), text()
if not actor then return refuse('UnknownActor') end
if not actor.folder then
  go_on_even_if_full()
  call('HSET', key(HEAD, actor.id), 'folder', fresh)
end
return actor.folder or fresh
