-- Arguments: actor, the time since which it must be unchanged (optional).
local id, since = text(), number()
local actor = find(id)
if not actor then return refuse('UnknownActor') end
if since and (call('ZSCORE', schedule(id), id) or tonumber(call('HGET', key(HEAD, id), 'updated_ms')) > since) then
  return refuse('ActorBusy')
end
remove(id)
tell_holder(actor, 'mail')
