-- Put in front of every script.
--
-- KEYS[1]  the tenant's hash. Every key has its prefix, "turnkeeper:{TENANT}:", so shares its hash slot.
--          A script's #keys line names the others, with ID for each thing that the call is about, and KIND for its kind.
-- ARGV[1]  the calling node's channel, which also names it as a lease's holder.
-- ARGV[2]  the number of the reminder that the call relies on (optional). See ../agenda.py.
-- ARGV[3]  whether the call is repeated with the keys that it asked for. See _found_keys.lua.
-- Further arguments are taken in order. A list is its length, then its items. "" stands for "none".
--
-- Redis does not roll a script back, so each makes all its checks before its first write.
-- A refusal is {"!", NAME, DETAIL...}. FORMAT is the format that the caller takes the store to have.

local prefix, node, cursor = KEYS[1]:match('^.*}:'), ARGV[1], 3
local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- TENANT: hash of counters. DUE: sessions by due time or, if leased, by expiry. BACKGROUND: the same
-- for other actors, and sessions by deadline. SLOTS: by expiry. URGENT: unleased sessions that have control mail.
local TENANT, DUE, SLOTS, URGENT = prefix .. 'tenant', prefix .. 'due', prefix .. 'slots', prefix .. 'urgent'
local BACKGROUND = prefix .. 'chores'
-- Sessions that are not frozen, each by the time since which its oldest entries here have been ageing.
local AGEING = prefix .. 'ageing'
local HEAD, DAYS, RECENT = 'actor', prefix .. 'count_days', prefix .. 'recent_posts'
if FORMAT == 1 then HEAD, DAYS = 'head', prefix .. 'days' end  -- For a backup before the migration.

local function refuse(name, ...) return {'!', name, ...} end

local fences = call('HMGET', TENANT, 'format', 'last_reminder')
local migrated_to, last_reminder = tonumber(fences[1]), tonumber(fences[2]) or 0
-- A migration marks each tenant before it changes it, which shuts out the nodes that it has left behind.
if migrated_to and migrated_to > FORMAT then
  return redis.error_reply('the store has been migrated to format ' .. migrated_to)
end
if ARGV[2] ~= '' and tonumber(ARGV[2]) <= last_reminder then return refuse('ReminderSpent', last_reminder) end

-- A Redis that is out of memory refuses a script only if its first write could grow. This one cannot.
local function go_on_even_if_full() call('HDEL', TENANT, '') end

local function schedule(id) return id:find('^session:') and DUE or BACKGROUND end

-- An actor's id is "KIND:NAME". Its parts: head (hash), mail (stream), log (list), records (hash),
-- receipts (hash of "p" and a position while the mail waits, then "r" and the receipt), bodies (hash).
-- The log's first `archived` entries are in the archive, and so are the records and receipts while it is `frozen`.
local function key(part, id) return prefix .. part .. ':' .. id end

local function text() cursor = cursor + 1; return ARGV[cursor] end
local function number() return tonumber(text()) end
local function flag() return text() == '1' end

local function list(take)
  local items = {}
  for index = 1, number() do items[index] = take() end
  return items
end

local function pair() return {text(), text()} end

local function next_epoch() return call('HINCRBY', TENANT, 'last_epoch', 1) end

local function set_all(hash, entries)
  for _, entry in ipairs(entries) do call('HSET', hash, entry[1], entry[2]) end
end

local function find(id)
  local f = call('HMGET', key(HEAD, id), 'incarnation', 'agent', 'busy', 'pending', 'pending_bytes',
    'last_position', 'last_control', 'epoch', 'holder', 'folder', 'archive', 'archived', 'frozen')
  return f[1] and {id = id, incarnation = tonumber(f[1]), agent = f[2], busy = f[3] == '1',
    pending = tonumber(f[4]) or 0, pending_bytes = tonumber(f[5]) or 0, last_position = tonumber(f[6]),
    last_control = tonumber(f[7]) or 0, epoch = tonumber(f[8]), holder = f[9],
    folder = f[10], archive = f[11], archived = tonumber(f[12]) or 0, frozen = f[13] == '1'}
end

local function log_length(actor) return actor.archived + call('LLEN', key('log', actor.id)) end

local function refuse_archived(actor)
  return refuse('Archived', actor.id, actor.archive, actor.incarnation, log_length(actor))
end

-- The holder is compared too, because a failover can make the epoch counter repeat a value.
local function held(id, epoch)
  local actor = find(id)
  return actor and actor.epoch == epoch and actor.holder == node
    and tonumber(call('ZSCORE', schedule(id), id)) > now and actor
end

local function create(id, agent, ephemeral)
  call('HSET', key(HEAD, id), 'incarnation', next_epoch(), 'agent', agent,
    'scratch', ephemeral and 1 or 0, 'busy', 0, 'pending', 0, 'pending_bytes', 0, 'last_position', 0,
    'last_control', 0, 'created_ms', now, 'updated_ms', now)
  local kind, name = id:match('^(.-):(.*)$')
  call('SADD', prefix .. 'kinds', kind)
  call('ZADD', key('names', kind), 0, name)
  if kind == 'session' then call('ZADD', AGEING, now, id) end
  return find(id)
end

local function remove(id)
  call('UNLINK', key(HEAD, id), key('mail', id), key('log', id), key('records', id), key('receipts', id), key('bodies', id))
  call('ZREM', AGEING, id)
  call('ZREM', DUE, id)
  call('ZREM', BACKGROUND, id)
  call('ZREM', SLOTS, id)
  call('SREM', URGENT, id)
  local kind, name = id:match('^(.-):(.*)$')
  call('ZREM', key('names', kind), name)
  if call('EXISTS', key('names', kind)) == 0 then call('SREM', prefix .. 'kinds', kind) end
end

-- A frozen head may have these folded. See _archive.lua.
local function state_and_labels(id)
  local f = call('HMGET', key(HEAD, id), 'state', 'labels', 'folds')
  if not f[3] then return f[1], f[2] or '{}' end
  local folds = {}
  for fold = 1, tonumber(f[3]) do folds[fold] = call('HGET', key(HEAD, id), fold) end
  return unpack(cmsgpack.unpack(table.concat(folds)))
end

local function unfold_head(id)
  local head = key(HEAD, id)
  local folds = tonumber(call('HGET', head, 'folds'))
  if not folds then return end
  local state, labels = state_and_labels(id)
  call('HSET', head, 'labels', labels)
  if state then call('HSET', head, 'state', state) end
  for fold = 1, folds do call('HDEL', head, fold) end
  call('HDEL', head, 'folds')
end

local function head_of(id)
  local f = call('HMGET', key(HEAD, id), 'agent', 'busy', 'scratch', 'pending', 'archived', 'created_ms', 'updated_ms', 'recent_ms')
  local state, labels = state_and_labels(id)
  local length = (f[5] or 0) + call('LLEN', key('log', id))
  return {id:match(':(.*)$'), f[1], state, f[2], f[3], labels, f[4] or 0, length, f[6], f[7], f[8] or f[7]}
end

-- True if the caller must act on the hint itself, because no other node holds the actor.
local function tell_holder(actor, hint)
  if not actor.holder or actor.holder == node then return true end
  call('PUBLISH', actor.holder, hint .. ' ' .. prefix:match('{(.*)}') .. ' ' .. actor.id)
  return false
end
