-- No arguments. Stamps the store with FORMAT, so that no older node starts, and notes that the work is to do.
--#keys format migrating_from
if tonumber(call('GET', prefix .. 'format')) ~= FORMAT - 1 then return end
call('MSET', prefix .. 'format', FORMAT, prefix .. 'migrating_from', FORMAT - 1)
