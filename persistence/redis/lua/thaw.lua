-- Arguments: actor, its index, part ("records" or "receipts"), some of its fields, whether these are the last.
-- Until the last, it stays frozen. So several nodes may thaw it at once, and any may be killed.
--#keys actor:ID records:ID receipts:ID ageing
local actor, index, part, fields, is_last = find(text()), text(), text(), list(pair), flag()
if not actor or not actor.frozen or actor.archive ~= index then return refuse('Outdated') end
set_all(key(part, actor.id), fields)
if is_last then
  call('ZADD', AGEING, now, actor.id)
  unfold_head(actor.id)
  call('HDEL', key(HEAD, actor.id), 'frozen')
end
