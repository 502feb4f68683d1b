-- Creating webhook messages: the transactional outbox pattern.
--
-- Each webhook has an outbox, a sorted set of message ids scored by the time of their next attempt. The
-- script that finishes a job also writes its message, so no message is lost.
local clock = require('server.lib.clock')
local expiry = require('server.lib.expiry')

-- The maximum time for which an undelivered message, with its text, is stored.
local outbox = { MESSAGE_TTL_MS = 30 * clock.DAY_MS }

local expires_at_ms = clock.now_ms + outbox.MESSAGE_TTL_MS

-- Stores a message, adds it to the outbox of `webhook` as due now, notifies the workers, and returns its id.
-- `extra_fields` has more names and values for its hash, alternating.
local function add_message(webhook, message_type, data_json, extra_fields)
  local message_number = redis.call('HINCRBY', Keys.fleet, 'messages', 1)
  local message_id = string.format('msg_%d%06d_%d', clock.seconds, clock.microseconds, message_number)
  redis.call('HSET', Keys.message .. message_id,
    'webhook', webhook, 'type', message_type, 'at', clock.now_ms, 'data', data_json, unpack(extra_fields))
  expiry.set_key_expiry(Keys.message .. message_id, expires_at_ms)
  redis.call('ZADD', Keys.outbox .. webhook, clock.now_ms, message_id)
  redis.call('SADD', Keys.webhooks, webhook)
  redis.call('PUBLISH', Keys.outbox_channel, '')
  return message_id
end

-- Adds a `job.finished` message. It has its own copy of the result, because it may outlive the job's
-- retention. So the indexes through which a delete finds it last as long as the message can.
function outbox.add_job_message(job, result_json)
  local data_json = string.format('{"job_id":%s,"group":%s,"result":', cjson.encode(job.id),
    cjson.encode(job.group or cjson.null)) .. result_json .. '}'
  local message_id = add_message(job.webhook, 'job.finished', data_json, {
    'job', job.id, 'rank', job.priority_index, 'group', job.group or '',
    unpack(job.session and { 'session', job.session } or {}),
  })
  redis.call('SADD', Keys.job_messages .. job.id, message_id)
  expiry.set_key_expiry(Keys.job_messages .. job.id, expires_at_ms)
  if job.group then expiry.add_expiring_member(Keys.orphaned_jobs .. job.group, job.id, expires_at_ms) end
  if job.session then expiry.add_expiring_member(Keys.finished_turns .. job.session, job.id, expires_at_ms) end
end

-- Adds a `group.finished` message for each webhook that is registered on `group`, and unregisters them.
function outbox.add_group_messages(group)
  local webhook_lines = redis.call('HGET', Keys.group .. group, 'webhooks')
  if not webhook_lines then return end
  redis.call('HDEL', Keys.group .. group, 'webhooks')
  local counts_json = require('groups.lib.counts').build_json(group)
  local data_json = '{"group":' .. cjson.encode(group) .. ',"counts":' .. counts_json .. '}'
  for webhook in string.gmatch(webhook_lines, '[^\n]+') do
    add_message(webhook, 'group.finished', data_json, { 'group', group })
  end
end

return outbox
