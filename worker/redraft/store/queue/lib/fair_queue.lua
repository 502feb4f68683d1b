-- The fair queue, which orders the jobs that are due.
--
-- Algorithm: strict priority, and within a priority weighted fair queueing (WFQ) between groups. All groups
-- have the same weight, and a job's size is its estimated tokens.
--
--   * A *group queue* is a FIFO queue of the jobs with one priority, mode, route, model and group.
--   * A *queue set* is a sorted set of the non-empty group queues that differ only in their group. Each is
--     scored by the virtual finish time of its first job, and the lowest is served next.
--   * Each queue set has a *virtual time*, in Keys.virtual_times: the tokens that each group would have
--     received under exactly equal sharing.
--   * A job's virtual finish time is its size plus its virtual start time. That is the virtual finish time
--     of the group's previous job or, in a queue that was empty, the virtual time if that is later. So an
--     idle group accumulates no credit.
--   * When a group queue empties, Keys.idle_finish_times keeps its last virtual finish time until the
--     virtual time passes it. So a group gains nothing by submitting one job at a time.
--
-- This file enqueues jobs. queue_set_cursor.lua dequeues them, and advances the virtual time.
--
-- A job's mode is 'dry', 'flex' or false. Its route lists the worker configurations that should not claim it.
-- A pass is one traversal of its text by a model.
local job_state = require('jobs.lib.job_state')
local priority_queues = require('queue.lib.priority_queues')

local fair_queue = {}

-- These approximate how editing/ splits a text into calls.
local BYTES_PER_CALL, PROMPT_TOKENS, MAX_CONCURRENT_CALLS = 1600, 200, 48

local active_queue_keys = {}  -- The group queues that this script has found in their queue sets.

local function estimate_calls_per_pass(job) return math.max(1, math.ceil(job.request_bytes / BYTES_PER_CALL)) end

function fair_queue.estimate_concurrent_calls(job)
  if job.mode == 'dry' then return 0 end
  if job.kind == 'agent' then return 1 end
  return math.min(MAX_CONCURRENT_CALLS, estimate_calls_per_pass(job))
end

-- Estimates the job's total tokens. In each pass the text is both input and output, at four bytes per token.
function fair_queue.estimate_tokens(job)
  return job.pass_count * (job.request_bytes / 2 + PROMPT_TOKENS * estimate_calls_per_pass(job))
end

-- Returns the keys of a group queue. `group` is '' for the jobs that have none.
function fair_queue.get_group_queue(set_name, group)
  return {
    key = Keys.group_queue .. #set_name .. ':' .. set_name .. ':' .. group,
    group = group,
    set_name = set_name,
    set_key = Keys.queue_set .. set_name,
    idle_finish_times_key = Keys.idle_finish_times .. set_name,
  }
end

-- Returns the group queue in which `job` waits. Its set is named '<priority index><mode><route>:<model>'.
function fair_queue.get_job_queue(job)
  local set_name = job.priority_index .. (job.mode or '') .. (job.route or '') .. ':' .. (job.model or '')
  return fair_queue.get_group_queue(set_name, job.group or '')
end

-- Returns the mode, route and model in `set_name`, or nil if the set has another priority.
function fair_queue.parse_set_name(set_name, priority_index)
  return string.match(set_name, '^' .. priority_index .. '(%a*)([^:]*):(.*)')
end

-- Adds a group queue that was empty to its queue set. Its score is the virtual finish time of `first_job`. A
-- new queue set starts at virtual time 0.
local function activate_queue(group_queue, first_job)
  local virtual_start_time = tonumber(redis.call('HGET', Keys.virtual_times, group_queue.set_name))
  if virtual_start_time then
    local last_finish_time = tonumber(redis.call('ZSCORE', group_queue.idle_finish_times_key, group_queue.group))
    if last_finish_time then redis.call('ZREM', group_queue.idle_finish_times_key, group_queue.group) end
    virtual_start_time = math.max(virtual_start_time, last_finish_time or 0)
  else
    virtual_start_time = 0
    redis.call('HSET', Keys.virtual_times, group_queue.set_name, 0)
  end
  redis.call('ZADD', group_queue.set_key, virtual_start_time + fair_queue.estimate_tokens(first_job), group_queue.group)
end

-- Adds a due job to its group queue, in the order of due times. It also marks the job as waiting in its
-- priority queue, and adds the group queue to its queue set if needed.
function fair_queue.enqueue_job(job)
  local group_queue = fair_queue.get_job_queue(job)
  redis.call('ZADD', job.queue_key, priority_queues.convert_waiting_score(math.max(1, job.due_at_ms)), job.id)
  redis.call('ZADD', group_queue.key, job.due_at_ms, job.id)
  local is_active = active_queue_keys[group_queue.key] or redis.call('ZSCORE', group_queue.set_key, group_queue.group)
  if not is_active then activate_queue(group_queue, job) end
  active_queue_keys[group_queue.key] = true
end

-- Removes an empty group queue from its queue set, and stores the optional `last_finish_time`. Returns
-- whether the set has other queues. If not, no group competes, so all of its virtual times are deleted.
function fair_queue.deactivate_queue(group_queue, last_finish_time)
  active_queue_keys[group_queue.key] = nil
  redis.call('ZREM', group_queue.set_key, group_queue.group)
  if redis.call('EXISTS', group_queue.set_key) == 0 then
    redis.call('HDEL', Keys.virtual_times, group_queue.set_name)
    redis.call('DEL', group_queue.idle_finish_times_key)
    return false
  end
  if last_finish_time then
    redis.call('ZADD', group_queue.idle_finish_times_key, last_finish_time, group_queue.group)
  end
  return true
end

function fair_queue.deactivate_if_empty(group_queue)
  if redis.call('EXISTS', group_queue.key) == 0 and redis.call('ZSCORE', group_queue.set_key, group_queue.group) then
    fair_queue.deactivate_queue(group_queue)
  end
end

-- Removes `job` from its group queue without charging its group.
function fair_queue.remove_job(job)
  local group_queue = fair_queue.get_job_queue(job)
  redis.call('ZREM', group_queue.key, job.id)
  fair_queue.deactivate_if_empty(group_queue)
end

-- Corrects the virtual finish time of the job's group from the job's estimated tokens to its used tokens. It
-- does nothing if the job's group queue is empty.
function fair_queue.reconcile_usage(job)
  local group_queue = fair_queue.get_job_queue(job)
  local token_difference = job.used_tokens - fair_queue.estimate_tokens(job)
  redis.call('ZADD', group_queue.set_key, 'XX', 'INCR', token_difference, group_queue.group)
end

-- Returns the first job of a group queue, or nil. It removes the stale ids before that job, such as the ids
-- of jobs that a client of an earlier version cancelled. An id with no state hash is made due in its priority
-- queue, so that its state is created again.
function fair_queue.peek_job(group_queue)
  while true do
    local job_id = redis.call('ZRANGE', group_queue.key, 0, 0)[1]
    if not job_id then return nil end
    local job = job_state.load(job_id)
    local is_waiting = job and not (job.lease_token or job.status or job.hold_reason)
      and job.due_at_ms <= priority_queues.MAX_DUE_SCORE
    if is_waiting and fair_queue.get_job_queue(job).key == group_queue.key then return job end
    redis.call('ZREM', group_queue.key, job_id)
    if not job then priority_queues.reset_to_arrival(job_id) end
  end
end

return fair_queue
