-- Arguments: actor, the time since which it must be unchanged (optional).
local id, since = text(), number()
local actor = find(id)
if not actor then return refuse('UnknownActor') end
if since and (call('ZSCORE', schedule(id), id) or tonumber(call('HGET', key('head', id), 'updated_ms')) > since) then
  return refuse('ActorBusy')
end
call('UNLINK', key('head', id), key('mail', id), key('log', id), key('records', id), key('receipts', id))
call('ZREM', schedule(id), id)
call('ZREM', SLOTS, id)
call('SREM', URGENT, id)
local kind, name = id:match('^(.-):(.*)$')
call('ZREM', key('names', kind), name)
if call('EXISTS', key('names', kind)) == 0 then call('SREM', prefix .. 'kinds', kind) end
tell_holder(actor, 'mail')
