-- How the rate limiter reacts to a 429 response: it lowers the learned call rate, and may suspend all calls.
-- The constants were chosen on the `limits` benchmark.
--
-- A round of 429s is the responses to the calls that were granted since the previous round was counted.
local clock = require('server.lib.clock')
local limiter_state = require('limiter.lib.limiter_state')

local rate_decrease = {}

local MIN_CALLS_PER_SECOND = 0.5
local THROUGHPUT_MARGIN = 0.98
local MIN_RETRY_AFTER_MS = 1000  -- The header counts whole seconds.
local MIN_SAMPLE_CALLS = 10
local MAX_SPORADIC_ERROR_FRACTION = 0.045
local ROUNDS_BEFORE_BACKOFF, MAX_BACKOFF_MS = 3, 60000
-- The period after a decrease in which `error_count` accumulates.
local ERROR_COUNT_WINDOW_MS = 1000
-- The period after a decrease in which another unmeasured decrease is larger.
local REPEATED_DECREASE_WINDOW_MS = 2500

-- How the rate recovers, depending on whether the decrease was based on a measurement.
local MEASURED_RECOVERY = { cooldown_ms = 5000, growth_fraction = 0.002 }
local UNMEASURED_RECOVERY = { cooldown_ms = 500, growth_fraction = 0.01 }

-- Returns a sliding window count of served calls, with the oldest bucket weighted by its overlap with the
-- window.
local function count_calls_in_last_second(limiter)
  local total_count, current_bucket = 0, clock.now_ms / limiter_state.RECENT_BUCKET_MS
  for bucket, call_count in pairs(limiter.recent_call_counts) do
    local overlap_fraction = math.max(0, math.min(1, bucket + limiter_state.RECENT_BUCKET_COUNT - current_bucket))
    total_count = total_count + call_count * overlap_fraction
  end
  return total_count
end

-- Counts a round of 429s, and returns its suspension in milliseconds. An exhausted quota may be reported
-- without Retry-After, so while no call is served each round doubles the suspension. Returns 0 for the first
-- ROUNDS_BEFORE_BACKOFF rounds. If a call was served in the last second, or the call predates the last round,
-- it counts nothing and returns 0.
local function advance_backoff(limiter, granted_at_ms, recent_call_count)
  local is_new_round = granted_at_ms > (limiter.backoff_round_at_ms or 0)
  if recent_call_count >= 0.5 or not is_new_round then return 0 end
  limiter.backoff_round_count, limiter.backoff_round_at_ms = (limiter.backoff_round_count or 0) + 1, clock.now_ms
  local doubling_count = limiter.backoff_round_count - ROUNDS_BEFORE_BACKOFF
  if doubling_count <= 0 then return 0 end
  return math.min(MIN_RETRY_AFTER_MS * 2 ^ doubling_count, MAX_BACKOFF_MS)
end

-- Returns the new call rate, and its recovery parameters.
--
-- The throughput that the provider served reveals its limit. If it enforces that per second, the last second
-- is measured, and otherwise the whole window, which then restarts. With too few calls to measure, as just
-- after a suspension, the rate falls by a fixed factor, which is stronger soon after another decrease.
local function estimate_call_rate(limiter, is_per_second_limit, suspension_ms, recent_call_count)
  if is_per_second_limit then
    local min_call_count = math.max(4, limiter.decreased_at_ms > 0 and limiter.learned_call_rate / 2 or 0)
    if recent_call_count >= min_call_count then return recent_call_count * THROUGHPUT_MARGIN, MEASURED_RECOVERY end
  elseif limiter.window_call_count >= MIN_SAMPLE_CALLS then
    local call_rate = limiter.learned_call_rate  -- A probing rate has only just passed the limit.
    if not limiter.is_probing then
      call_rate = limiter.window_call_count * 1000 / (clock.now_ms - limiter.window_start_ms + suspension_ms)
    end
    limiter.window_start_ms, limiter.window_call_count = clock.now_ms, 0
    return call_rate * THROUGHPUT_MARGIN, MEASURED_RECOVERY
  end
  local decrease_factor = clock.now_ms - limiter.decreased_at_ms < REPEATED_DECREASE_WINDOW_MS and 0.5 or 0.8
  return limiter.learned_call_rate * decrease_factor, UNMEASURED_RECOVERY
end

-- Handles a 429 for the call that was granted at `granted_at_ms`. It counts the error, and may suspend all
-- calls for `retry_after_ms` or a longer backoff. It then lowers the learned call rate and starts a cooldown,
-- unless the error is sporadic or the call predates the last decrease.
function rate_decrease.handle_rate_limit_error(limiter, granted_at_ms, retry_after_ms)
  local is_just_after_decrease = clock.now_ms - limiter.decreased_at_ms < ERROR_COUNT_WINDOW_MS
  limiter.error_count = is_just_after_decrease and limiter.error_count + 1 or 1
  limiter.error_fraction = limiter.error_fraction + 0.01

  -- The minimum Retry-After may represent a much shorter wait, so it suspends the fleet only when repeated.
  local suspension_ms = retry_after_ms
  if retry_after_ms == MIN_RETRY_AFTER_MS and limiter.error_count <= 3 then suspension_ms = 0 end
  local recent_call_count = count_calls_in_last_second(limiter)
  local backoff_ms = advance_backoff(limiter, granted_at_ms, recent_call_count)
  limiter.suspended_until_ms = math.max(limiter.suspended_until_ms, clock.now_ms + math.max(suspension_ms, backoff_ms))

  -- Some providers reject a few calls at any rate. A decrease for each would drive the rate to its minimum.
  local is_per_second_limit = retry_after_ms <= MIN_RETRY_AFTER_MS
  local is_sporadic = is_per_second_limit and recent_call_count >= MIN_SAMPLE_CALLS
    and limiter.error_fraction < MAX_SPORADIC_ERROR_FRACTION
  local predates_last_decrease = granted_at_ms <= limiter.decreased_at_ms
  if is_sporadic or predates_last_decrease then return end

  local call_rate, recovery = estimate_call_rate(limiter, is_per_second_limit, suspension_ms, recent_call_count)
  limiter.learned_call_rate = math.max(MIN_CALLS_PER_SECOND, math.min(limiter.learned_call_rate * 0.99, call_rate))
  limiter.cooldown_until_ms = clock.now_ms + suspension_ms + recovery.cooldown_ms
  limiter.growth_fraction = recovery.growth_fraction
  limiter.decreased_at_ms, limiter.is_probing, limiter.error_fraction = clock.now_ms, false, 0
end

return rate_decrease
