-- Cancels or fails waiting and running jobs, without acquiring their leases.
--
-- A result repeats the request's metadata, which cjson cannot copy unchanged. So a job that may have
-- metadata is returned to the caller, which extracts it and passes it to the next run.
--
-- ARGV: `status`, `error_code` and `error_json`; then for each job its id, and its metadata as JSON or ''.
-- Returns { number of jobs terminated, number of jobs processed, jobs that need metadata }. Each of the
-- last is { id, envelope, inherited options }.
local admission = require('jobs.lib.admission')
local arguments = require('server.lib.arguments')
local commands = require('server.lib.commands')
local completion = require('jobs.lib.completion')
local job_state = require('jobs.lib.job_state')
local reservations = require('journal.lib.reservations')
local work_limit = require('server.lib.work_limit')

local status, error_code, error_json = unpack(ARGV, 1, 3)

local is_deadline_error = error_code == 'deadline'
local terminated_count, processed_count, jobs_needing_metadata = 0, 0, {}

-- Finishes the unfinished `job` with the script's `status` and error. If it is running, its worker is
-- notified, and its calls in flight count as billed. If `metadata_json` is '' and the job may have metadata,
-- the job is only added to `jobs_needing_metadata`.
local function terminate_job(job, metadata_json)
  if metadata_json == '' then
    local envelope_json = job_state.read_envelope_json(job.id)
    local inherited_options = job.session and redis.call('HGET', job.key, 'inherited_options')
    if envelope_json and (inherited_options or string.find(envelope_json, 'metadata', 1, true)) then
      jobs_needing_metadata[#jobs_needing_metadata + 1] = { job.id, envelope_json, inherited_options }
      return
    end
    metadata_json = '{}'
  end
  if job.lease_token then redis.call('PUBLISH', Keys.cancel_channel, job.id) end
  reservations.abandon_all(job)
  local usage_json = job.started_at_ms and redis.call('HGET', job.key, 'usage') or Constants.EMPTY_USAGE_JSON
  local result_json = '{"status":"' .. status .. '","stop_reason":null,"text":null,"error":' .. error_json
    .. ',"usage":' .. usage_json .. ',"metadata":' .. metadata_json .. '}'
  completion.finish_job(job, status, result_json, error_code)
  -- The number of overdue jobs goes into a metric, which excludes dry runs.
  if not (is_deadline_error and job.mode == 'dry') then terminated_count = terminated_count + 1 end
end

commands.bypass_memory_limit()
for _, job_id, metadata_json in arguments.iter_records(4, 2) do
  if work_limit.is_reached() then break end
  work_limit.record_item()
  processed_count = processed_count + 1
  local job = admission.load_or_admit_job(job_id)
  local is_unfinished = job and not job.status
  if is_deadline_error and not (is_unfinished and job.deadline_ms) then
    redis.call('ZREM', Keys.deadlines, job_id)  -- The entry is stale.
  elseif is_unfinished and (not is_deadline_error or job_state.is_overdue(job)) then
    terminate_job(job, metadata_json)
  end
end
completion.flush()
return { terminated_count, processed_count, jobs_needing_metadata }
