-- Arguments: collection, the range of names as ZRANGEBYLEX takes it, how many, the bytes after which to end.
-- Result: a list of documents.
--#keys documents:ID document_versions:ID document_names:ID
--#include _documents
local collection, first, last, limit, max_bytes = text(), text(), text(), number(), number()
local _, _, names = document_keys(collection)
local documents, size = {}, 0
for index, name in ipairs(call('ZRANGEBYLEX', names, first, last, 'LIMIT', 0, limit)) do
  documents[index] = get_document(collection, name)
  size = size + #documents[index][2]
  if size >= max_bytes then break end
end
return documents
