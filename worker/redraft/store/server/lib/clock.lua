-- The time at which the script started. Scripts use only Redis's clock, never a client's.
local seconds, microseconds = unpack(redis.call('TIME'))
local precise_now_ms = seconds * 1000 + microseconds / 1000

return {
  now_ms = math.floor(precise_now_ms),  -- Unix time.
  precise_now_ms = precise_now_ms,  -- Unix time, with the microseconds as a fraction.
  seconds = seconds,
  microseconds = microseconds,
  DAY_MS = 86400000,
}
