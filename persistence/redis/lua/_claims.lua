-- Included, after _mail, by the scripts that give leases.

local function free_slots(limit) return limit and limit - call('ZCOUNT', SLOTS, '(' .. now, '+inf') or math.huge end

local function due(index, at_most) return call('ZRANGEBYSCORE', index, '-inf', now, 'LIMIT', 0, at_most) end

-- Gives {actor, epoch, incarnation, state, inbox, has slot}.
local function claim(id, expiry, has_slot)
  local actor, epoch = find(id), next_epoch()
  tell_holder(actor, 'mail')  -- One whose lease has run out.
  call('HSET', key(HEAD, id), 'epoch', epoch, 'holder', node)
  call('ZREM', BACKGROUND, id)
  call('ZADD', schedule(id), expiry, id)
  call('SREM', URGENT, id)
  if has_slot then call('ZADD', SLOTS, expiry, id) end
  local state = call('HGET', key(HEAD, id), 'state')
  local mail = schedule(id) == DUE and inbox(actor, 0, 'COUNT', CLAIMED_MAIL) or inbox(actor, 0)
  return {id, epoch, actor.incarnation, state, mail, has_slot}
end
