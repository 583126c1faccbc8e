-- Included by the scripts that touch documents.

-- A collection is two hashes, of values and of versions, and a sorted set of names.
local COLLECTIONS = prefix .. 'collections'

local function document_keys(collection)
  return key('documents', collection), key('document_versions', collection), key('document_names', collection)
end

-- It has the time in it, because a failover can make the epoch counter repeat a value.
local function revise(collection)
  local epoch = next_epoch()
  call('HSET', TENANT, 'revision:' .. collection, string.format('%d %d', epoch, now))
  return epoch
end

local function forget_collection(collection)
  call('SREM', COLLECTIONS, collection)
  call('HDEL', TENANT, 'revision:' .. collection)
end

local function put_document(collection, name, value)
  local values, versions, names = document_keys(collection)
  call('HSET', versions, name, revise(collection))
  call('HSET', values, name, value)
  call('ZADD', names, 0, name)
  call('SADD', COLLECTIONS, collection)
end

-- As {name, value, version}, or false.
local function get_document(collection, name)
  local values, versions = document_keys(collection)
  local version = call('HGET', versions, name)
  return version and {name, call('HGET', values, name), tonumber(version)}
end

local function is_outdated(collection, name, expected)
  local _, versions = document_keys(collection)
  return expected and expected ~= tonumber(call('HGET', versions, name) or 0)
end
