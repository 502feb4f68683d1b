-- ARGV: job ids. Returns for each 'finished', 'unfinished', 'overdue' or 'missing'.
local job_state = require('jobs.lib.job_state')
local priority_queues = require('queue.lib.priority_queues')
local work_limit = require('server.lib.work_limit')

local job_ids = ARGV

-- Returns the job's phase. 'overdue' is unfinished and past its deadline. A finished job whose result was
-- evicted is 'missing'. A job that was submitted with plain Redis commands is admitted, which creates its
-- state hash, unless the work limit is reached.
local function read_phase(job_id)
  if redis.call('EXISTS', Keys.result .. job_id) == 1 then return 'finished' end
  local job = job_state.load(job_id)
  if job then
    if not priority_queues.find_job(job_id) then return 'missing' end
  else
    if not priority_queues.find_unadmitted_job(job_id) then return 'missing' end
    -- The deadline of an external job is unknown until it is admitted, and no worker may be running.
    if not work_limit.is_reached() then job = require('jobs.lib.admission').load_or_admit_job(job_id) end
  end
  return job and job_state.is_overdue(job) and 'overdue' or 'unfinished'
end

local phases = {}
for index, job_id in ipairs(job_ids) do phases[index] = read_phase(job_id) end
return phases
