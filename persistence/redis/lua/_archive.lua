-- Included by the scripts that archive a session.

-- An idle session changes only through a post, which moves its position, or a change of its settings.
local function version_of(actor)
  return actor.last_position .. ' ' .. call('HGET', key(HEAD, actor.id), 'updated_ms')
end
