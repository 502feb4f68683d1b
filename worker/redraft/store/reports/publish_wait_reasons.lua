-- Publishes a `waiting` event for each queued job that has a subscriber and that waits for an outage or a
-- rate limit. Returns the number of events.
local clock = require('server.lib.clock')
local events = require('jobs.lib.events')
local limiter_state = require('limiter.lib.limiter_state')
local waits = require('reports.lib.waits')
local workers = require('queue.lib.workers')

local MAX_JOBS = 2000

-- Returns whether a live worker has paused a model, or has a model whose rate limiter is suspended.
local function is_any_model_unavailable()
  for _, worker in pairs(workers.load_live_workers()) do
    if next(worker.report.paused) then return true end
    for _, model in ipairs(worker.report.models) do
      if limiter_state.load(model).suspended_until_ms > clock.now_ms then return true end
    end
  end
  return false
end

if not is_any_model_unavailable() then return 0 end

local event_count = 0
for index, channel in ipairs(redis.call('PUBSUB', 'CHANNELS', Keys.events_channel .. '*')) do
  if index > MAX_JOBS then break end
  local job = waits.load_job_or_queue_entry(string.sub(channel, #Keys.events_channel + 1))
  local wait = job and not (job.status or job.lease_token) and waits.explain_wait(job)
  if wait and (wait.reason == 'outage' or wait.reason == 'limit') then
    events.publish_waiting(job.id, wait.detail, wait.until_ms)
    event_count = event_count + 1
  end
end
return event_count
