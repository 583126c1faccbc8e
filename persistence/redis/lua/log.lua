-- Arguments: actor, the seq to start beyond, the direction (1 or -1), how many, the bytes after which to end.
-- Result: {incarnation, the log's length, entries}. Going backwards, it ends where the archive begins.
--#keys actor:ID log:ID
local actor, seq, direction, limit, max_bytes = find(text()), number(), number(), number(), number()
if not actor then return refuse('UnknownActor') end
local length, entries, size = log_length(actor), {}, 0
seq = math.min(seq, length + 1) + direction
if seq >= 1 and seq <= actor.archived and limit > 0 then return refuse_archived(actor) end
while seq > actor.archived and seq <= length and #entries < limit and size < max_bytes do
  entries[#entries + 1] = call('LINDEX', key('log', actor.id), seq - 1 - actor.archived)
  size, seq = size + #entries[#entries], seq + direction
end
return {actor.incarnation, length, entries}
