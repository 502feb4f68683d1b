-- Returns { most fields of a `FleetReport` as JSON, each live worker's `WorkerReport` as JSON }.
-- protocol/reports.py defines these types.
local clock = require('server.lib.clock')
local daily_costs = require('reports.lib.daily_costs')
local expiry = require('server.lib.expiry')
local job_state = require('jobs.lib.job_state')
local limiter_state = require('limiter.lib.limiter_state')
local priority_queues = require('queue.lib.priority_queues')
local rate_limiter = require('limiter.lib.rate_limiter')
local workers = require('queue.lib.workers')

local PRIORITY_NAMES = { 'high', 'normal', 'low' }
local MAX_EXPIRED_LEASES = 5000

-- Returns the lowest score in the sorted set `key` within the inclusive range, or nil.
local function read_lowest_score(key, min_score, max_score)
  return tonumber(redis.call('ZRANGEBYSCORE', key, min_score, max_score, 'WITHSCORES', 'LIMIT', 0, 1)[2])
end

-- Returns one priority queue's counts of jobs that are due (`waiting`), not due yet (`deferred`) and blocked
-- by a condition such as a group's cap (`held`), and the longest wait of a due job in seconds.
local function build_queue_report(queue_key)
  local waiting_score = read_lowest_score(queue_key, '-inf', priority_queues.MIN_ARRIVAL_SCORE)
  local oldest_due_at_ms = math.min(
    waiting_score and priority_queues.convert_waiting_score(waiting_score) or clock.now_ms,
    read_lowest_score(queue_key, priority_queues.MIN_ARRIVAL_SCORE, clock.now_ms) or clock.now_ms)
  local max_due_score = clock.now_ms + 1
  return {
    waiting = redis.call('ZCOUNT', queue_key, '-inf', max_due_score),
    deferred = redis.call('ZCOUNT', queue_key, '(' .. max_due_score, priority_queues.LEASED_SCORE - 1),
    held = redis.call('ZCOUNT', queue_key, priority_queues.HELD_SCORE, priority_queues.HELD_SCORE),
    oldest_wait = math.max(0, (clock.now_ms - math.max(oldest_due_at_ms, 0)) / 1000),
  }
end

-- Returns the model's allowed requests and tokens per minute, each null if no limit is known, and the end of
-- its suspension (`held_until`) or null.
local function build_limiter_report(model)
  local limiter = limiter_state.load(model)
  local call_rate, token_rate = rate_limiter.get_rates(limiter)
  local is_limit_known = limiter.rpm > 0 or limiter.decreased_at_ms > 0 or call_rate < limiter.learned_call_rate
  local is_suspended = limiter.suspended_until_ms > clock.now_ms
  return {
    rpm = is_limit_known and call_rate * 60 or cjson.null,
    tpm = token_rate and token_rate * 60 or cjson.null,
    held_until = is_suspended and math.floor(limiter.suspended_until_ms) or cjson.null,
  }
end

-- Returns a `WebhookReport` for each webhook that has pending or dropped messages.
local function build_webhook_reports()
  local reports_by_webhook = {}
  for _, webhook in ipairs(redis.call('SMEMBERS', Keys.webhooks)) do
    local errors_key = Keys.webhook_errors .. webhook
    expiry.delete_if_expired(errors_key)
    local last_error, dropped_count = unpack(redis.call('HMGET', errors_key, 'last_error', 'given_up'))
    local report = {
      pending = redis.call('ZCARD', Keys.outbox .. webhook),
      failing = redis.call('SCARD', Keys.failing_messages .. webhook),
      given_up = tonumber(dropped_count) or 0,
    }
    if report.failing + report.given_up > 0 then report.last_error = last_error or nil end
    if report.pending + report.given_up > 0 then reports_by_webhook[webhook] = report end
  end
  return reports_by_webhook
end

local function count_finished_last_minute()
  local job_count = 0
  for _, status in ipairs { 'retried', unpack(job_state.FINISHED_STATUSES) } do
    job_count = job_count + redis.call('ZCOUNT', Keys.finished_index .. status, clock.now_ms - 60000, '+inf')
  end
  return job_count
end

local fleet_report = {
  queues = {}, limiters = {}, running = redis.call('ZCARD', Keys.running_jobs),
  finished_last_minute = count_finished_last_minute(), cost_today = daily_costs.read_costs(),
  webhooks = build_webhook_reports(),
}
for priority_index, priority_name in ipairs(PRIORITY_NAMES) do
  fleet_report.queues[priority_name] = build_queue_report(priority_queues.KEYS[priority_index])
end

-- A job whose lease has expired counts as waiting, even before it is rescued.
local expired_ids = redis.call('ZRANGEBYSCORE', Keys.running_jobs, '-inf', clock.now_ms, 'LIMIT', 0, MAX_EXPIRED_LEASES)
for _, job_id in ipairs(expired_ids) do
  local priority_index = tonumber(redis.call('HGET', Keys.job_state .. job_id, 'queue'))
  local queue_report = fleet_report.queues[PRIORITY_NAMES[priority_index or priority_queues.NORMAL_PRIORITY_INDEX]]
  fleet_report.running, queue_report.waiting = fleet_report.running - 1, queue_report.waiting + 1
end

local worker_reports = {}
for _, worker in pairs(workers.load_live_workers()) do
  worker_reports[#worker_reports + 1] = worker.report_json
  for _, model in ipairs(worker.report.models) do fleet_report.limiters[model] = build_limiter_report(model) end
end
table.sort(worker_reports)
return { cjson.encode(fleet_report), worker_reports }
