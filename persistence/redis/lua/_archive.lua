-- Included by the scripts that archive a session.

local LONGEST_COMPACT_VALUE = 64  -- The default of hash-max-listpack-value.

-- Cuts a head's two long fields into short ones, with which Redis keeps it in half the memory.
local function fold_head(id)
  local head = key(HEAD, id)
  local whole = cmsgpack.pack({state_and_labels(id)})
  local folds = math.ceil(#whole / LONGEST_COMPACT_VALUE)
  for fold = 1, folds do
    call('HSET', head, fold, whole:sub((fold - 1) * LONGEST_COMPACT_VALUE + 1, fold * LONGEST_COMPACT_VALUE))
  end
  call('HSET', head, 'folds', folds)
  call('HDEL', head, 'state', 'labels')
end

-- An idle session changes only through a post, which moves its position, a change of its settings, or a restore.
local function version_of(actor)
  local updated, records = call('HGET', key(HEAD, actor.id), 'updated_ms'), call('HLEN', key('records', actor.id))
  return table.concat({actor.last_position, updated, log_length(actor), records}, ' ')
end
