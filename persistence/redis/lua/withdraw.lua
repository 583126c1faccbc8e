-- Arguments: actor, mail id, receipt, notice. Result: 1 if the mail was still waiting.
--#keys actor:ID mail:ID log:ID receipts:ID bodies:ID due chores urgent garbage
--#include _mail
local id, mail_id, receipt, notice = text(), text(), text(), text()
if not find(id) then return refuse('UnknownActor') end
local position = (call('HGET', key('receipts', id), mail_id) or ''):match('^p(%d+)')
if not position then return 0 end
consume(id, read_mail(id, position, position)[1], receipt)
post({to = id, payload = notice, id = '', agent = '', control = true, records = {}, body = '', only_for_owner = ''})
return 1
