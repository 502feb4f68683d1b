-- Whether a worker should claim a job, given the calls that its jobs are already waiting to make.
--
-- A worker's capacity for a model is the number of calls that it could start within about a second. Below
-- that it claims any job. Above it, it claims a job only to give the job's group its fair share: a group with
-- large jobs while the worker has spare slots, and a group with small jobs while few such groups wait.
--
-- A `backlog` counts the worker's waiting calls for one model and priority, in total and by group. A large
-- job makes more than MAX_SMALL_JOB_CALLS concurrent calls. A slot runs one job.
local call_capacity = {}

local MAX_SMALL_JOB_CALLS = 2  -- Concurrent calls.
-- The largest fraction of a worker's slots that the large jobs of different groups fill beyond its capacity.
local MAX_LARGE_JOB_SLOT_FRACTION = 1 / 4

-- Adds waiting calls of `group` to `backlog`. `max_concurrent_calls` is the maximum over their jobs. It
-- classifies the group as large or small, only when the group is first added.
function call_capacity.add_calls(backlog, group, call_count, max_concurrent_calls)
  local previous_count = backlog.call_counts_by_group[group]
  backlog.call_counts_by_group[group] = (previous_count or 0) + call_count
  backlog.call_count = backlog.call_count + call_count
  if previous_count then return end
  if max_concurrent_calls > MAX_SMALL_JOB_CALLS then
    backlog.large_group_count = backlog.large_group_count + 1
  else
    backlog.small_group_count = backlog.small_group_count + 1
  end
end

-- Returns the backlog that a job of `priority_index` competes with. Calls of higher priorities reduce its
-- capacity. `model_load` is a `ModelLoad` (see claims.py).
function call_capacity.build_backlog(model_load, priority_index)
  local backlog = {
    capacity = math.max(1, model_load.available_capacity),
    call_count = 0, call_counts_by_group = {}, small_group_count = 0, large_group_count = 0,
  }
  for _, group_backlog in ipairs(model_load.group_backlogs) do
    local group_priority_index, group, call_count, max_concurrent_calls = unpack(group_backlog)
    if group_priority_index < priority_index then
      backlog.capacity = backlog.capacity - call_count
    elseif group_priority_index == priority_index then
      call_capacity.add_calls(backlog, group, call_count, max_concurrent_calls)
    end
  end
  return backlog
end

-- Decides on a job of `group` that makes `concurrent_call_count` concurrent calls. Returns one of:
--   'claim'
--   'skip_group'   only this job's group must wait
--   'too_large'    a smaller job of another group may still be claimed
--   'stop'         every job behind it in its queue set must wait too
function call_capacity.decide_claim(backlog, group, concurrent_call_count, slot_count)
  if backlog.capacity <= 0 then return 'stop' end
  if backlog.call_count < backlog.capacity then return 'claim' end

  local group_call_count = backlog.call_counts_by_group[group]
  if group_call_count then
    local group_count = backlog.small_group_count + backlog.large_group_count
    return group_call_count * group_count < backlog.capacity and 'claim' or 'skip_group'
  end
  if concurrent_call_count > MAX_SMALL_JOB_CALLS then
    local max_large_groups = math.max(Constants.MIN_CONCURRENT_GROUPS, slot_count * MAX_LARGE_JOB_SLOT_FRACTION)
    return backlog.large_group_count < max_large_groups and 'claim' or 'too_large'
  end
  local max_small_groups = math.max(Constants.MIN_CONCURRENT_GROUPS, backlog.capacity / 2)
  return backlog.small_group_count < max_small_groups and 'claim' or 'stop'
end

return call_capacity
