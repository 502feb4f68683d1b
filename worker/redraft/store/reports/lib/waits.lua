-- Explaining why an unfinished job is not running.
--
-- A `wait` has a `reason` (see `WaitReason` in protocol/reports.py), a `detail` for users, and `until_ms` if
-- its end is known.
--
-- A leased job is claimed by a worker. A held job is excluded from the queue until a condition ends. An
-- unadmitted external job was submitted with plain Redis commands, and has no state hash yet.
local accounts = require('groups.lib.accounts')
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')
local job_state = require('jobs.lib.job_state')
local limiter_state = require('limiter.lib.limiter_state')
local priority_queues = require('queue.lib.priority_queues')
local workers = require('queue.lib.workers')

local waits = {}

local MAX_TIMESTAMP_MS = 9e13  -- cjson encodes at most 14 digits.
local WAITS_BY_HOLD_KIND = {
  group = { reason = 'cap', detail = Constants.CAP_REACHED_MESSAGE },
  session = { reason = 'session', detail = 'an earlier turn of its session is unfinished' },
  suspect = {
    reason = 'suspect',
    detail = 'workers have crashed while running it, and each worker runs only one such job at a time',
  },
}

local fleet_waits_by_model = {}

-- Returns the job's due time as an integer that cjson can encode. A producer may have used any score.
function waits.get_due_timestamp(job) return math.floor(math.min(job.due_at_ms, MAX_TIMESTAMP_MS)) end

local function build_worker_wait(detail) return { reason = 'worker', detail = detail } end

local function build_rate_limit_wait(model, until_ms)
  return { reason = 'limit', detail = 'the rate limit of ' .. model, until_ms = until_ms and math.floor(until_ms) }
end

-- Returns why the worker cannot write to Redis, or false if it can.
local function get_redis_error(report) return report.waiting ~= cjson.null and report.waiting end

-- Explains why no worker claims a job for `requested_model`, which is '' for the default model.
local function explain_fleet_wait(requested_model)
  local is_served = workers.is_model_served(requested_model)
  local model, outage_detail, has_healthy_worker, has_free_slot, is_at_limit
  for _, worker in pairs(workers.load_live_workers()) do
    local report = worker.report
    if not is_served or workers.has_model(report, requested_model) then
      model = is_served and requested_model or report.models[1]
      model = encoding.to_table(report.stand_ins)[model] or model  -- Its active fallback.
      local worker_outage_detail = report.paused[model] or get_redis_error(report)
      outage_detail = worker_outage_detail or outage_detail
      if not (worker_outage_detail or report.draining) then
        has_healthy_worker, has_free_slot = true, has_free_slot or report.running < report.slots
        for _, limited_model in ipairs(report.at_limit or {}) do is_at_limit = is_at_limit or limited_model == model end
      end
    end
  end
  if not has_healthy_worker then
    if outage_detail then return { reason = 'outage', detail = outage_detail } end
    return build_worker_wait('no worker is running (start one with `redraft worker`)')
  end
  local limiter = limiter_state.load(model)
  if limiter.suspended_until_ms > clock.now_ms then return build_rate_limit_wait(model, limiter.suspended_until_ms) end
  if not has_free_slot then return build_worker_wait('every slot of the fleet is in use') end
  if is_at_limit or next(limiter.pending_requests) then return build_rate_limit_wait(model) end
  return build_worker_wait('no worker has claimed it yet')
end

-- Explains the wait of a job that is due and not held.
local function explain_queue_wait(job)
  if job.route then return build_worker_wait(redis.call('HGET', job.key, 'route_detail')) end
  if job.group and job.mode ~= 'dry' then
    local is_cap_reached, is_cap_reserved = accounts.check_caps(job.group)
    if is_cap_reserved then
      return is_cap_reached and WAITS_BY_HOLD_KIND.group or { reason = 'cap', detail = Constants.CAP_RESERVED_MESSAGE }
    end
  end
  local model = job.model or ''
  fleet_waits_by_model[model] = fleet_waits_by_model[model] or explain_fleet_wait(model)
  return fleet_waits_by_model[model]
end

-- Returns the wait of a leased job, or false if it is running; and the id of its worker if that is live.
function waits.explain_leased_wait(job_key, lease_token)
  local worker_id = string.match(lease_token, '^(.*)#')
  local worker = workers.load_live_workers()[worker_id]
  if not worker then
    return build_worker_wait('its worker has stopped sending heartbeats, and another worker will resume it')
  end
  local redis_error = get_redis_error(worker.report)
  if redis_error then return { reason = 'outage', detail = redis_error }, worker_id end
  local wait_json = redis.call('HGET', job_key, 'waits_for')
  return wait_json and cjson.decode(wait_json), worker_id
end

-- Like `explain_leased_wait`, for any unfinished job.
function waits.explain_wait(job)
  if job.lease_token then return waits.explain_leased_wait(job.key, job.lease_token) end
  local hold_wait = job.hold_reason and WAITS_BY_HOLD_KIND[string.match(job.hold_reason, '^%a+')]
  if hold_wait then return hold_wait end
  if job.due_at_ms > priority_queues.MAX_DUE_SCORE then
    return { reason = 'delay', detail = 'it is not due yet', until_ms = waits.get_due_timestamp(job) }
  end
  -- A job that was already due is deferred only when a worker requeues it for a rate limit.
  local score = tonumber(redis.call('ZSCORE', job.queue_key, job.id)) or 0
  if score > priority_queues.MAX_DUE_SCORE and score < priority_queues.LEASED_SCORE then
    return build_rate_limit_wait(job.model or 'its model', score)
  end
  if job.session and require('sessions.lib.turns').get_current_turn_id(job.session) ~= job.id then
    return WAITS_BY_HOLD_KIND.session
  end
  return explain_queue_wait(job)
end

-- Like `job_state.load`, but for an unadmitted external job it returns the fields of its queue entry.
function waits.load_job_or_queue_entry(job_id)
  local job = job_state.load(job_id)
  if job then return job end
  local priority_index, score = priority_queues.find_unadmitted_job(job_id)
  return priority_index and {
    id = job_id, key = Keys.job_state .. job_id, queue_key = priority_queues.KEYS[priority_index],
    due_at_ms = math.max(0, score),
  }
end

return waits
