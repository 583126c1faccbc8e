-- Arguments: collection, name. Result: {the document or nil}, since a name could look like a refusal.
--#keys documents:ID document_versions:ID
--#include _documents
return {get_document(text(), text())}
