-- Arguments: the leases' time, and [[actor, epoch]...] as JSON, which is far cheaper to send than a list.
-- Result: each one's last mailbox position, or nil.
--#keys actor:ID due chores slots
local expiry, positions = now + number(), {}
for index, lease in ipairs(cjson.decode(text())) do
  local actor = held(lease[1], lease[2])
  if actor then
    call('ZADD', schedule(actor.id), expiry, actor.id)
    call('ZADD', SLOTS, 'XX', expiry, actor.id)
  end
  positions[index] = actor and actor.last_position or false
end
return positions
