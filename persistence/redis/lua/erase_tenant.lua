-- No arguments. The epoch counter stays, so that no lease of the past can be valid again.
--#include _documents
for _, collection in ipairs(call('SMEMBERS', COLLECTIONS)) do call('UNLINK', document_keys(collection)) end
for _, day in ipairs(call('ZRANGE', DAYS, 0, -1)) do call('UNLINK', key('counts', day)) end
call('UNLINK', COLLECTIONS, DAYS, prefix .. 'feed', RECENT)
call('HDEL', TENANT, 'feed_end')
