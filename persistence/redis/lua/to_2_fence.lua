-- No arguments. After it, a node of format 1 has no lease in this tenant, and can get none, nor create an actor.
-- Result: {the kinds of the tenant's actors}.
--#keys days count_days recent recent_posts due chores slots kinds
--#include _to_2
--#include _found_keys
if not call('HGET', TENANT, 'last_epoch') then  -- Or it is done, or the tenant is newer than the migration.
  for _, index in ipairs({DUE, BACKGROUND}) do
    for _, id in ipairs(call('ZRANGE', index, 0, -1)) do are_declared(key('head', id)) end
  end
  if #missing > 0 then return ask_for_keys() end
  call('HSET', TENANT, 'format', 2, 'last_epoch', call('HGET', TENANT, 'epoch') or 0, 'epoch', MOVED)
  move(prefix .. 'days', DAYS)
  move(prefix .. 'recent', RECENT)
  for _, index in ipairs({DUE, BACKGROUND}) do
    for _, id in ipairs(call('ZRANGE', index, 0, -1)) do
      if call('HDEL', key('head', id), 'epoch', 'holder') > 0 then call('ZADD', index, now, id) end
    end
  end
  call('DEL', SLOTS)
end
return {call('SMEMBERS', prefix .. 'kinds')}
