-- A worker's heartbeat: stores its report, refreshes its leases, and elects the fleet's leader.
-- ARGV: `worker_id`, `lease_ms` and `report_json`; then for each lease the job id, the lease token, and the
-- job's elapsed seconds or '' if it has not started.
-- Returns the fields of a `HeartbeatResponse` (see claims.py).
local arguments = require('server.lib.arguments')
local clock = require('server.lib.clock')
local expiry = require('server.lib.expiry')
local fleet_state = require('queue.lib.fleet_state')
local job_state = require('jobs.lib.job_state')
local leases = require('queue.lib.leases')

local worker_id, lease_ms, report_json = ARGV[1], tonumber(ARGV[2]), ARGV[3]

-- As the first write, this bypasses the memory limit.
redis.call('ZREMRANGEBYSCORE', Keys.workers, '-inf', clock.now_ms)
local is_new_worker = redis.call('ZADD', Keys.workers, clock.now_ms + lease_ms / 2, worker_id)
redis.call('SET', Keys.worker_report .. worker_id, report_json)
expiry.set_key_expiry(Keys.worker_report .. worker_id, clock.now_ms + math.ceil(lease_ms / 2))

local lost_lease_indexes = {}
for lease_index, job_id, lease_token, elapsed_seconds in arguments.iter_records(4, 3) do
  local job = job_state.load(job_id)
  if leases.is_lease_holder(job, lease_token) then
    leases.refresh_lease(job_id, lease_token, lease_ms)
    if elapsed_seconds ~= '' then redis.call('HSET', job.key, 'elapsed', elapsed_seconds) end
  else
    lost_lease_indexes[#lost_lease_indexes + 1] = lease_index
  end
end

local is_leader = fleet_state.record_heartbeat(worker_id, lease_ms)
return { is_leader and 1 or 0, redis.call('ZCARD', Keys.workers), lost_lease_indexes, is_new_worker }
