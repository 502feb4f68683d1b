-- Detecting workers of earlier versions, which may still write data that needs migrating.
local clock = require('server.lib.clock')

local outdated_workers = {}

-- Returns whether a live worker runs an earlier version, which sets a Redis TTL on the worker's report.
function outdated_workers.is_any_live()
  for _, worker_id in ipairs(redis.call('ZRANGEBYSCORE', Keys.workers, clock.now_ms, '+inf')) do
    if redis.call('PEXPIRETIME', Keys.worker_report .. worker_id) > 0 then return true end
  end
  return false
end

return outdated_workers
