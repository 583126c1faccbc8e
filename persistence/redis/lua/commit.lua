-- Arguments: actor, epoch, then the fields of a Commit in the order read below.
-- Result: {the last mailbox position, whether it leaves work to be claimed, {receivers the caller must hint...}}
--#keys actor:ID mail:ID log:ID records:ID receipts:ID bodies:ID due chores slots urgent garbage feed count_days recent_posts kinds names:KIND ageing catalog
--#include _mail
--#include _tenant
local id, epoch, commit_number, after_seq = text(), number(), number(), number()
local state, busy, seen, defer_to_controls = text(), flag(), number(), flag()
local entries, consumed, records, sends = list(storable), list(pair), list(record), list(take_post)
local feed, day, counts, release, wake_after_ms = list(number), text(), list(pair), flag(), number()
local deadline_after_ms, after_number = number(), number()
local labels, expired_keys, head = list(pair), list(text), key(HEAD, id)
local shares, month, month_counts = list(share), text(), list(pair)

local last = call('HMGET', head, 'commit_epoch', 'commit_node', 'commit_number', 'last_position')
local last_number = tonumber(last[1]) == epoch and last[2] == node and tonumber(last[3]) or 0
if commit_number <= last_number then return {tonumber(last[4]), true, {}} end
if last_number < after_number then return refuse('LeaseLost') end
local actor = held(id, epoch)
if not actor or log_length(actor) ~= after_seq then return refuse('LeaseLost') end
local has_control = actor.last_control > seen
if defer_to_controls and has_control then return refuse('Outdated') end
for _, item in ipairs(consumed) do
  item.mail = read_mail(id, item[1], item[1])[1]
  if not item.mail then return refuse('Outdated') end
end
for _, mail in ipairs(sends) do
  if call('HEXISTS', key(HEAD, mail.to), 'frozen') == 1 then return refuse_archived(find(mail.to)) end
end
if not are_uploads_reserved(actor) then return refuse('Unreserved') end

-- First, because Redis refuses a script for lack of memory only at its first write, and only if that grows.
call('HSET', head, 'state', state, 'busy', busy and 1 or 0,
  'commit_epoch', epoch, 'commit_node', node, 'commit_number', commit_number)
for _, item in ipairs(consumed) do consume(id, item.mail, item[2]) end
for _, expired in ipairs(expired_keys) do call('HDEL', key('receipts', id), expired) end
for _, entry in ipairs(entries) do call('RPUSH', key('log', id), entry) end
local moves = #entries > 0 and not busy and schedule(id) == DUE
if moves or #labels > 0 then relabel(id, {set = labels, recent_ms = moves and now}) end
if #entries > 0 then
  call('HSETNX', head, 'recent_ms', call('HGET', head, 'updated_ms'))
  call('HSET', head, 'updated_ms', now)
end
put_records(id, records)
keep_uploads()
add_counts(day, counts)
add_shares(day, shares)
add_counts(month, month_counts)
for _, seq in ipairs(feed) do
  add_to_feed(call('HINCRBY', TENANT, 'feed_end', 1), now, actor.incarnation, seq, id)
  -- Dropping up to two for each one added keeps up with any rate, at a constant cost.
  for _, old in ipairs(call('ZRANGE', FEED, 0, 1)) do
    if old:match(' (%d+)') + FEED_RETENTION_MS < now then call('ZREM', FEED, old) end
  end
end

if release then
  call('HDEL', head, 'epoch', 'holder')
  call('ZREM', SLOTS, id)
  if actor.last_position > seen then wake_after_ms = 0 end
  if wake_after_ms then call('ZADD', schedule(id), now + wake_after_ms, id) else call('ZREM', schedule(id), id) end
  if has_control then call('SADD', URGENT, id) end
  if deadline_after_ms then call('ZADD', BACKGROUND, now + deadline_after_ms, id) end
end

local to_hint = {}
for index, mail in ipairs(sends) do
  local outcome = post(mail)
  if outcome[1] ~= '!' and outcome[2] then to_hint[#to_hint + 1] = index end
end
local has_work = release and (wake_after_ms ~= nil or #call('ZRANGEBYSCORE', DUE, '-inf', now, 'LIMIT', 0, 1) > 0)
return {tonumber(call('HGET', head, 'last_position')), has_work, to_hint}
