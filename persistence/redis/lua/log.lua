-- Arguments: actor, the seq to start beyond, the direction (1 or -1), how many, the bytes after which to end.
-- Result: {incarnation, the log's length, entries}.
local id, seq, direction, limit, max_bytes = text(), number(), number(), number(), number()
local incarnation = call('HGET', key(HEAD, id), 'incarnation')
if not incarnation then return refuse('UnknownActor') end
local length, entries, size = call('LLEN', key('log', id)), {}, 0
seq = math.min(seq, length + 1) + direction
while seq >= 1 and seq <= length and #entries < limit and size < max_bytes do
  entries[#entries + 1] = call('LINDEX', key('log', id), seq - 1)
  size, seq = size + #entries[#entries], seq + direction
end
return {tonumber(incarnation), length, entries}
