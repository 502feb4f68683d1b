-- The order in which waiting calls get permits from the rate limiter, across the fleet.
--
-- Algorithm: strict priority, and within a priority fair queueing between groups, weighted by tokens.
--
--   * A group's virtual finish time is the total of the tokens granted to it. The call that results in the
--     lowest virtual finish time is served first. Within a group, the oldest job is served first.
--   * Each priority has a virtual time, which follows the virtual start time of the call last granted. A
--     group that begins to wait starts no earlier than that, so an idle group accumulates no credit.
--   * Virtual times advance only while calls compete.
--
-- The calls themselves wait on the workers. A worker whose first call must wait stores a pending request
-- in the limiter, and a call is granted only if enough capacity remains for the requests that precede it.
--
-- A `request` has these fields:
--   priority_index, group, due_at_ms   copied from its job
--   tokens                             the call's estimated tokens
--   waiting_call_count                 the number of its job's waiting calls, including this call
--   has_next_call                      whether another call of its group waits on the same worker
--   virtual_start_time                 the virtual time at which its group began to wait, if it has
--   virtual_finish_time                its group's virtual finish time before this call
--   order_key                          its sort key within its group
--   expires_at_ms                      when it stops being pending
local clock = require('server.lib.clock')
local limiter_state = require('limiter.lib.limiter_state')
local rate_limiter = require('limiter.lib.rate_limiter')

local permits = {}

-- The grace period for a worker to repeat its request, after which the next request is granted the permit.
local REQUEST_GRACE_MS = 100
-- The maximum wait for preceding requests, which may be cancelled, before a worker repeats its request.
local MAX_QUEUEING_DELAY_MS = 1000
-- A new group's first call advances the virtual time by up to this much, or a stream of new groups would
-- starve the existing groups. It is well below any call's tokens, so that a small call precedes large calls.
local NEW_GROUP_ADVANCE_TOKENS = 50
-- A virtual finish time this far behind the virtual time belongs to a group that no longer waits.
local STALE_LAG_TOKENS = 100000

local function get_finish_times_key(limiter, priority_index)
  return Keys.limiter_finish_times .. priority_index .. ':' .. limiter.model
end

local function is_same_group(request, other_request)
  return request.priority_index == other_request.priority_index and request.group == other_request.group
end

-- Returns whether `request` is served before `other_request`: by priority, then for different groups by the
-- virtual finish time after the call, and then by `order_key`.
local function is_ahead_of(request, other_request)
  if request.priority_index ~= other_request.priority_index then
    return request.priority_index < other_request.priority_index
  end
  local finish_time = request.virtual_finish_time + request.tokens
  local other_finish_time = other_request.virtual_finish_time + other_request.tokens
  if request.group ~= other_request.group and finish_time ~= other_finish_time then
    return finish_time < other_finish_time
  end
  return request.order_key < other_request.order_key
end

-- Returns the request's sort key within its group, which is normally its job's due time. Requests for a
-- single call are ordered round-robin between workers instead. Each worker can then predict its next permit,
-- whereas exact job order would make all workers poll.
local function get_order_key(limiter, request)
  local order_key = request.due_at_ms
  if request.waiting_call_count ~= 1 then return order_key end
  for _, other_request in pairs(limiter.pending_requests) do
    if other_request.waiting_call_count == 1 and is_same_group(other_request, request) then
      order_key = math.max(order_key, other_request.order_key + 0.001)
    end
  end
  return order_key
end

-- Returns the calls and tokens that are certain to precede `request`. For another group of the same
-- priority that is at most one call, of its first request, so that requests cannot wait in a cycle.
local function count_preceding_work(limiter, request)
  local call_count, tokens, first_request_by_group = 0, 0, {}
  for _, other_request in pairs(limiter.pending_requests) do
    if other_request.priority_index == request.priority_index and other_request.group ~= request.group then
      local first_request = first_request_by_group[other_request.group]
      if not first_request or other_request.order_key < first_request.order_key then
        first_request_by_group[other_request.group] = other_request
      end
    elseif is_ahead_of(other_request, request) then
      call_count = call_count + other_request.waiting_call_count
      tokens = tokens + other_request.waiting_call_count * other_request.tokens
    end
  end
  for _, first_request in pairs(first_request_by_group) do
    if is_ahead_of(first_request, request) then call_count, tokens = call_count + 1, tokens + first_request.tokens end
  end
  return call_count, tokens
end

-- Returns the number of tokens in the token bucket's backlog that `request` may ignore. A small call need not
-- wait for the bucket to recover from another group's large call.
local function get_bypassed_tokens(limiter, request)
  local _, token_rate = rate_limiter.get_rates(limiter)
  local is_small = token_rate and request.tokens <= token_rate * rate_limiter.TOKEN_BURST_MS / 1000
  local last_request = limiter.last_contended_request
  if is_small and last_request and not is_same_group(last_request, request) then return last_request.tokens end
  return 0
end

-- Returns the milliseconds until `request` can be granted or should be repeated. It may be negative.
local function get_wait_ms(limiter, request)
  local preceding_call_count, preceding_tokens = count_preceding_work(limiter, request)
  if preceding_call_count == 0 then
    return rate_limiter.get_delay_ms(limiter, 0, -get_bypassed_tokens(limiter, request))
  end
  local max_wait_ms = math.max(0, rate_limiter.get_delay_ms(limiter, 0, 0)) + MAX_QUEUEING_DELAY_MS
  return math.min(rate_limiter.get_delay_ms(limiter, preceding_call_count, preceding_tokens), max_wait_ms)
end

-- Advances the virtual finish time of the request's group, and the virtual time, for one granted call. The
-- group's pending requests receive the new finish time. The call becomes `last_contended_request`, unless it
-- is a small call that bypassed a larger call.
local function charge_group(limiter, request)
  local priority_index, call_start_time = request.priority_index, request.virtual_finish_time
  local is_new_group = call_start_time == request.virtual_start_time
  local advance_tokens = is_new_group and math.min(request.tokens, NEW_GROUP_ADVANCE_TOKENS) or 0
  local virtual_times = limiter.virtual_times
  virtual_times[priority_index] = math.max(virtual_times[priority_index], call_start_time + advance_tokens)
  request.virtual_finish_time = call_start_time + request.tokens

  local finish_times_key = get_finish_times_key(limiter, priority_index)
  redis.call('ZADD', finish_times_key, request.virtual_finish_time, request.group)
  if is_new_group then
    redis.call('ZREMRANGEBYSCORE', finish_times_key, '-inf', call_start_time - STALE_LAG_TOKENS)
    redis.call('PEXPIRE', finish_times_key, limiter_state.IDLE_TTL_MS)
  end
  for _, other_request in pairs(limiter.pending_requests) do
    if is_same_group(other_request, request) then other_request.virtual_finish_time = request.virtual_finish_time end
  end
  if request.tokens >= get_bypassed_tokens(limiter, request) then
    limiter.last_contended_request = { priority_index = priority_index, group = request.group, tokens = request.tokens }
  end
end

-- Grants `request` if its call can start now. `request` replaces the worker's pending request, and stays
-- pending if this call or the worker's next call must wait. `has_waited` is true if the call has already
-- waited on the worker.
--
-- Returns whether the permit is granted; the milliseconds until this call, or else the next call, may start;
-- and the number of additional calls that could start now.
function permits.acquire_permit(limiter, worker_key, request, has_waited)
  local is_contended = has_waited or next(limiter.pending_requests) ~= nil
  local previous_request = limiter.pending_requests[worker_key]
  limiter.pending_requests[worker_key] = nil

  local group_finish_time = is_contended
    and tonumber(redis.call('ZSCORE', get_finish_times_key(limiter, request.priority_index), request.group))
  local virtual_time = limiter.virtual_times[request.priority_index]
  request.virtual_start_time = math.min(request.virtual_start_time or math.huge, virtual_time)
  request.virtual_finish_time = math.max(group_finish_time or 0, request.virtual_start_time)
  request.order_key = get_order_key(limiter, request)
  if previous_request and request.waiting_call_count == 1 and is_same_group(previous_request, request) then
    request.order_key = math.min(request.order_key, previous_request.order_key)
  end

  local wait_ms = get_wait_ms(limiter, request)
  local is_granted = wait_ms <= 0
  if is_granted then
    rate_limiter.charge_call(limiter, request.tokens)
    if is_contended then charge_group(limiter, request) else limiter.last_contended_request = nil end

    -- From here on, `request` represents the worker's next call.
    local was_last_call_of_job = request.waiting_call_count == 1
    if was_last_call_of_job then
      request.order_key = get_order_key(limiter, request)
    else
      request.waiting_call_count = request.waiting_call_count - 1
    end
    wait_ms = get_wait_ms(limiter, request)
    if wait_ms <= 0 then
      local call_rate = rate_limiter.get_effective_call_rate(limiter, request.tokens)
      return true, 0, math.floor(-wait_ms / 1000 * call_rate) + 1
    end
    if was_last_call_of_job and not request.has_next_call then return true, 0, 0 end
  end
  rate_limiter.increase_rate_if_saturated(limiter)
  request.expires_at_ms = clock.now_ms + wait_ms + REQUEST_GRACE_MS
  limiter.pending_requests[worker_key] = request
  return is_granted, math.ceil(wait_ms), 0
end

-- Adds `token_difference`, a call's actual minus estimated tokens, to the virtual finish time of the job's group.
function permits.adjust_finish_time(limiter, job, token_difference)
  local finish_times_key = get_finish_times_key(limiter, job.priority_index)
  redis.call('ZADD', finish_times_key, 'XX', 'INCR', token_difference, job.group or '')
end

return permits
