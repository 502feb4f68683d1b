-- The queues in which due messages wait: one for each webhook, priority and group. A queue set lists the
-- queues of one webhook and priority, in round-robin order.
--
-- A queued message stays in its outbox, postponed by QUEUE_TIMEOUT_MS, and has the same score in both. If the
-- scores differ, it has since been deleted, or claimed by a worker of an earlier version, which reads only
-- the outbox. A message that is still queued after the timeout is due again, and moves to the end of its queue.
--
-- An outbox is a sorted set of one webhook's undelivered messages, scored by when each is due.
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')
local expiry = require('server.lib.expiry')
local messages = require('webhooks.lib.messages')
local priority_queues = require('queue.lib.priority_queues')
local work_limit = require('server.lib.work_limit')

local message_queues = {}

local QUEUE_TIMEOUT_MS = 600000

function message_queues.get_queue_set_key(webhook, priority_index)
  return Keys.message_queue_set .. priority_index .. ':' .. webhook
end

function message_queues.get_queue_key(webhook, queue_id) return Keys.message_queue .. queue_id .. ':' .. webhook end

-- Appends a message to the queue of its priority and group, postpones it in the outbox, and adds the queue to
-- its queue set if it is not there.
local function enqueue_message(webhook, message_id, message)
  local priority_index = message.priority_index or priority_queues.NORMAL_PRIORITY_INDEX
  -- A hash, because the group of a rejected job may be any bytes.
  local queue_id = redis.sha1hex(priority_index .. message.group)
  local score = encoding.format_integer(clock.now_ms + QUEUE_TIMEOUT_MS)
  redis.call('ZADD', Keys.outbox .. webhook, score, message_id)
  redis.call('ZADD', message_queues.get_queue_key(webhook, queue_id), score, message_id)
  -- A new queue precedes the queues that have been served, unless it starts with a retry.
  local is_retry = redis.call('SISMEMBER', Keys.failing_messages .. webhook, message_id) == 1
  local queue_score = is_retry and clock.now_ms or clock.now_ms - clock.DAY_MS
  redis.call('ZADD', message_queues.get_queue_set_key(webhook, priority_index), 'NX', queue_score, queue_id)
end

-- Moves a batch of the webhook's due messages into their queues, and drops the expired messages.
function message_queues.enqueue_due_messages(webhook)
  local due_ids = redis.call('ZRANGEBYSCORE', Keys.outbox .. webhook, '-inf', clock.now_ms, 'LIMIT', 0, 500)
  for _, message_id in ipairs(due_ids) do
    if work_limit.is_reached() then break end
    work_limit.record_item()
    expiry.delete_if_expired(Keys.message .. message_id)
    local message = messages.load(message_id)
    if message then
      enqueue_message(webhook, message_id, message)
    else
      messages.delete(message_id, webhook)
      messages.record_error(webhook, 'the message was not delivered within 30 days', true)
    end
  end
end

-- Returns the id of the first message of a queue, or nil if it is empty or the work limit is reached. It
-- removes the stale ids before that message.
function message_queues.peek_message(webhook, queue_id)
  local queue_key = message_queues.get_queue_key(webhook, queue_id)
  while not work_limit.is_reached() do
    local message_id, score = unpack(redis.call('ZRANGE', queue_key, 0, 0, 'WITHSCORES'))
    if not message_id or redis.call('ZSCORE', Keys.outbox .. webhook, message_id) == score then return message_id end
    work_limit.record_item()
    redis.call('ZREM', queue_key, message_id)
  end
  return nil
end

-- Moves a queue to the end of the round-robin order, or removes it from its set if it is empty.
function message_queues.rotate_queue(webhook, priority_index, queue_id)
  local queue_set_key = message_queues.get_queue_set_key(webhook, priority_index)
  if redis.call('EXISTS', message_queues.get_queue_key(webhook, queue_id)) == 1 then
    redis.call('ZADD', queue_set_key, clock.precise_now_ms, queue_id)
  else
    redis.call('ZREM', queue_set_key, queue_id)
  end
end

-- Deletes the queues of a webhook whose outbox is empty. Returns whether it finished within the work limit.
function message_queues.delete_queues(webhook)
  for priority_index = 1, #priority_queues.KEYS do
    while true do
      if work_limit.is_reached() then return false end
      local queue_id = redis.call('ZPOPMIN', message_queues.get_queue_set_key(webhook, priority_index))[1]
      if not queue_id then break end
      work_limit.record_item()
      redis.call('UNLINK', message_queues.get_queue_key(webhook, queue_id))
    end
  end
  return true
end

return message_queues
