-- No arguments. The epoch counter stays, so that no lease of the past can be valid again.
for _, day in ipairs(call('ZRANGE', prefix .. 'days', 0, -1)) do call('UNLINK', key('counts', day)) end
call('UNLINK', prefix .. 'days', prefix .. 'feed', prefix .. 'recent')
call('HDEL', TENANT, 'feed_end')
