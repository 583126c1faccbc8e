-- Included by the scripts that change a head's labels, agent or recency. ../../catalog.py has the rules.

-- All scores are 0, so it sorts by text. A session is in this once for each of its facets, as FACET \0 TIME NAME,
-- and once under no facet, where its card follows: \0 AGENT \1 EPHEMERAL TITLE.
local CATALOG = prefix .. 'catalog'

local function labels_of(id) return cjson.decode((select(2, state_and_labels(id)))) end

local function is_anothers(id, owner) return owner ~= '' and labels_of(id).owner ~= owner end

local function members_of(id, listing)
  local name, labels = id:match('^session:(.*)$'), listing.labels
  if not name then return {} end
  local place = '\0' .. string.format('%013.0f', listing.recent_ms) .. name
  local members = {place .. '\0' .. listing.agent .. '\1' .. listing.ephemeral .. (labels.title or '')}
  for label, usual in pairs(FACETS) do
    if (labels[label] or usual) ~= usual then members[#members + 1] = label .. '=' .. labels[label] .. place end
  end
  return members
end

-- Gives what it was listed by. A head that has never been moved has no place but its time of update.
local function uncatalogue(id)
  local f = call('HMGET', key(HEAD, id), 'recent_ms', 'updated_ms', 'agent', 'scratch')
  local listing = {labels = labels_of(id), recent_ms = f[1] or f[2], agent = f[3], ephemeral = f[4]}
  for _, member in ipairs(members_of(id, listing)) do call('ZREM', CATALOG, member) end
  return listing
end

-- `changes` may have `defaults` and `set`, as pairs; `remove`, as names; and a new `recent_ms` or `agent`.
local function relabel(id, changes)
  unfold_head(id)
  local listing = uncatalogue(id)
  local labels = listing.labels
  for _, label in ipairs(changes.defaults or {}) do labels[label[1]] = labels[label[1]] or label[2] end
  for _, label in ipairs(changes.set or {}) do labels[label[1]] = label[2] end
  for _, name in ipairs(changes.remove or {}) do labels[name] = nil end
  listing.recent_ms, listing.agent = changes.recent_ms or listing.recent_ms, changes.agent or listing.agent
  call('HSET', key(HEAD, id), 'labels', cjson.encode(labels), 'recent_ms', listing.recent_ms, 'agent', listing.agent)
  for _, member in ipairs(members_of(id, listing)) do call('ZADD', CATALOG, 0, member) end
end
