-- Leases due jobs to one worker, in the order of the fair queue (see lib/fair_queue.lua).
--
-- `claim_number` makes the script idempotent: a repeated claim returns the jobs that it leased the first
-- time. `capacity` is the worker's `WorkerCapacity`.
-- Returns { `ClaimStopReason`, the fields of a `Claim` for each job }. claims.py defines these types.
--
-- A lease is a worker's exclusive, expiring right to run a job, and each lease is one delivery. A hold
-- excludes a job from the fair queue until a condition ends. A group queue has one group's waiting jobs, and
-- a queue set has the group queues of one priority, mode, route and model. A route lists the worker
-- configurations that should not claim a job. A `backlog` counts the calls that wait on this worker for one
-- model and priority. A cap limits a group's total tokens or cost.
local arrivals = require('queue.lib.arrivals')
local call_capacity = require('queue.lib.call_capacity')
local clock = require('server.lib.clock')
local expiry = require('server.lib.expiry')
local fair_queue = require('queue.lib.fair_queue')
local holds = require('queue.lib.holds')
local job_state = require('jobs.lib.job_state')
local leases = require('queue.lib.leases')
local priority_queues = require('queue.lib.priority_queues')
local queue_set_cursor = require('queue.lib.queue_set_cursor')
local work_limit = require('server.lib.work_limit')

local worker_id, claim_number, lease_ms = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local capacity = cjson.decode(ARGV[4])

-- After this many deliveries without progress, a job is a suspect: it may have crashed its workers. Each
-- worker runs only one suspect at a time.
local SUSPECT_DELIVERY_COUNT = 2
local SMALL_JOB_BYTES = 64e3
-- The maximum number of a capped group's jobs that one claim holds before it skips the group.
local MAX_HOLDS_PER_GROUP = 100
-- The maximum number of large waiting jobs to skip in search of a small job.
local MAX_SKIPPED_LARGE_JOBS = 32
-- A model that is suspended for less than this still counts as callable.
local SHORT_SUSPENSION_MS = 1000
local LAST_CLAIM_TTL_MS = 3600000
local DRY_RUN_LOAD = { model = '', available_capacity = math.huge, group_backlogs = {} }

local lease_token, last_claim_key = worker_id .. '#' .. claim_number, Keys.last_claim .. worker_id
local remaining_slot_count, stop_reason = capacity.free_slot_count, 'empty'
local claimed_ids, claim_rows = {}, {}

-- Returns `model` if the worker has it, and otherwise the worker's default model.
local function resolve_model(model) return capacity.model_loads[model] ~= nil and model or capacity.default_model end

-- Sets or refreshes the lease on `job`, and adds the fields of its `Claim` to the reply. `has_state` tells
-- the worker that the job may have stored progress to load.
local function lease_job(job, has_state)
  leases.refresh_lease(job.id, lease_token, lease_ms)
  claimed_ids[#claimed_ids + 1] = job.id
  claim_rows[#claim_rows + 1] = {
    job.id, resolve_model(job.model), job.priority_index, job.group or '', string.format('%.17g', job.due_at_ms),
    job.delivery_count, job.delivery_count > SUSPECT_DELIVERY_COUNT and 1 or 0,
    fair_queue.estimate_concurrent_calls(job), job.request_bytes + job.stored_bytes, has_state and 1 or 0,
    job.mode or '',
  }
end

-- Leases `job` as a new delivery, and deducts it from `capacity`. Its estimated calls are added to `backlog`
-- and, for this script only, count against its group's caps. The caller removes it from its group queue.
local function claim_job(job, backlog)
  local has_state = job.started_at_ms or job.retry_of
  job.lease_token, job.started_at_ms = lease_token, job.started_at_ms or clock.now_ms
  job.delivery_count, job.last_write_number = job.delivery_count + 1, 0
  job_state.save_fields(job, { 'lease_token', 'started_at_ms', 'delivery_count', 'last_write_number' })
  if job.session then require('sessions.lib.turns').start_turn(job) end
  redis.call('ZADD', job.queue_key, priority_queues.LEASED_SCORE, job.id)
  lease_job(job, has_state)

  local group, call_count = job.group or '', fair_queue.estimate_concurrent_calls(job)
  call_capacity.add_calls(backlog, group, call_count, call_count)
  if call_count > 0 then  -- For the backlogs of lower priorities, which are built later.
    local group_backlogs = capacity.model_loads[resolve_model(job.model)].group_backlogs
    group_backlogs[#group_backlogs + 1] = { job.priority_index, group, call_count, call_count }
  end
  if job.group then require('groups.lib.accounts').assume_reservations(job.group, call_count) end
  remaining_slot_count = remaining_slot_count - 1
  capacity.available_bytes = capacity.available_bytes - job.request_bytes - job.stored_bytes
  if job.mode == 'flex' then capacity.free_flex_slot_count = capacity.free_flex_slot_count - 1 end
  if job.delivery_count > SUSPECT_DELIVERY_COUNT then capacity.can_claim_suspect_job = false end
end

-- Returns the reason to put a hold on `job` (see lib/holds.lua), or nil if it can run now.
local function find_hold_reason(job)
  if job_state.is_overdue(job) then return 'deadline' end
  if job.session and require('sessions.lib.turns').get_current_turn_id(job.session) ~= job.id then
    return 'session:' .. job.session
  end
  if job.delivery_count >= SUSPECT_DELIVERY_COUNT and not capacity.can_claim_suspect_job then return 'suspect' end
  return nil
end

-- Decides on the first job of `group_queue`. Returns 'claim'; 'skip_group' if only this group must wait;
-- 'too_large' if a smaller job may still be claimed; 'stop' if the whole queue set must wait; or 'hold' and
-- the reason. A job that is to be held for its group's cap also receives a `waiting` event.
local function decide_first_job(group_queue, backlog)
  local job = group_queue.first_job
  local hold_reason = find_hold_reason(job)
  if hold_reason then return 'hold', hold_reason end
  if job.mode == 'flex' and capacity.free_flex_slot_count <= 0 then return 'stop' end
  if job.group and job.mode ~= 'dry' then
    local is_cap_reached, is_cap_reserved = require('groups.lib.accounts').check_caps(job.group)
    if is_cap_reached then
      group_queue.hold_count = (group_queue.hold_count or 0) + 1
      if group_queue.hold_count > MAX_HOLDS_PER_GROUP then
        stop_reason = 'work_limit'
        return 'skip_group'
      end
      require('jobs.lib.events').publish_waiting(job.id, Constants.CAP_REACHED_MESSAGE)
      return 'hold', 'group:' .. job.group
    end
    if is_cap_reserved then return 'skip_group' end
  end
  if capacity.available_bytes <= 0 and job.request_bytes + job.stored_bytes > SMALL_JOB_BYTES then
    return 'too_large'
  end
  local slot_count = capacity.free_slot_count + capacity.used_slot_count
  return call_capacity.decide_claim(backlog, group_queue.group, fair_queue.estimate_concurrent_calls(job), slot_count)
end

-- Claims jobs from the queue sets of one priority, until no slot or job remains or the work limit is reached.
-- It puts a hold on each job that cannot run yet, updates `stop_reason`, and saves the sets' virtual times.
local function claim_from_cursors(cursors)
  while remaining_slot_count > 0 and not work_limit.is_reached() do
    local cursor = queue_set_cursor.choose_cursor(cursors)
    if not cursor then break end
    local job = cursor.current_queue.first_job
    local decision, hold_reason = decide_first_job(cursor.current_queue, cursor.backlog)
    if decision == 'claim' or decision == 'hold' then
      if decision == 'claim' then claim_job(job, cursor.backlog) else holds.hold_job(job, hold_reason) end
      work_limit.record_item()
      if job.route then job_state.delete_fields(job, { 'route', 'route_detail' }) end
      queue_set_cursor.pop_job(cursor, decision == 'claim')
    else
      if stop_reason == 'empty' then stop_reason = 'no_call_capacity' end
      if decision == 'too_large' then cursor.skipped_large_count = cursor.skipped_large_count + 1 end
      cursor.is_exhausted = decision == 'stop' or cursor.skipped_large_count == MAX_SKIPPED_LARGE_JOBS
      queue_set_cursor.skip_queue(cursor)
    end
  end
  for _, cursor in ipairs(cursors) do queue_set_cursor.save(cursor) end
end

-- Returns whether this worker may claim jobs with `route` and `model`. Each is '' if not set. A route alone
-- decides. Without a route, the worker must have the model, unless no live worker that is not draining has
-- it.
local function is_worker_eligible(route, model)
  if route ~= '' then return require('queue.lib.workers').is_route_open(route, capacity.config_hash) end
  return model == '' or capacity.model_loads[model] ~= nil or not require('queue.lib.workers').is_model_served(model)
end

-- Returns the worker's `ModelLoad` for the jobs of a queue set, or nil if it cannot run them now.
local function find_model_load(mode, route, model)
  if mode == 'dry' then return is_worker_eligible(route, model) and DRY_RUN_LOAD or nil end
  local model_load = capacity.model_loads[resolve_model(model)]
  if type(model_load) ~= 'table' or not is_worker_eligible(route, model) then return nil end
  local limiter = require('limiter.lib.limiter_state').load(model_load.model)
  return limiter.suspended_until_ms < clock.now_ms + SHORT_SUSPENSION_MS and model_load or nil
end

-- Opens a cursor on each queue set of `priority_index` that the worker can run now. Sets that are served by
-- the same model share a `backlog`.
local function open_cursors(names_and_virtual_times, priority_index)
  local cursors, backlogs_by_model = {}, {}
  for index = 1, #names_and_virtual_times, 2 do
    local set_name, virtual_time = names_and_virtual_times[index], names_and_virtual_times[index + 1]
    local mode, route, model = fair_queue.parse_set_name(set_name, priority_index)
    local model_load = mode and find_model_load(mode, route, model)
    if model_load then
      local backlog = backlogs_by_model[model_load.model] or call_capacity.build_backlog(model_load, priority_index)
      backlogs_by_model[model_load.model] = backlog
      local cursor = queue_set_cursor.open(set_name, tonumber(virtual_time))
      cursor.backlog, cursor.skipped_large_count = backlog, 0
      cursors[#cursors + 1] = cursor
    end
  end
  return cursors
end

-- Lowers `remaining_slot_count` so that idle workers claim equal shares of a burst. Returns whether it did.
local function limit_to_fair_share()
  local worker_count, due_count = redis.call('ZCARD', Keys.workers), 0
  if worker_count <= 1 then return false end
  for _, queue_key in ipairs(priority_queues.KEYS) do
    due_count = due_count + redis.call('ZCOUNT', queue_key, '-inf', priority_queues.MAX_DUE_SCORE)
  end
  local job_count = due_count + redis.call('ZCARD', Keys.running_jobs)
  local remaining_share = math.ceil(job_count / worker_count) - capacity.used_slot_count
  if remaining_share >= math.min(remaining_slot_count, due_count) then return false end
  remaining_slot_count = remaining_share
  return true
end

local last_claim_json = redis.call('GET', last_claim_key)
local last_claim = last_claim_json and cjson.decode(last_claim_json)
if last_claim and last_claim.number >= claim_number then
  if last_claim.number == claim_number then
    for _, job_id in ipairs(last_claim.taken) do
      local job = job_state.load(job_id)
      if leases.is_lease_holder(job, lease_token) then lease_job(job, true) end
    end
  end
  return { 'work_limit', claim_rows }
end

arrivals.enqueue_arrivals()
local has_more_arrivals = work_limit.is_reached()
work_limit.reset()

local is_limited_to_share = false
if remaining_slot_count > 0 then
  if capacity.can_claim_suspect_job then holds.release_jobs('suspect', 1) end
  local names_and_virtual_times = redis.call('HGETALL', Keys.virtual_times)
  is_limited_to_share = #names_and_virtual_times > 0 and capacity.should_share_burst and limit_to_fair_share()
  math.randomseed(clock.microseconds)
  for priority_index = 1, #priority_queues.KEYS do
    if remaining_slot_count > 0 then claim_from_cursors(open_cursors(names_and_virtual_times, priority_index)) end
  end
end

if has_more_arrivals or work_limit.is_reached() then
  stop_reason = 'work_limit'
elseif remaining_slot_count <= 0 then
  stop_reason = is_limited_to_share and 'fair_share' or 'no_slots'
end
if capacity.free_slot_count > 0 then
  redis.call('SET', last_claim_key, cjson.encode { number = claim_number, taken = claimed_ids })
  expiry.set_key_expiry(last_claim_key, clock.now_ms + LAST_CLAIM_TTL_MS)
end
return { stop_reason, claim_rows }
