-- Arguments: actor, a fresh name. Result: the name of its folder of objects.
local actor, fresh = find(text()), text()
if not actor then return refuse('UnknownActor') end
if not actor.folder then
  call('HDEL', key(HEAD, actor.id), 'folder')  -- As in archive.lua.
  call('HSET', key(HEAD, actor.id), 'folder', fresh)
end
return actor.folder or fresh
