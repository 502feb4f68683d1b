-- Leases. A lease is one worker's exclusive, expiring right to run a job. Only its holder may write to the
-- job. To rescue a job is to end its expired lease and requeue it.
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')
local job_state = require('jobs.lib.job_state')

local leases = {}

-- Returns whether `lease_token` is the current lease on `job`, which may be nil. A lease that has expired
-- stays valid until the job is rescued, as in a Redis outage.
function leases.is_lease_holder(job, lease_token)
  if not job or job.lease_token ~= lease_token then return false end
  local current_token = redis.call('GET', Keys.lease .. job.id)
  return not current_token or current_token == lease_token
end

-- Creates or extends the lease, to expire in `lease_ms`. It does not check the current holder.
function leases.refresh_lease(job_id, lease_token, lease_ms)
  redis.call('SET', Keys.lease .. job_id, lease_token, 'PX', encoding.format_integer(lease_ms))
  redis.call('ZADD', Keys.running_jobs, encoding.format_integer(clock.now_ms + lease_ms), job_id)
end

-- Ends the lease on `job`, without requeuing it. Its calls in flight count as billed, and its group's
-- position in the fair queue is corrected for the tokens that it used. Returns { model, estimated usage } for
-- each of those calls. With `will_delete_hash`, the caller then deletes the job's state hash, so the lease's
-- fields are not deleted separately.
function leases.end_lease(job, will_delete_hash)
  redis.call('DEL', Keys.lease .. job.id, Keys.arq_retry_count .. job.id)
  redis.call('ZREM', Keys.running_jobs, job.id)
  if not will_delete_hash then
    job_state.delete_fields(job, {
      'lease_token', 'used_tokens', 'reserved_tokens', 'reserved_cost', 'reserved_priced_tokens',
      'reservations_json', 'answers', 'waits_for',
    })
  end
  local abandoned_calls = require('journal.lib.reservations').abandon_all(job)
  require('queue.lib.fair_queue').reconcile_usage(job)
  job.lease_token, job.used_tokens = false, 0
  return abandoned_calls
end

return leases
