-- Arguments: the leases' time, a list of (actor, epoch). Result: each one's last mailbox position, or nil.
local expiry = now + number()
return list(function()
  local actor = held(text(), number())
  if not actor then return false end
  call('ZADD', schedule(actor.id), expiry, actor.id)
  call('ZADD', SLOTS, 'XX', expiry, actor.id)
  return actor.last_position
end)
