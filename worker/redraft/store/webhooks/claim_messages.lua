-- Leases queued messages to a worker, the highest priority first, and refreshes its existing leases.
--
-- The groups of one webhook and priority share WEBHOOK_CONCURRENCY attempts equally, and each has at least
-- one. A group's limit depends on the number of groups with attempts in flight, but not on their number of
-- attempts. So a group can start an attempt immediately, even if the attempts of other groups hang.
--
-- `renewals` has { message id, webhook, failure count } for each lease to refresh. `webhook_loads` has
-- { webhook, maximum number of messages or null, attempts in flight } for each webhook to claim for, and each
-- attempt is { priority index, queue id, bytes }.
-- Returns { milliseconds until another message is due or -1, the fields of a `WebhookMessage` for each message }.
--
-- A lease postpones a message by `lease_ms`, so that no other worker sends it. An attempt is one HTTP request
-- for a message. Each webhook, priority and group has one queue.
local clock = require('server.lib.clock')
local commands = require('server.lib.commands')
local message_queues = require('webhooks.lib.message_queues')
local priority_queues = require('queue.lib.priority_queues')
local work_limit = require('server.lib.work_limit')

local lease_ms, renewals, webhook_loads = tonumber(ARGV[1]), cjson.decode(ARGV[2]), cjson.decode(ARGV[3])

-- These bound a worker's sockets and memory, for each webhook and priority.
local MAX_ATTEMPTS, MAX_BYTES, SMALL_MESSAGE_BYTES = 256, 64e6, 64e3

local message_rows = {}

local function add_attempt(attempt_totals, queue_id, size_bytes)
  if not attempt_totals.counts_by_queue[queue_id] then attempt_totals.queue_count = attempt_totals.queue_count + 1 end
  attempt_totals.counts_by_queue[queue_id] = (attempt_totals.counts_by_queue[queue_id] or 0) + 1
  attempt_totals.attempt_count = attempt_totals.attempt_count + 1
  attempt_totals.size_bytes = attempt_totals.size_bytes + size_bytes
end

-- Sums the `attempts` that have `priority_index`.
local function summarize_attempts(attempts, priority_index)
  local attempt_totals = { counts_by_queue = {}, queue_count = 0, attempt_count = 0, size_bytes = 0 }
  for _, attempt in ipairs(attempts) do
    local attempt_priority_index, queue_id, size_bytes = unpack(attempt)
    if attempt_priority_index == priority_index then add_attempt(attempt_totals, queue_id, size_bytes) end
  end
  return attempt_totals
end

-- Removes `message_id` from its queue, leases it, and adds it to the reply and to `attempt_totals`. A message
-- that has expired is only removed from its queue.
local function lease_message(webhook, priority_index, queue_id, message_id, attempt_totals)
  local message_type, created_at_ms, data_json, failure_count =
    unpack(redis.call('HMGET', Keys.message .. message_id, 'type', 'at', 'data', 'failures'))
  redis.call('ZREM', message_queues.get_queue_key(webhook, queue_id), message_id)
  if not data_json then return end  -- It has expired, and is dropped when it is due again.
  work_limit.record_bytes(data_json)
  redis.call('ZADD', Keys.outbox .. webhook, clock.now_ms + lease_ms, message_id)
  message_rows[#message_rows + 1] = {
    message_id, webhook, message_type, tonumber(created_at_ms), data_json, tonumber(failure_count) or 0,
    priority_index, queue_id,
  }
  add_attempt(attempt_totals, queue_id, #data_json)
end

-- Leases the first message of a queue, or removes the queue if it is empty. Returns false if a limit prevents
-- both. The limits are the queue's share of WEBHOOK_CONCURRENCY and, for a large message, MAX_BYTES. A served
-- queue moves to the end of the round-robin order.
local function serve_queue(webhook, priority_index, queue_id, attempt_totals)
  local attempt_count = attempt_totals.counts_by_queue[queue_id]
  if attempt_count and attempt_count >= Constants.WEBHOOK_CONCURRENCY / attempt_totals.queue_count then return false end
  local message_id = message_queues.peek_message(webhook, queue_id)
  work_limit.record_item()
  if message_id then
    local is_too_large = attempt_totals.size_bytes >= MAX_BYTES
      and redis.call('HSTRLEN', Keys.message .. message_id, 'data') > SMALL_MESSAGE_BYTES
    if is_too_large then return false end
    lease_message(webhook, priority_index, queue_id, message_id, attempt_totals)
  end
  message_queues.rotate_queue(webhook, priority_index, queue_id)
  return true
end

-- Leases up to `max_count` messages of `webhook`, by priority and then round-robin between its queues.
-- `attempts` are the worker's attempts in flight. `max_count` is JSON's null for no maximum.
local function claim_webhook_messages(webhook, max_count, attempts)
  local max_row_count = max_count == cjson.null and math.huge or #message_rows + max_count
  for priority_index = 1, #priority_queues.KEYS do
    local attempt_totals = summarize_attempts(attempts, priority_index)
    local function is_limit_reached()
      return #message_rows >= max_row_count or attempt_totals.attempt_count >= MAX_ATTEMPTS or work_limit.is_reached()
    end
    local queue_set_key, has_progressed = message_queues.get_queue_set_key(webhook, priority_index), true
    while has_progressed and not is_limit_reached() do
      has_progressed = false
      for _, queue_id in ipairs(redis.call('ZRANGE', queue_set_key, 0, MAX_ATTEMPTS)) do
        if is_limit_reached() then break end
        has_progressed = serve_queue(webhook, priority_index, queue_id, attempt_totals) or has_progressed
      end
    end
  end
end

commands.bypass_memory_limit()
for _, renewal in ipairs(renewals) do
  local message_id, webhook, failure_count = unpack(renewal)
  -- If the attempt has just been acknowledged as failed, the message keeps the time of its next attempt.
  if (tonumber(redis.call('HGET', Keys.message .. message_id, 'failures')) or 0) == failure_count then
    redis.call('ZADD', Keys.outbox .. webhook, 'XX', clock.now_ms + lease_ms, message_id)
  end
end

local next_due_in_ms = math.huge
for _, webhook_load in ipairs(webhook_loads) do
  local webhook, max_count, attempts = unpack(webhook_load)
  -- Each step has its own work limit, so that a backlog in one delays no other.
  work_limit.reset()
  message_queues.enqueue_due_messages(webhook)
  work_limit.reset()
  claim_webhook_messages(webhook, max_count, attempts)
  local next_due_at_ms = work_limit.is_reached() and clock.now_ms
    or redis.call('ZRANGE', Keys.outbox .. webhook, 0, 0, 'WITHSCORES')[2]
  if next_due_at_ms then next_due_in_ms = math.min(next_due_in_ms, math.max(0, next_due_at_ms - clock.now_ms)) end
end
return { next_due_in_ms == math.huge and -1 or next_due_in_ms, message_rows }
