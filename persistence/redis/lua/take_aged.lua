-- Arguments: the age at which entries are archived, the time after which to try a session again, how many.
-- Result: {{{actor, incarnation, index or nil, entries archived, entries old enough, version if it is idle}...}}
--#keys ageing due
--#include _archive
--#include _found_keys
local age, retry_after, limit = number(), number(), number()
local ids = with_declared_keys(call('ZRANGEBYSCORE', AGEING, '-inf', now - age, 'LIMIT', 0, limit), function(id)
  return key(HEAD, id), key('log', id), key('mail', id), key('records', id)
end)
if not ids then return ask_for_keys() end

go_on_even_if_full()
local aged = {}
for index, id in ipairs(ids) do
  local actor, head = find(id), key(HEAD, id)
  local updated, length = tonumber(call('HGET', head, 'updated_ms')), log_length(actor)
  local is_quiet = updated <= now - age
  local is_idle = is_quiet and not call('ZSCORE', DUE, id) and call('EXISTS', key('mail', id)) == 0
  local old = is_quiet and length or tonumber(call('HGET', head, 'ageing_seq')) or 0
  -- Moving it on keeps other nodes off it. When it comes up again, all that it has now will be old.
  call('ZADD', AGEING, is_idle and now - age + retry_after or is_quiet and now or updated, id)
  call('HSET', head, 'ageing_seq', length)
  aged[index] = {id, actor.incarnation, actor.archive, actor.archived, old, is_idle and version_of(actor)}
end
return {aged}
