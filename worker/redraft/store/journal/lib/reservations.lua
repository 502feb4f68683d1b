-- The reservations of a job's calls in flight. Each counts against the cap of the job's group at the
-- call's upper bound, until the call ends or the job's lease does. Costs are in nanodollars.
--
-- `job.reservations` maps a call id to a `CallReservation` (see limiter/permits.py), encoded as JSON.
--
-- A cap limits a group's total tokens or cost. A lease is a worker's exclusive right to run the job. The
-- functions change the `job` table, which the caller must save; they save the group's account themselves.
local reservations = {}

-- Adds each value of `increments` to that field of the account of the job's group, if it has a group.
local function increment_group_account(job, increments)
  if job.group then require('groups.lib.accounts').increment(job.group, increments) end
end

-- Returns `job.reservations`, which it first loads if necessary.
local function load_reservations(job)
  if not job.reservations then
    -- A worker of an earlier version may have ended a lease without deleting the field.
    job.reservations = job.reserved_tokens > 0 and cjson.decode(job.reservations_json or '{}') or {}
  end
  return job.reservations
end

-- Adds the reservation's upper bound, times `sign`, to the job's counters. Returns the same increments for
-- its group's account.
local function add_upper_bound(job, reservation_json, sign)
  local upper_bound = unpack(cjson.decode(reservation_json))
  local max_tokens, max_cost = unpack(upper_bound)
  local tokens, cost = sign * max_tokens, sign * (tonumber(max_cost) or 0)
  job.reserved_tokens, job.reserved_cost = job.reserved_tokens + tokens, job.reserved_cost + cost
  if max_cost ~= cjson.null then job.reserved_priced_tokens = job.reserved_priced_tokens + tokens end
  return { reserved_tokens = tokens, reserved_cost = cost }
end

-- Names the fields of a `UsageCounters` that was encoded as a JSON array. Estimates have no cached tokens.
local function decode_usage(counters)
  local calls, input_tokens, output_tokens, _, cost, priced_calls = unpack(counters)
  return {
    calls = calls, input_tokens = input_tokens, output_tokens = output_tokens, cost = cost,
    priced_calls = priced_calls,
  }
end

-- Adds `usage` to the job's stored usage, in the two hash fields that `Journal.save_usage` writes.
local function add_job_usage(job, usage)
  local usage_json, priced_usage = unpack(redis.call('HMGET', job.key, 'usage', 'priced'))
  local stored_usage = cjson.decode(usage_json or '{}')
  local stored_cost, stored_priced_calls = string.match(priced_usage or '0 0', '(%d+) (%d+)')
  local calls = (stored_usage.calls or 0) + usage.calls
  local cost, priced_calls = stored_cost + usage.cost, stored_priced_calls + usage.priced_calls
  local cost_json = priced_calls == calls and string.format('%.9f', cost / Constants.NANODOLLARS_PER_DOLLAR) or 'null'
  usage_json = string.format('{"calls":%d,"input_tokens":%d,"output_tokens":%d,"cached_tokens":%d,"cost":%s}',
    calls, (stored_usage.input_tokens or 0) + usage.input_tokens,
    (stored_usage.output_tokens or 0) + usage.output_tokens, stored_usage.cached_tokens or 0, cost_json)
  redis.call('HSET', job.key, 'usage', usage_json, 'priced', string.format('%d %d', cost, priced_calls))
end

-- Stores the reservation of `call_id`, and adds its upper bound to the job's and the group's counters.
function reservations.add(job, call_id, reservation_json)
  load_reservations(job)[call_id] = reservation_json
  local increments = add_upper_bound(job, reservation_json, 1)
  if job.group then
    local account = require('groups.lib.accounts').load(job.group)
    account.last_reserved_tokens, account.last_reserved_cost = increments.reserved_tokens, increments.reserved_cost
  end
  increment_group_account(job, increments)
end

-- Replaces the reservation of `call_id`, if it has one. `reservation_json` must have the same upper bound, so
-- no counter changes.
function reservations.replace(job, call_id, reservation_json)
  if load_reservations(job)[call_id] then job.reservations[call_id] = reservation_json end
end

-- Removes the call's reservation, and adds `used_tokens` and `cost` to the usage of the job's group. Unless
-- `is_priced`, the tokens also count as having no known price. Does nothing if the call has no reservation.
function reservations.remove(job, call_id, used_tokens, cost, is_priced)
  local reservation_json = load_reservations(job)[call_id]
  if not reservation_json then return end
  job.reservations[call_id] = nil
  local increments = add_upper_bound(job, reservation_json, -1)
  increments.tokens, increments.cost = used_tokens, cost
  increments.unpriced_tokens = is_priced and 0 or used_tokens
  increment_group_account(job, increments)
end

-- Counts all of the job's calls in flight as billed, at their estimated usage, and removes their
-- reservations. Returns { model, `UsageCounters` as an array } for each call. The usage is added to the job's
-- stored usage, its group's account and the models' daily costs.
function reservations.abandon_all(job)
  if job.reserved_tokens == 0 then return {} end
  local abandoned_calls, unpriced_tokens = {}, 0
  local total_usage = { calls = 0, input_tokens = 0, output_tokens = 0, cost = 0, priced_calls = 0 }
  for _, reservation_json in pairs(load_reservations(job)) do
    local _, model, counters = unpack(cjson.decode(reservation_json))
    abandoned_calls[#abandoned_calls + 1] = { model, counters }
    local usage = decode_usage(counters)
    for name, amount in pairs(usage) do total_usage[name] = total_usage[name] + amount end
    if usage.priced_calls == 0 then unpriced_tokens = unpriced_tokens + usage.input_tokens + usage.output_tokens end
    require('reports.lib.daily_costs').record_cost(model, usage.cost, usage.priced_calls > 0)
  end
  if #abandoned_calls == 0 then  -- A worker of an earlier version stored only the sums.
    unpriced_tokens = job.reserved_tokens - job.reserved_priced_tokens
    total_usage.calls, total_usage.input_tokens, total_usage.cost = 1, job.reserved_tokens, job.reserved_cost
    total_usage.priced_calls = unpriced_tokens == 0 and 1 or 0
  end
  add_job_usage(job, total_usage)
  increment_group_account(job, {
    tokens = total_usage.input_tokens + total_usage.output_tokens, cost = total_usage.cost,
    unpriced_tokens = unpriced_tokens, reserved_tokens = -job.reserved_tokens, reserved_cost = -job.reserved_cost,
  })
  job.reserved_tokens, job.reserved_cost, job.reserved_priced_tokens, job.reservations = 0, 0, 0, nil
  return abandoned_calls
end

return reservations
