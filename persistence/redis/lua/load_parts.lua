-- Arguments: actor, log entries, records.
local id = text()
if not find(id) then return refuse('UnknownActor') end
list(function() call('RPUSH', key('log', id), text()) end)
set_all(key('records', id), list(pair))
