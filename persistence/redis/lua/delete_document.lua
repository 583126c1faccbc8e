-- Arguments: collection, name, the version that it must have (optional).
--#keys documents:ID document_versions:ID document_names:ID collections
--#include _documents
local collection, name, expected = text(), text(), number()
if is_outdated(collection, name, expected) then return refuse('Outdated') end
local values, versions, names = document_keys(collection)
if call('HDEL', values, name) == 0 then return end
call('HDEL', versions, name)
call('ZREM', names, name)
if call('EXISTS', names) == 0 then forget_collection(collection) else revise(collection) end
