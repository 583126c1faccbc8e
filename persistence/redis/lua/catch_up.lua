-- Arguments: actor.
local actor = find(text())
if actor then tell_holder(actor, 'catch_up') end
