-- Included by the scripts that touch a mailbox.
--#include _objects
--#include _catalog

local function add_mail(id, position, mail_id, control, payload, body)
  call('XADD', key('mail', id), position .. '-0', 'id', mail_id, 'control', control and 1 or 0, 'payload', payload)
  if body ~= '' then call('HSET', key('bodies', id), position, body) end
  if control then
    call('HSET', key(HEAD, id), 'last_position', position, 'last_control', position)
  else
    call('HSET', key(HEAD, id), 'last_position', position)
    call('HINCRBY', key(HEAD, id), 'pending', 1)
    call('HINCRBY', key(HEAD, id), 'pending_bytes', #payload + size_of(body))
  end
  if mail_id ~= '' then call('HSET', key('receipts', id), mail_id, 'p' .. position) end
end

-- Takes XRANGE's arguments. Gives each as {position, id, control, payload}.
local function read_mail(id, ...)
  local mail = {}
  for index, entry in ipairs(call('XRANGE', key('mail', id), ...)) do
    mail[index] = {tonumber(entry[1]:match('%d+')), entry[2][2], tonumber(entry[2][4]), entry[2][6]}
  end
  return mail
end

local function inbox(actor, after, ...)
  local settings = call('HGET', key('records', actor.id), 'settings')
  return {read_mail(actor.id, after + 1, '+', ...), actor.last_position, actor.agent, settings}
end

local function consume(id, mail, receipt)
  call('XDEL', key('mail', id), mail[1] .. '-0')
  if call('XLEN', key('mail', id)) == 0 then call('DEL', key('mail', id)) end
  if mail[2] ~= '' then call('HSET', key('receipts', id), mail[2], 'r' .. receipt) end
  local body = call('HGET', key('bodies', id), mail[1])
  if body then
    call('HDEL', key('bodies', id), mail[1])
    discard(body)
  end
  if mail[3] == 0 then
    call('HINCRBY', key(HEAD, id), 'pending', -1)
    call('HINCRBY', key(HEAD, id), 'pending_bytes', 0 - #mail[4] - size_of(body or ''))
  end
end

-- The limits that a post is under. Each has a list of the times of the latest posts, newest first.
local function take_rates()
  local per_minute, account, accounts_per_minute, rates = number(), text(), number(), {}
  if accounts_per_minute then
    rates[1] = {times = key('recent_posts', account), per_minute = accounts_per_minute, of_account = 1}
  end
  if per_minute then rates[#rates + 1] = {times = RECENT, per_minute = per_minute} end
  return rates
end

local function take_post()
  return {to = text(), payload = text(), id = text(), agent = text(), control = flag(), only_if_idle = flag(),
    limit = number(), rates = take_rates(), ephemeral = flag(), records = list(record), body = storable(),
    labels = list(pair), only_for_owner = text(), only_if_new = flag(), dedup_keys = list(text)}
end

local function is_duplicate(mail)
  for _, known_by in ipairs({mail.id, unpack(mail.dedup_keys)}) do
    if known_by ~= '' and call('HEXISTS', key('receipts', mail.to), known_by) == 1 then return true end
  end
end

local function check_rates(rates)
  for _, rate in ipairs(rates) do
    local oldest = call('LINDEX', rate.times, rate.per_minute - 1)
    local wait_ms = oldest and oldest + RATE_WINDOW_MS - now or 0
    if wait_ms > 0 then return refuse('RateLimited', wait_ms, rate.of_account or 0) end
  end
end

local function count_post(rates)
  local too_fast = check_rates(rates)
  if too_fast then return too_fast end
  for _, rate in ipairs(rates) do
    call('LPUSH', rate.times, now)
    call('LTRIM', rate.times, 0, rate.per_minute - 1)
    if rate.of_account then call('PEXPIRE', rate.times, RATE_WINDOW_MS) end
  end
end

-- Makes the actor due, or tells its holder. True if the caller must act on the hint.
local function announce_mail(actor, control)
  if not actor.epoch then
    call('ZADD', schedule(actor.id), 'LT', now, actor.id)
    if control then call('SADD', URGENT, actor.id) end
  end
  return tell_holder(actor, 'mail')
end

-- Gives a refusal, or {the log's length, whether the caller must act on the hint}.
local function post(mail)
  local actor = find(mail.to)
  if not actor then
    if mail.agent == '' then return refuse('UnknownActor') end
  elseif mail.only_if_new then
    return refuse('ActorExists')
  elseif is_anothers(mail.to, mail.only_for_owner) then
    return refuse('UnknownActor')
  elseif actor.frozen then
    return refuse_archived(actor)
  elseif is_duplicate(mail) then
    return {log_length(actor), true}
  elseif mail.agent ~= '' and mail.agent ~= actor.agent then
    return refuse('OtherAgent', actor.agent)
  elseif mail.only_if_idle and (actor.busy or actor.pending > 0) then
    return refuse('ActorBusy')
  elseif mail.limit and (actor.pending >= mail.limit or actor.pending_bytes >= MAX_MAILBOX_BYTES) then
    return refuse('MailboxFull')
  end
  if not are_uploads_reserved(actor) then return refuse('Unreserved') end
  local too_fast = count_post(mail.rates)
  if too_fast then return too_fast end

  local moves = not actor or not mail.control
  actor = actor or create(mail.to, mail.agent, mail.ephemeral)
  add_mail(mail.to, actor.last_position + 1, mail.id, mail.control, mail.payload, mail.body)
  for _, known_by in ipairs(mail.dedup_keys) do call('HSET', key('receipts', mail.to), known_by, 'rseen') end
  if moves and (#mail.labels > 0 or schedule(mail.to) == DUE) then
    relabel(mail.to, {defaults = mail.labels, recent_ms = now})
    call('HSET', key(HEAD, mail.to), 'updated_ms', now)
  end
  put_records(mail.to, mail.records)
  keep_uploads()
  return {log_length(actor), announce_mail(actor, mail.control)}
end
