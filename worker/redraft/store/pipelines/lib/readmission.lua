-- Admitting a job again, because its pipeline's version or its inherited options have changed.
--
-- Admission derives a job's scheduling fields, such as its group, model and deadline, from its request. The
-- request's defaults are the options that it inherits from an earlier turn of its session, and then the
-- admission fields of its pipeline.
local admission = require('jobs.lib.admission')
local completion = require('jobs.lib.completion')
local encoding = require('server.lib.encoding')
local holds = require('queue.lib.holds')
local job_state = require('jobs.lib.job_state')

local readmission = {}

-- Recomputes the job's scheduling fields, and requeues it. The job must have no lease and be in no group
-- queue. `pipeline_fields_json` has the admission fields of its pipeline, or is false. If the job leaves a
-- group that then has no unfinished job, that group's webhooks are notified.
function readmission.readmit_job(job, pipeline_fields_json)
  local previous_group = job.group
  local envelope = job_state.decode_envelope(job_state.read_envelope_json(job.id))
  redis.call('ZREM', Keys.deadlines, job.id)
  job_state.delete_fields(job, admission.SCHEDULING_FIELDS)

  local inherited_options = encoding.decode_object(redis.call('HGET', job.key, 'inherited_options'))
  admission.apply_defaults(envelope.request, inherited_options.options)
  local submitted_at_ms = admission.get_submission_time(envelope)
  admission.apply_scheduling_fields(job, envelope.request, pipeline_fields_json, submitted_at_ms)
  job_state.save_fields(job, admission.SCHEDULING_FIELDS)

  if previous_group and previous_group ~= job.group then
    redis.call('ZREM', Keys.group_members .. 'unfinished:' .. previous_group, job.id)
    completion.finish_group_if_idle(previous_group)
  end
  holds.requeue_job(job)
  redis.call('PUBLISH', Keys.job_ready_channel, '')
end

return readmission
