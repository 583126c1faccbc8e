-- Included by the scripts that change a head's labels or its recency. ../../catalog.py has the rules.

-- A session is in this once under no owner, and once more if it has one. All scores are 0, so it sorts by text.
local CATALOG = prefix .. 'catalog'

local function labels_of(id) return cjson.decode((select(2, state_and_labels(id)))) end

local function is_anothers(id, owner) return owner ~= '' and labels_of(id).owner ~= owner end

local function catalogue(command, id, labels, recent_ms)
  local name = id:match('^session:(.*)$')
  for _, owner in ipairs(name and {'', labels.owner ~= '' and labels.owner or nil} or {}) do
    local member = owner .. '\0' .. string.format('%013.0f', recent_ms) .. name
    if command == 'ZADD' then call(command, CATALOG, 0, member) else call(command, CATALOG, member) end
  end
end

-- Gives its labels and its place. A head that has never been moved has no place but its time of update.
local function uncatalogue(id)
  local f = call('HMGET', key(HEAD, id), 'recent_ms', 'updated_ms')
  local labels, recent_ms = labels_of(id), f[1] or f[2]
  catalogue('ZREM', id, labels, recent_ms)
  return labels, recent_ms
end

-- `changes` may have `defaults` and `set`, as pairs; `remove`, as names; and a new `recent_ms`.
local function relabel(id, changes)
  unfold_head(id)
  local labels, recent_ms = uncatalogue(id)
  for _, label in ipairs(changes.defaults or {}) do labels[label[1]] = labels[label[1]] or label[2] end
  for _, label in ipairs(changes.set or {}) do labels[label[1]] = label[2] end
  for _, name in ipairs(changes.remove or {}) do labels[name] = nil end
  recent_ms = changes.recent_ms or recent_ms
  call('HSET', key(HEAD, id), 'labels', cjson.encode(labels), 'recent_ms', recent_ms)
  catalogue('ZADD', id, labels, recent_ms)
end
