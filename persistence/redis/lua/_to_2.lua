-- Included by the scripts that migrate to format 2.
--
-- A node of format 1 reads the stamp only when it starts, and one that was frozen can wake at any time.
-- So whatever its scripts touch before their first write moves, and leaves behind what makes them fail.
local MOVED = 'moved by the migration to format 2'

local function move(old, new)
  if call('TYPE', old).ok == 'string' then return end
  if call('EXISTS', old) == 1 then call('RENAME', old, new) end
  call('SET', old, MOVED)
end
