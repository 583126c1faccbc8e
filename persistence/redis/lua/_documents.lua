-- Included by the scripts that touch documents.

-- A collection is two hashes, of values and of versions, and a sorted set of names.
local COLLECTIONS = prefix .. 'collections'

local function document_keys(collection)
  return key('documents', collection), key('document_versions', collection), key('document_names', collection)
end

local function put_document(collection, name, value)
  local values, versions, names = document_keys(collection)
  call('HSET', versions, name, next_epoch())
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
