-- The rate limiter: one for each model, shared by the whole fleet.
--
-- Algorithm: the generic cell rate algorithm (GCRA), which is a token bucket stored as one timestamp. There
-- is a bucket for calls and a bucket for tokens. Each has a theoretical arrival time, `next_call_at_ms` or
-- `next_token_at_ms`, at which everything granted so far would have been sent at exactly the allowed rate.
-- Granting a call advances each by cost / rate. A call may start when neither is more than its burst
-- tolerance ahead of now. Tokens are charged by estimate, and the difference is refunded afterwards.
--
-- A rate that the operator configured is used as it is. Otherwise the call rate is the lower of the rate in
-- the provider's response headers and `learned_call_rate`, which is found by congestion control:
--
--   * While it is the bottleneck, it grows multiplicatively, by steps that grow too.
--   * A 429 response lowers it to just below the measured throughput, and a cooldown follows. See
--     rate_decrease.lua.
--
-- When calls have to wait, permits.lua decides their order. limiter_state.lua lists a `limiter`'s fields.
local clock = require('server.lib.clock')
local limiter_state = require('limiter.lib.limiter_state')

local rate_limiter = { TOKEN_BURST_MS = 1000 }

local INITIAL_CALL_BURST_MS, CALL_BURST_MS = 300, 60
local GROWTH_INTERVAL_MS = 250
local REPORTED_RATES_TTL_MS = 30000
local IDLE_WINDOW_RESET_MS = 5000

-- Returns the allowed calls per second, and the allowed tokens per second or nil if tokens are unlimited.
local function get_rates(limiter)
  local has_reported_rates = clock.now_ms < limiter.reported_until_ms
  local call_rate, token_rate
  if limiter.rpm > 0 then
    call_rate = limiter.rpm / 60
  else
    call_rate = math.min(limiter.learned_call_rate, has_reported_rates and limiter.reported_call_rate or math.huge)
  end
  if limiter.tpm > 0 then
    token_rate = limiter.tpm / 60
  elseif has_reported_rates then
    token_rate = limiter.reported_token_rate
  end
  return call_rate, token_rate
end
rate_limiter.get_rates = get_rates

local function is_learned_rate_in_effect(limiter)
  local call_rate = get_rates(limiter)
  return call_rate == limiter.learned_call_rate
end

-- Returns the call bucket's burst tolerance. It is larger until a limit is known, so that all of a job's
-- sections can start together.
local function get_call_burst_ms(limiter)
  if limiter.decreased_at_ms == 0 and is_learned_rate_in_effect(limiter) then return INITIAL_CALL_BURST_MS end
  return CALL_BURST_MS
end

-- Adds `call_count` calls granted at `granted_at_ms` to the throughput measurements. -1 retracts a call.
function rate_limiter.record_served_calls(limiter, granted_at_ms, call_count)
  if granted_at_ms >= limiter.window_start_ms then
    limiter.window_call_count = limiter.window_call_count + call_count
  end
  local call_counts, bucket = limiter.recent_call_counts, math.floor(granted_at_ms / limiter_state.RECENT_BUCKET_MS)
  if not call_counts[bucket] then
    local oldest_bucket = clock.now_ms / limiter_state.RECENT_BUCKET_MS - limiter_state.RECENT_BUCKET_COUNT
    for old_bucket in pairs(call_counts) do
      if old_bucket < oldest_bucket then call_counts[old_bucket] = nil end
    end
  end
  call_counts[bucket] = (call_counts[bucket] or 0) + call_count
end

-- Increases `learned_call_rate` if it is the bottleneck. The step grows with the time since the cooldown
-- ended, and at most doubles the rate.
function rate_limiter.increase_rate_if_saturated(limiter)
  local is_saturated = limiter.next_call_at_ms - get_call_burst_ms(limiter) > clock.precise_now_ms
  if not (is_saturated and is_learned_rate_in_effect(limiter)) then return end
  if clock.now_ms < limiter.cooldown_until_ms then return end
  if clock.now_ms - limiter.increased_at_ms < GROWTH_INTERVAL_MS then return end
  local interval_count = math.min(100, (clock.now_ms - limiter.cooldown_until_ms) / GROWTH_INTERVAL_MS)
  local growth_fraction = math.min(1, limiter.growth_fraction * 1.1 ^ interval_count)
  limiter.learned_call_rate = limiter.learned_call_rate * (1 + growth_fraction)
  limiter.increased_at_ms, limiter.is_probing = clock.now_ms, limiter.decreased_at_ms > 0
end

-- Returns the milliseconds until a call may start, if `preceding_call_count` calls and `preceding_tokens`
-- tokens are granted before it. A negative result is the remaining burst tolerance.
function rate_limiter.get_delay_ms(limiter, preceding_call_count, preceding_tokens)
  local call_rate, token_rate = get_rates(limiter)
  local call_backlog_ms = math.max(0, limiter.next_call_at_ms - clock.precise_now_ms)
  local delay_ms = call_backlog_ms + 1000 * preceding_call_count / call_rate - get_call_burst_ms(limiter)
  if token_rate then
    local token_backlog_ms = math.max(0, limiter.next_token_at_ms - clock.precise_now_ms)
    delay_ms = math.max(delay_ms, token_backlog_ms + 1000 * preceding_tokens / token_rate - rate_limiter.TOKEN_BURST_MS)
  end
  if limiter.suspended_until_ms > clock.now_ms then
    delay_ms = math.max(delay_ms, limiter.suspended_until_ms - clock.now_ms)
  end
  return delay_ms
end

-- Returns the calls per second that both buckets allow for calls of `tokens_per_call` tokens.
function rate_limiter.get_effective_call_rate(limiter, tokens_per_call)
  local call_rate, token_rate = get_rates(limiter)
  if token_rate then call_rate = math.min(call_rate, token_rate / tokens_per_call) end
  return math.min(call_rate, 1e6)
end

-- Charges one granted call of `tokens` tokens to both buckets. It also counts the call as served, and
-- restarts the throughput measurement after an idle period.
function rate_limiter.charge_call(limiter, tokens)
  local call_rate, token_rate = get_rates(limiter)
  if clock.now_ms - math.max(limiter.next_call_at_ms, limiter.suspended_until_ms) > IDLE_WINDOW_RESET_MS then
    limiter.window_start_ms, limiter.window_call_count = clock.now_ms, 0
  end
  rate_limiter.record_served_calls(limiter, clock.now_ms, 1)
  limiter.error_fraction = limiter.error_fraction * 0.99  -- An exponential moving average.
  limiter.next_call_at_ms = math.max(limiter.next_call_at_ms, clock.precise_now_ms) + 1000 / call_rate
  if token_rate then
    limiter.next_token_at_ms = math.max(limiter.next_token_at_ms, clock.precise_now_ms) + 1000 * tokens / token_rate
  end
end

-- Returns `tokens` to the token bucket, if tokens are limited. A negative value is an additional charge.
function rate_limiter.refund_tokens(limiter, tokens)
  local _, token_rate = get_rates(limiter)
  if token_rate then limiter.next_token_at_ms = limiter.next_token_at_ms - 1000 * tokens / token_rate end
end

-- Stores `reported_limits`, which may have `calls` and `tokens`, both per second, and `token_limit`.
local function record_reported_limits(limiter, reported_limits)
  limiter.reported_token_limit = reported_limits.token_limit or limiter.reported_token_limit
  if not (reported_limits.calls or reported_limits.tokens) then return end
  if clock.now_ms >= limiter.reported_until_ms then
    limiter.reported_call_rate, limiter.reported_token_rate = nil, nil
  end
  limiter.reported_call_rate = reported_limits.calls or limiter.reported_call_rate
  limiter.reported_token_rate = reported_limits.tokens or limiter.reported_token_rate
  limiter.reported_until_ms = clock.now_ms + REPORTED_RATES_TTL_MS
end

-- Refunds one call to the call bucket if no limit is known. Until the first 429, a response shows that the
-- provider sustains the rate. A fast model is then limited to one burst of calls in flight, and not to the
-- initial rate. Increasing the rate as well, as TCP's slow start does, caused over twice as many 429s on the
-- `limits` benchmark.
local function refund_call_if_unlimited(limiter)
  local is_busy = limiter.next_call_at_ms - clock.precise_now_ms > INITIAL_CALL_BURST_MS / 2
  if is_busy and limiter.error_count == 0 and get_call_burst_ms(limiter) == INITIAL_CALL_BURST_MS then
    limiter.next_call_at_ms = limiter.next_call_at_ms - 1000 / limiter.learned_call_rate
  end
end

-- Records that the provider responded to the call that was granted at `granted_at_ms`. It resets the backoff,
-- stores the `reported_limits` of the response's headers, and may refund the call if no limit is known.
function rate_limiter.record_response(limiter, granted_at_ms, reported_limits)
  limiter.last_response_at_ms, limiter.last_response_granted_at_ms = clock.now_ms, granted_at_ms
  limiter.backoff_round_count = 0
  record_reported_limits(limiter, reported_limits)
  refund_call_if_unlimited(limiter)
end

return rate_limiter
