-- No arguments. The epoch counter stays, so that no lease of the past can be valid again.
--#keys collections count_days feed recent_posts
--#include _documents
--#include _found_keys
local collections, days = call('SMEMBERS', COLLECTIONS), call('ZRANGE', DAYS, 0, -1)
for _, collection in ipairs(collections) do are_declared(document_keys(collection)) end
for _, day in ipairs(days) do are_declared(key('counts', day)) end
if #missing > 0 then return ask_for_keys() end

for _, collection in ipairs(collections) do
  call('UNLINK', document_keys(collection))
  forget_collection(collection)
end
for _, day in ipairs(days) do call('UNLINK', key('counts', day)) end
call('UNLINK', DAYS, prefix .. 'feed', RECENT)
call('HDEL', TENANT, 'feed_end')
