-- Arguments: actor, mail id, receipt, notice. Result: 1 if the mail was still waiting.
--#keys actor:ID mail:ID log:ID receipts:ID bodies:ID due chores urgent garbage
--#include _mail
local id, mail_id, receipt, notice = text(), text(), text(), text()
local actor = find(id)
if not actor then return refuse('UnknownActor') end
local position = (call('HGET', key('receipts', id), mail_id) or ''):match('^p(%d+)')
if not position then return 0 end
consume(id, read_mail(id, position, position)[1], receipt)
add_mail(id, actor.last_position + 1, '', true, notice, '')
announce_mail(actor, true)
return 1
