-- Arguments: actor, incarnation, the index that it had (optional), its new one, the other objects that this adds,
--            the entries that it has, the last of them if that is new, the version to freeze (optional).
--#keys actor:ID log:ID records:ID receipts:ID garbage ageing
--#include _objects
--#include _archive
local id, incarnation, old_index, index, _ = text(), number(), text(), storable(), list(storable)
local archived, last_entry, version = number(), text(), text()
local actor, head, log = find(id), key(HEAD, id), key('log', id)
if not actor or actor.incarnation ~= incarnation or (actor.archive or '') ~= old_index then return refuse('Outdated') end
-- After a failover, the log can differ from the one that was read.
local moved = archived - actor.archived
if moved > 0 and call('LINDEX', log, moved - 1) ~= last_entry then return refuse('Outdated') end
if version ~= '' and version ~= version_of(actor) then return refuse('Outdated') end
if not are_uploads_reserved(actor) then return refuse('Unreserved') end

go_on_even_if_full()
call('LTRIM', log, moved, -1)
keep_uploads()
discard(old_index)
call('HSET', head, 'archive', index, 'archived', archived)
if version ~= '' then
  call('UNLINK', key('records', id), key('receipts', id))
  call('ZREM', AGEING, id)
  call('HDEL', head, 'ageing_seq', 'commit_epoch', 'commit_node', 'commit_number', 'pending', 'pending_bytes', 'last_control')
  fold_head(id)
  call('HSET', head, 'frozen', 1)
  -- Made anew, since a hash never goes back to its compact form.
  local fields = call('HGETALL', head)
  call('DEL', head)
  call('HSET', head, unpack(fields))
end
