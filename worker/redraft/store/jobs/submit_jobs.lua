-- Stores and enqueues jobs. A job whose id is in use changes nothing.
-- ARGV: for each job, its envelope and then '<priority index> <delay in seconds> <job id>'. The priority
-- index is 0 for a confirmation that inherits its priority.
-- Returns the zero-based indexes of the jobs whose ids were in use.
local admission = require('jobs.lib.admission')
local arguments = require('server.lib.arguments')
local clock = require('server.lib.clock')

local duplicate_indexes = {}
for job_index, envelope_json, header in arguments.iter_records(1, 2) do
  local priority_index, delay_seconds, job_id = string.match(header, '^(%d) (%S+) (.*)$')
  if admission.is_id_in_use(job_id) then
    duplicate_indexes[#duplicate_indexes + 1] = job_index
  else
    redis.call('SET', Keys.envelope .. job_id, envelope_json)
    -- The due times are a microsecond apart, because jobs with equal scores would run in id order.
    local due_at_ms = clock.precise_now_ms + job_index / 1000 + delay_seconds * 1000
    admission.admit_job(job_id, tonumber(priority_index), due_at_ms, envelope_json, true)
  end
end
redis.call('PUBLISH', Keys.job_ready_channel, '')
return duplicate_indexes
