-- Records the outcome of a delivery attempt. `error_message` is '' if it succeeded. A failed message is due
-- again after `retry_delay_ms`, unless it has been failing for a day. Returns 1 if it is dropped.
local clock = require('server.lib.clock')
local messages = require('webhooks.lib.messages')

local message_id, error_message, retry_delay_ms = unpack(ARGV)

local message_key = Keys.message .. message_id
local webhook, failing_since_ms = unpack(redis.call('HMGET', message_key, 'webhook', 'failing_since'))
if not webhook then return 0 end
if error_message == '' then
  messages.delete(message_id)
  return 0
end

local is_dropped = clock.now_ms - (tonumber(failing_since_ms) or clock.now_ms) >= clock.DAY_MS
if is_dropped then
  messages.delete(message_id)
else
  -- As the first write, this bypasses the memory limit.
  redis.call('SREM', Keys.failing_messages .. webhook, message_id)
  redis.call('SADD', Keys.failing_messages .. webhook, message_id)
  redis.call('HSETNX', message_key, 'failing_since', clock.now_ms)
  redis.call('HINCRBY', message_key, 'failures', 1)
  redis.call('ZADD', Keys.outbox .. webhook, clock.now_ms + retry_delay_ms, message_id)
end
messages.record_error(webhook, error_message, is_dropped)
return is_dropped and 1 or 0
