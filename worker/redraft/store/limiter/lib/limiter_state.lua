-- Loading and saving the state of each model's rate limiter, which is one MessagePack value.
--
-- Workers of different versions share that value, so its stored names cannot change. This file maps them
-- to the names that scripts use.
local clock = require('server.lib.clock')
local expiry = require('server.lib.expiry')

local limiter_state = {
  IDLE_TTL_MS = 600000,
  -- `recent_call_counts` covers one second: ten whole buckets, and part of an eleventh.
  RECENT_BUCKET_MS = 100,
  RECENT_BUCKET_COUNT = 11,
}

-- A margin added to a limiter's expiry time, so that most saves need not update it.
local EXPIRY_SLACK_MS = 1000

local loaded_limiters, stored_expiry_times = {}, {}  -- By model.

-- Converts a stored permit request to the field names that permits.lua describes.
local function decode_request(stored_fields)
  return {
    priority_index = stored_fields.rank, group = stored_fields.group, due_at_ms = stored_fields.score,
    tokens = stored_fields.tokens, waiting_call_count = stored_fields.calls,
    has_next_call = stored_fields.has_next, virtual_start_time = stored_fields.floor,
    virtual_finish_time = stored_fields.share, order_key = stored_fields.place, expires_at_ms = stored_fields.expires,
  }
end

local function encode_request(request)
  return {
    rank = request.priority_index, group = request.group, score = request.due_at_ms, tokens = request.tokens,
    calls = request.waiting_call_count, has_next = request.has_next_call, floor = request.virtual_start_time,
    share = request.virtual_finish_time, place = request.order_key, expires = request.expires_at_ms,
  }
end

-- Converts `stored_fields`, which is empty for a new limiter, to a `limiter` table. Rates are per second.
-- Expired pending requests are omitted.
local function decode_limiter(model, stored_fields)
  local pending_requests = {}
  for worker_key, stored_request in pairs(stored_fields.bids or {}) do
    if stored_request.expires >= clock.now_ms then pending_requests[worker_key] = decode_request(stored_request) end
  end
  return {
    model = model,
    stored_fields = stored_fields,  -- Retained, so that saving preserves the fields of a later version.

    -- The configured limits, or 0.
    rpm = stored_fields.rpm or 0,
    tpm = stored_fields.tpm or 0,
    -- The limits in the provider's response headers. The two rates are valid until `reported_until_ms`.
    reported_call_rate = stored_fields.told_calls,
    reported_token_rate = stored_fields.told_tokens,
    reported_until_ms = stored_fields.told_until or 0,
    reported_token_limit = stored_fields.token_limit,
    -- The theoretical arrival times of the two buckets (see rate_limiter.lua).
    next_call_at_ms = stored_fields.next_call or 0,
    next_token_at_ms = stored_fields.next_token or 0,

    -- The adaptive call rate.
    learned_call_rate = stored_fields.rate or Constants.INITIAL_CALLS_PER_SECOND,
    growth_fraction = stored_fields.growth or 1,
    is_probing = stored_fields.testing,  -- Whether it has grown since its last decrease.
    increased_at_ms = stored_fields.grown_at or clock.now_ms,
    decreased_at_ms = stored_fields.cut_at or 0,
    cooldown_until_ms = stored_fields.calm_until or 0,
    -- The calls served since `window_start_ms`, and the calls of the last second by time bucket.
    window_start_ms = stored_fields.since or clock.now_ms,
    window_call_count = stored_fields.accepted or 0,
    recent_call_counts = stored_fields.recent or {},
    -- 429 responses: their number just after a decrease, and their fraction of about the last 100 calls.
    error_count = stored_fields.refusals or 0,
    error_fraction = stored_fields.refused_share or 0,
    -- No call is granted before `suspended_until_ms`.
    suspended_until_ms = stored_fields.held_until or 0,
    backoff_round_count = stored_fields.rounds,
    backoff_round_at_ms = stored_fields.round_at,
    -- The latest response, and when its call was granted.
    last_response_at_ms = stored_fields.answered_at or 0,
    last_response_granted_at_ms = stored_fields.answered_ticket or 0,

    -- See permits.lua.
    virtual_times = stored_fields.clocks or { 0, 0, 0 },  -- By priority index.
    pending_requests = pending_requests,  -- By worker.
    -- The latest large request that was granted while others waited.
    last_contended_request = stored_fields.last_waited and decode_request(stored_fields.last_waited),

    -- The last UTC days with any call, and with an unpriced call (see reports/lib/daily_costs.lua).
    last_cost_day = stored_fields.counted_on,
    last_unpriced_day = stored_fields.unpriced_on,
  }
end

-- The inverse of `decode_limiter`. It updates and returns `limiter.stored_fields`.
local function encode_limiter(limiter)
  local stored_fields = limiter.stored_fields
  stored_fields.rpm, stored_fields.tpm = limiter.rpm, limiter.tpm
  stored_fields.told_calls, stored_fields.told_tokens = limiter.reported_call_rate, limiter.reported_token_rate
  stored_fields.told_until, stored_fields.token_limit = limiter.reported_until_ms, limiter.reported_token_limit
  stored_fields.next_call, stored_fields.next_token = limiter.next_call_at_ms, limiter.next_token_at_ms
  stored_fields.rate, stored_fields.growth = limiter.learned_call_rate, limiter.growth_fraction
  stored_fields.testing = limiter.is_probing
  stored_fields.grown_at, stored_fields.cut_at = limiter.increased_at_ms, limiter.decreased_at_ms
  stored_fields.calm_until = limiter.cooldown_until_ms
  stored_fields.since, stored_fields.accepted = limiter.window_start_ms, limiter.window_call_count
  stored_fields.recent = limiter.recent_call_counts
  stored_fields.refusals, stored_fields.refused_share = limiter.error_count, limiter.error_fraction
  stored_fields.held_until = limiter.suspended_until_ms
  stored_fields.rounds, stored_fields.round_at = limiter.backoff_round_count, limiter.backoff_round_at_ms
  stored_fields.answered_at = limiter.last_response_at_ms
  stored_fields.answered_ticket = limiter.last_response_granted_at_ms
  stored_fields.clocks, stored_fields.bids = limiter.virtual_times, {}
  for worker_key, request in pairs(limiter.pending_requests) do
    stored_fields.bids[worker_key] = encode_request(request)
  end
  stored_fields.last_waited = limiter.last_contended_request and encode_request(limiter.last_contended_request)
  stored_fields.counted_on, stored_fields.unpriced_on = limiter.last_cost_day, limiter.last_unpriced_day
  return stored_fields
end

-- Returns the limiter of `model`. Later calls in the same script return the same table. A missing or expired
-- limiter has the initial state. Changes are stored only by `save_all`.
function limiter_state.load(model)
  if not loaded_limiters[model] then
    stored_expiry_times[model] = expiry.delete_if_expired(Keys.limiter .. model)
    local packed_state = redis.call('GET', Keys.limiter .. model)
    loaded_limiters[model] = decode_limiter(model, packed_state and cmsgpack.unpack(packed_state) or {})
  end
  return loaded_limiters[model]
end

-- Saves every limiter that this script has loaded. Each expires IDLE_TTL_MS after now, or after the end of
-- its suspension.
function limiter_state.save_all()
  for model, limiter in pairs(loaded_limiters) do
    redis.call('SET', Keys.limiter .. model, cmsgpack.pack(encode_limiter(limiter)))
    local expires_at_ms = math.max(clock.now_ms, limiter.suspended_until_ms) + limiter_state.IDLE_TTL_MS
    if (stored_expiry_times[model] or 0) < expires_at_ms then
      expiry.set_key_expiry(Keys.limiter .. model, expires_at_ms + EXPIRY_SLACK_MS)
    end
  end
end

return limiter_state
