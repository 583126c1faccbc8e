-- Included by the scripts that store or remove a value. persistence/ledger.py has the rules.

local GARBAGE = prefix .. 'garbage'

-- The size and name of the object that stands in this value's place, if one does.
local function reference_in(value) return value:match('^\255object (%d+) (.+)$') end

local function size_of(value) return tonumber((reference_in(value))) or #value end

-- Takes a value as an argument, and notes the object that it names.
local uploads = {}
local function storable()
  local value = text()
  uploads[#uploads + 1] = select(2, reference_in(value))
  return value
end

local function record() return {text(), storable()} end

local function are_uploads_reserved(actor)
  for _, name in ipairs(uploads) do
    local folder = name:match('^[^/]+')
    if folder ~= MAIL_FOLDER and folder ~= (actor and actor.folder) then return false end
    if (tonumber(call('ZSCORE', GARBAGE, name)) or 0) <= now then return false end
  end
  return true
end

local function keep_uploads()
  while #uploads > 0 do call('ZREM', GARBAGE, table.remove(uploads)) end
end

local function add_garbage(name) call('ZADD', GARBAGE, now + GRACE_MS, name) end

local function discard(value)
  local _, name = reference_in(value)
  if name then add_garbage(name) end
end

local function put_records(id, records)
  local hash = key('records', id)
  for _, entry in ipairs(records) do
    if call('HSETNX', hash, entry[1], entry[2]) == 0 then
      discard(call('HGET', hash, entry[1]))
      call('HSET', hash, entry[1], entry[2])
    end
  end
end
