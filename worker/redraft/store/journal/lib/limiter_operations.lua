-- The operations of write_journal.lua that use the rate limiter.
--
-- A permit is the permission to start one model call. A cap limits a group's total tokens or cost. A
-- reservation is the upper bound on a call's usage, which counts against the caps while it is in flight.
local clock = require('server.lib.clock')
local limiter_state = require('limiter.lib.limiter_state')
local rate_limiter = require('limiter.lib.rate_limiter')
local reservations = require('journal.lib.reservations')

local limiter_operations = {}

-- Returns the decision with which the caps of the job's group deny a call, or nil: 'cap_reached' if the
-- group's usage has reached a cap, 'cap_reserved' if its usage plus reservations has, and 'unpriced' if it
-- has a cost cap and `is_priced` is false.
local function find_group_cap_denial(job, is_priced)
  local accounts = require('groups.lib.accounts')
  local is_cap_reached, is_cap_reserved = accounts.check_caps(job.group)
  if is_cap_reserved then return is_cap_reached and 'cap_reached' or 'cap_reserved' end
  if not is_priced and accounts.load(job.group).cost_cap then return 'unpriced' end
  return nil
end

-- Checks the group's caps and the rate limit for one call, and stores `reservation_json` if the permit is
-- granted. `rate_limit` is a `RateLimit` and `permit_request` a `PermitRequest` (see limiter/permits.py),
-- each as an array. Returns the leading fields of a `PermitResponse`, starting with the decision.
-- limiter/lib/permits.lua explains the virtual times.
function limiter_operations.request_permit(job, call_id, rate_limit, permit_request, reservation_json)
  local model, rpm, tpm = unpack(rate_limit)
  local tokens, is_priced, waiting_call_count, has_next_call, virtual_start_time, has_waited = unpack(permit_request)
  local denial = job.group and find_group_cap_denial(job, is_priced)
  if denial then return { denial } end

  local limiter = limiter_state.load(model)
  limiter.rpm, limiter.tpm = rpm, tpm
  local token_limit = tpm > 0 and tpm or limiter.reported_token_limit or math.huge
  if tokens > token_limit then return { 'exceeds_token_limit', token_limit } end
  if limiter.suspended_until_ms - clock.now_ms >= Constants.REQUEUE_THRESHOLD_SECONDS * 1000 then
    return { 'suspended', math.floor(limiter.suspended_until_ms) }
  end

  local request = {
    priority_index = job.priority_index, group = job.group or '', due_at_ms = job.due_at_ms, tokens = tokens,
    waiting_call_count = waiting_call_count, has_next_call = has_next_call,
    virtual_start_time = tonumber(virtual_start_time),
  }
  local worker_key = string.match(job.lease_token, '^.*#')
  local is_granted, wait_ms, spare_permit_count =
    require('limiter.lib.permits').acquire_permit(limiter, worker_key, request, has_waited)
  if is_granted then reservations.add(job, call_id, reservation_json) end
  return {
    is_granted and 'granted' or 'wait', clock.now_ms, wait_ms, spare_permit_count,
    math.ceil(rate_limiter.get_effective_call_rate(limiter, tokens)),
    request.virtual_finish_time, request.virtual_start_time,
  }
end

-- Replaces a call's estimates by its actual usage, in the job, its group and the limiter of `model`. Also
-- adds to the model's daily cost and, if the call had a response, records that and the limits in its headers.
-- `reconciliation` is a `CallReconciliation` (see limiter/permits.py) as an array.
function limiter_operations.reconcile_usage(job, model, granted_at_ms, reconciliation)
  local call_id, actual_usage, refunded_tokens, is_priced, reported_limits = unpack(reconciliation)
  local used_tokens, cost = unpack(actual_usage)
  cost = tonumber(cost) or 0
  reservations.remove(job, call_id, used_tokens, cost, is_priced)
  job.used_tokens = job.used_tokens + used_tokens

  local limiter = limiter_state.load(model)
  rate_limiter.refund_tokens(limiter, refunded_tokens)
  -- Virtual finish times matter only while calls compete.
  if refunded_tokens ~= 0 and next(limiter.pending_requests) then
    require('limiter.lib.permits').adjust_finish_time(limiter, job, -refunded_tokens)
  end
  if used_tokens > 0 then require('reports.lib.daily_costs').record_cost(model, cost, is_priced) end
  if reported_limits ~= cjson.null then rate_limiter.record_response(limiter, granted_at_ms, reported_limits) end
end

-- Records a 429 for the call granted at `granted_at_ms`, which no longer counts as served. Only if
-- `should_reduce_rate` is true, the limiter may also lower its rate and suspend the calls to `model`.
function limiter_operations.report_rate_limit_error(model, granted_at_ms, retry_after_ms, should_reduce_rate)
  local limiter = limiter_state.load(model)
  rate_limiter.record_served_calls(limiter, granted_at_ms, -1)
  if should_reduce_rate then
    require('limiter.lib.rate_decrease').handle_rate_limit_error(limiter, granted_at_ms, retry_after_ms)
  end
end

-- Returns the milliseconds since the model's last response, if that came after `granted_at_ms` and was for
-- a call granted at most `reorder_window_ms` later. Otherwise returns false. The caller restarts its call's
-- timeout from that response, because the provider may have queued its call behind the earlier call.
function limiter_operations.get_earlier_call_response_age_ms(model, granted_at_ms, reorder_window_ms)
  local limiter = limiter_state.load(model)
  return limiter.last_response_at_ms > granted_at_ms
    and limiter.last_response_granted_at_ms <= granted_at_ms + reorder_window_ms
    and clock.now_ms - limiter.last_response_at_ms
end

return limiter_operations
