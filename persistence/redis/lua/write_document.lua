-- Arguments: collection, name, the version that it must have (optional), value.
--#keys documents:ID document_versions:ID document_names:ID collections
--#include _documents
local collection, name, expected, value = text(), text(), number(), text()
if is_outdated(collection, name, expected) then return refuse('Outdated') end
put_document(collection, name, value)
