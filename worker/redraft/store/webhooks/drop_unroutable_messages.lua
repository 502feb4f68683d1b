-- Drops the messages that have waited a day for a webhook which no live worker defines, and
-- unregisters the webhooks that have no messages and no errors. Returns the number of messages dropped.
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')
local message_queues = require('webhooks.lib.message_queues')
local messages = require('webhooks.lib.messages')
local workers = require('queue.lib.workers')

local MAX_DROPPED_PER_WEBHOOK = 200

local webhooks = redis.call('SMEMBERS', Keys.webhooks)
if #webhooks == 0 then return 0 end

local defined_webhooks = {}
for _, worker in pairs(workers.load_live_workers()) do
  for _, webhook in ipairs(encoding.to_table(worker.report.webhooks)) do defined_webhooks[webhook] = true end
end

local dropped_count = 0
for _, webhook in ipairs(webhooks) do
  local outbox_key = Keys.outbox .. webhook
  if not defined_webhooks[webhook] then
    local message_ids = redis.call('ZRANGEBYSCORE', outbox_key, '-inf', clock.now_ms - clock.DAY_MS,
      'LIMIT', 0, MAX_DROPPED_PER_WEBHOOK)
    for _, message_id in ipairs(message_ids) do
      messages.delete(message_id, webhook)
      messages.record_error(webhook, 'no worker has this webhook', true)
    end
    dropped_count = dropped_count + #message_ids
  end
  local is_empty = redis.call('EXISTS', outbox_key) == 0 and message_queues.delete_queues(webhook)
  if is_empty and redis.call('EXISTS', Keys.webhook_errors .. webhook) == 0 then
    redis.call('SREM', Keys.webhooks, webhook)
  end
end
return dropped_count
