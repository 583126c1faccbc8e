-- Arguments: a list of (day, counts), a list of (position, time, actor, seq), the feed's last position.
--#keys actor:ID feed count_days
--#include _tenant
list(function() add_counts(text(), list(pair)) end)
list(function()
  local position, at_ms, id, seq = number(), number(), text(), number()
  add_to_feed(position, at_ms, call('HGET', key(HEAD, id), 'incarnation') or 0, seq, id)
end)
call('HSET', TENANT, 'feed_end', text())
