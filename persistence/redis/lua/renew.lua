-- Arguments: the leases' time, and [[actor, epoch]...] as JSON, which is far cheaper to send than a list.
-- Result: each one's last mailbox position, or nil.
--#keys actor:ID due chores slots
local expiry, positions, renewed = tostring(now + number()), {}, {[DUE] = {}, [BACKGROUND] = {}}
-- It checks what held() does, with as few calls as can be, since a node may have thousands.
for index, lease in ipairs(cjson.decode(text())) do
  local id, epoch = lease[1], lease[2]
  local f, due = call('HMGET', key(HEAD, id), 'epoch', 'holder', 'last_position'), schedule(id)
  positions[index] = tonumber(f[1]) == epoch and f[2] == node and tonumber(call('ZSCORE', due, id)) > now and tonumber(f[3])
  if positions[index] then
    table.insert(renewed[due], expiry)
    table.insert(renewed[due], id)
  end
end
for due, scored in pairs(renewed) do
  if #scored > 0 then
    call('ZADD', due, unpack(scored))
    call('ZADD', SLOTS, 'XX', unpack(scored))
  end
end
return positions
