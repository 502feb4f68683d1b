-- Requeues a batch of the jobs whose leases have expired, at their original positions.
-- Returns { 1 if more may remain, the rescued jobs }. Each job is { id, lease token, abandoned calls }.
--
-- A lease is a worker's expiring right to run a job. An abandoned call was in flight, and counts as billed at
-- its estimated usage. No job is requeued in the grace period after a Redis outage.
local clock = require('server.lib.clock')
local fleet_state = require('queue.lib.fleet_state')
local holds = require('queue.lib.holds')
local job_state = require('jobs.lib.job_state')
local leases = require('queue.lib.leases')
local priority_queues = require('queue.lib.priority_queues')
local work_limit = require('server.lib.work_limit')

local lease_ms = tonumber(ARGV[1])

local PAGE_SIZE = 501  -- More than the work limit allows, so that a full page reaches it.

if clock.now_ms < fleet_state.load(lease_ms).rescue_from_ms then return { 0, {} } end

local rescued_jobs = {}
for _, job_id in ipairs(redis.call('ZRANGEBYSCORE', Keys.running_jobs, '-inf', clock.now_ms, 'LIMIT', 0, PAGE_SIZE)) do
  if work_limit.is_reached() then break end
  work_limit.record_item()
  local job = job_state.load(job_id)
  if job and job.lease_token then
    local lease_token = job.lease_token
    local abandoned_calls = leases.end_lease(job)
    rescued_jobs[#rescued_jobs + 1] = { job_id, lease_token, abandoned_calls }
    holds.requeue_job(job)
  else
    redis.call('ZREM', Keys.running_jobs, job_id)
    if not job then priority_queues.reset_to_arrival(job_id) end
  end
end
if #rescued_jobs > 0 then redis.call('PUBLISH', Keys.job_ready_channel, '') end
return { work_limit.is_reached() and 1 or 0, rescued_jobs }
