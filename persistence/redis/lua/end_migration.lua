-- No arguments.
--#keys migrating_from
if tonumber(call('GET', prefix .. 'migrating_from')) == FORMAT - 1 then call('DEL', prefix .. 'migrating_from') end
