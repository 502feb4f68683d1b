-- Reading and deleting the messages that outbox.lua writes, and recording delivery errors.
local clock = require('server.lib.clock')
local commands = require('server.lib.commands')
local encoding = require('server.lib.encoding')
local expiry = require('server.lib.expiry')
local work_limit = require('server.lib.work_limit')

local messages = {}

local ERROR_TTL_MS = 7 * clock.DAY_MS

-- Returns the group at the start of a message's data, or ''. Earlier versions stored the group only there.
local function read_group_from_data(message_key)
  local data_json = redis.call('HGET', message_key, 'data')
  work_limit.record_bytes(data_json)
  local prefix = string.match(data_json, '^(.-),"result":{') or string.match(data_json, '^(.-),"counts":{')
  local group = encoding.decode_object(prefix .. '}').group
  return type(group) == 'string' and group or ''
end

-- Returns a message's routing fields, or nil if it does not exist. Its `group` is '' if it has none.
function messages.load(message_id)
  local message_key = Keys.message .. message_id
  local stored_fields = commands.get_hash_fields(message_key, { 'webhook', 'job', 'rank', 'group', 'session' })
  if not stored_fields.webhook then return nil end
  return {
    job_id = stored_fields.job, priority_index = tonumber(stored_fields.rank), session = stored_fields.session,
    group = stored_fields.group or read_group_from_data(message_key),
  }
end

-- Removes a message from the index of the job `job_id`. Returns whether that index is now empty. An empty
-- index also loses its expiry entry.
function messages.remove_from_job_index(job_id, message_id)
  local index_key = Keys.job_messages .. job_id
  redis.call('SREM', index_key, message_id)
  if redis.call('EXISTS', index_key) == 1 then return false end
  expiry.delete_keys(index_key)
  return true
end

-- Deletes a message and its index entries. Pass `webhook` if the message's hash may have expired.
function messages.delete(message_id, webhook)
  local message_key = Keys.message .. message_id
  local stored_webhook, job_id, group = unpack(redis.call('HMGET', message_key, 'webhook', 'job', 'group'))
  webhook = webhook or stored_webhook
  expiry.delete_keys(message_key)
  local was_last_of_job = job_id and messages.remove_from_job_index(job_id, message_id)
  if was_last_of_job and group and group ~= '' then
    -- The group's index also lists the jobs that own cached replies, and retried jobs.
    local is_still_orphaned = redis.call('EXISTS', Keys.job_cache_keys .. job_id) == 1
      or redis.call('HEXISTS', Keys.job_state .. job_id, 'retried_as') == 1
    if not is_still_orphaned then redis.call('ZREM', Keys.orphaned_jobs .. group, job_id) end
  end
  if webhook then
    redis.call('ZREM', Keys.outbox .. webhook, message_id)
    redis.call('SREM', Keys.failing_messages .. webhook, message_id)
  end
end

-- Records the last error of `webhook` for the fleet report. `is_dropped` counts one more dropped message.
function messages.record_error(webhook, error_message, is_dropped)
  local errors_key = Keys.webhook_errors .. webhook
  expiry.delete_if_expired(errors_key)
  redis.call('HSET', errors_key, 'last_error', error_message)
  redis.call('HINCRBY', errors_key, 'given_up', is_dropped and 1 or 0)
  expiry.set_key_expiry(errors_key, clock.now_ms + ERROR_TTL_MS)
end

return messages
