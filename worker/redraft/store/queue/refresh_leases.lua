-- Refreshes a worker's valid leases, without a heartbeat.
-- ARGV: `lease_ms`; then for each lease the job id and the lease token.
local arguments = require('server.lib.arguments')
local job_state = require('jobs.lib.job_state')
local leases = require('queue.lib.leases')

local lease_ms = tonumber(ARGV[1])

for _, job_id, lease_token in arguments.iter_records(2, 2) do
  if leases.is_lease_holder(job_state.load(job_id), lease_token) then
    leases.refresh_lease(job_id, lease_token, lease_ms)
  end
end
