-- Arguments: actor, log entries, records.
--#keys actor:ID log:ID records:ID garbage
--#include _objects
local actor, entries, records = find(text()), list(storable), list(record)
if not actor then return refuse('UnknownActor') end
if actor.frozen then return refuse_archived(actor) end
if not are_uploads_reserved(actor) then return refuse('Unreserved') end
for _, entry in ipairs(entries) do call('RPUSH', key('log', actor.id), entry) end
put_records(actor.id, records)
keep_uploads()
