-- Admission: creating the state hash of a submitted job, whichever client submitted it.
--
-- The request is not validated yet, which a worker does later. An invalid field counts as missing here.
--
-- An envelope is a job's kind and request, in arq's job format. A turn is an agent job of a session. A
-- confirmation is a turn that approves or declines an earlier turn's pending action. A pipeline is a named
-- set of default request fields, and its admission fields are those that affect scheduling.
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')
local expiry = require('server.lib.expiry')
local holds = require('queue.lib.holds')
local job_state = require('jobs.lib.job_state')
local members = require('groups.lib.members')
local priority_queues = require('queue.lib.priority_queues')
local work_limit = require('server.lib.work_limit')

local admission = {
  -- The fields that `apply_scheduling_fields` sets.
  SCHEDULING_FIELDS = {
    'group', 'model', 'mode', 'retention_seconds', 'pass_count', 'deadline_ms', 'webhook',
    'admitted_pipeline_version',
  },
}

local ADMITTED_FIELDS = {
  'priority_index', 'due_at_ms', 'kind', 'session', 'request_bytes', 'inherited_options',
  unpack(admission.SCHEDULING_FIELDS),
}
local INHERIT_PRIORITY_INDEX = 0
local MAX_NAME_BYTES = 800
local AWAITING_PIPELINE_TTL_MS = 30 * clock.DAY_MS

-- Returns `value` if it is a valid name, and otherwise false.
local function parse_name(value)
  return type(value) == 'string' and #value > 0 and #value <= MAX_NAME_BYTES and value
end

-- Returns `value` if it is a valid duration, and otherwise false.
local function parse_seconds(value, min_seconds)
  return type(value) == 'number' and value >= min_seconds and value <= Constants.MAX_RETENTION_SECONDS and value
end

local function get_guide(request) return type(request.guide) == 'string' and request.guide end

-- Copies to the retry `job` the replies that the job `old_job_id` paid for, and records its ancestry.
-- journal/state.py describes the copied fields.
local function copy_retried_state(old_job_id, job, request)
  -- An agent's actions must not run again, so its replies are copied even if the guide has changed.
  local is_same_guide = get_guide(job_state.read_request(old_job_id)) == get_guide(request)
  local should_copy_replies = is_same_guide or job.kind == 'agent'
  local names_and_values = redis.call('HGETALL', Keys.job_state .. old_job_id)
  for index = 1, #names_and_values, 2 do
    local name, value = names_and_values[index], names_and_values[index + 1]
    local is_copied_reply = should_copy_replies and string.sub(name, 1, 5) == 'kept:'
    if is_copied_reply or name == 'root' or name == 'first_job_id' or name == 'opened' then
      redis.call('HSET', job.key, name == 'opened' and 'opened_before' or name, value)
      job.stored_bytes = job.stored_bytes + #value
      work_limit.record_bytes(value)
    end
  end
  job.retry_of = old_job_id
  job_state.save_fields(job, { 'retry_of', 'stored_bytes' })
  redis.call('HSETNX', job.key, 'first_job_id', old_job_id)
end

-- Estimates the number of passes over the job's text. Refining counts as one review and one revision.
local function estimate_pass_count(request)
  local step_count = #encoding.to_table(request.steps)
  if step_count == 0 or type(request.refine) == 'table' then return step_count + 2 end
  return step_count
end

-- Returns the first valid name among the first step's model, `review_model` and `model`; or false.
local function get_first_model(request)
  local first_step = encoding.to_table(encoding.to_table(request.steps)[1])
  return parse_name(first_step.model) or parse_name(request.review_model) or parse_name(request.model)
end

-- Returns 'dry', 'flex' or false. Each mode is queued separately: a dry run waits for no model, and flex jobs
-- may use only some of a worker's slots.
local function get_mode(request)
  if request.dry_run == true then return 'dry' end
  return request.tier == 'flex' and 'flex'
end

-- Sets each field of `request` that is missing or null to its value in `defaults`.
function admission.apply_defaults(request, defaults)
  for name, value in pairs(encoding.to_table(defaults)) do
    if request[name] == nil or request[name] == cjson.null then request[name] = value end
  end
end

-- Sets the job's SCHEDULING_FIELDS without saving them, and indexes the job by its deadline and group.
-- `pipeline_fields_json` has the admission fields of its pipeline (see protocol/pipelines.py), or is false.
function admission.apply_scheduling_fields(job, request, pipeline_fields_json, submitted_at_ms)
  job.admitted_pipeline_version = false
  if pipeline_fields_json then
    local pipeline_fields = encoding.decode_object(pipeline_fields_json)
    admission.apply_defaults(request, pipeline_fields)
    job.admitted_pipeline_version = pipeline_fields.version
  end
  job.group, job.model, job.mode = parse_name(request.group), get_first_model(request), get_mode(request)
  job.retention_seconds, job.pass_count = parse_seconds(request.retention, 1), estimate_pass_count(request)
  job.webhook = job.mode ~= 'dry' and parse_name(request.webhook)
  local deadline_seconds = parse_seconds(request.deadline, 0.001)
  job.deadline_ms = deadline_seconds and math.floor(submitted_at_ms + deadline_seconds * 1000)
  if job.deadline_ms then redis.call('ZADD', Keys.deadlines, job.deadline_ms, job.id) end
  if job.group then members.add_job(job) end
end

-- Returns the producer's timestamp if it is within the last year in milliseconds, and otherwise now.
function admission.get_submission_time(envelope)
  local enqueued_at_ms = envelope.enqueued_at_ms
  if type(enqueued_at_ms) == 'number' and enqueued_at_ms > clock.now_ms - 365 * clock.DAY_MS then
    return math.min(enqueued_at_ms, clock.now_ms)
  end
  return clock.now_ms
end

-- Returns whether `job_id` has a result or is in a priority queue. The id of a finished job whose result was
-- evicted can be reused, whichever of its other keys remain.
function admission.is_id_in_use(job_id)
  local result_key = Keys.result .. job_id
  if redis.call('EXISTS', Keys.envelope .. job_id, result_key, Keys.job_state .. job_id) == 0 then return false end
  return redis.call('EXISTS', result_key) == 1 or priority_queues.find_job(job_id) ~= nil
end

-- Adds the agent job `job` to its session. A confirmation also inherits the options of an earlier turn. If
-- `is_new`, `job.due_at_ms` is moved after the due times of the session's unfinished turns. The inherited
-- options are set in `job.inherited_options`, and fill the missing fields of `request`.
local function admit_turn(job, request, is_new)
  local turns = require('sessions.lib.turns')
  if is_new then job.due_at_ms = turns.get_next_due_time(job.session, job.due_at_ms) end
  turns.add_turn(job)
  if type(request.confirm) ~= 'boolean' then return end
  job.inherited_options = require('sessions.lib.confirmations').find_inherited_options(job, request)
  if job.inherited_options then
    admission.apply_defaults(request, encoding.decode_object(job.inherited_options).options)
  end
end

-- Returns the admission fields of the request's pipeline as JSON, or false. If the pipeline is not
-- published yet, the job is recorded so that pipelines/sync_pipelines.lua can admit it again.
local function resolve_pipeline(job_id, request)
  local pipeline_name = parse_name(request.pipeline)
  if not pipeline_name then return false end
  local pipeline_fields_json = redis.call('HGET', Keys.pipelines, pipeline_name)
  if not pipeline_fields_json then
    local expires_at_ms = clock.now_ms + AWAITING_PIPELINE_TTL_MS
    expiry.add_expiring_member(Keys.awaiting_pipeline .. pipeline_name, job_id, expires_at_ms)
  end
  return pipeline_fields_json
end

-- Creates the job's state hash, and returns the job. `is_new` means that this script is submitting it, so it
-- is also enqueued. Otherwise an external producer has already added its id to a priority queue. The job is
-- also indexed by its deadline, group and session, and a retry receives the stored replies of the job that it
-- retries. `priority_index` is from 1 (the highest) to 3, or INHERIT_PRIORITY_INDEX for a confirmation that
-- takes the priority of an earlier turn.
function admission.admit_job(job_id, priority_index, due_at_ms, envelope_json, is_new)
  local envelope = job_state.decode_envelope(envelope_json)
  local request = envelope.request
  if priority_index == INHERIT_PRIORITY_INDEX then
    priority_index = require('sessions.lib.confirmations').get_inherited_priority_index(request.session)
  end
  local job = {
    id = job_id, key = Keys.job_state .. job_id,
    priority_index = priority_index, queue_key = priority_queues.KEYS[priority_index], due_at_ms = due_at_ms,
    kind = parse_name(envelope.kind), session = envelope.kind == 'agent' and parse_name(request.session),
    request_bytes = #(envelope_json or ''), stored_bytes = 0, delivery_count = 0, last_seq = 0,
    last_write_number = 0, used_tokens = 0, reserved_tokens = 0, reserved_cost = 0, reserved_priced_tokens = 0,
  }
  -- After an eviction, either key of an earlier job with this id may remain.
  redis.call('DEL', job.key, Keys.event_log .. job_id)
  if job.session then admit_turn(job, request, is_new) end
  local submitted_at_ms = is_new and clock.now_ms or admission.get_submission_time(envelope)
  admission.apply_scheduling_fields(job, request, resolve_pipeline(job_id, request), submitted_at_ms)
  job_state.save_fields(job, ADMITTED_FIELDS)
  redis.call('HINCRBY', Keys.fleet, 'admitted', 1)
  if parse_name(request.retry_of) then copy_retried_state(request.retry_of, job, request) end
  if is_new then holds.requeue_job(job) end
  return job
end

-- Returns the job for an entry of a priority queue, and admits it if necessary. If the entry only repeats the
-- id of a finished job, or of a job with another priority, it is removed and the result is nil.
function admission.resolve_queue_entry(job_id, priority_index, score)
  local job = job_state.load(job_id)
  local is_unfinished = job and not job.status
  if is_unfinished and job.priority_index == priority_index then return job end

  local envelope_key = Keys.envelope .. job_id
  if not is_unfinished and redis.call('EXISTS', Keys.result .. job_id) == 0 then
    redis.call('PERSIST', envelope_key)
    return admission.admit_job(job_id, priority_index, math.max(0, score), job_state.read_envelope_json(job_id))
  end
  redis.call('ZREM', priority_queues.KEYS[priority_index], job_id)
  -- A finished job's envelope has a TTL, so an envelope without a TTL belongs to the repeated submission.
  if not (is_unfinished and job.queue_key) and redis.call('PTTL', envelope_key) == -1 then
    redis.call('DEL', envelope_key)
  end
  return nil
end

-- Returns the job, or nil if it does not exist. An external job that is still unadmitted is admitted.
function admission.load_or_admit_job(job_id)
  local job = job_state.load(job_id)
  if job then return job end
  local priority_index, score = priority_queues.find_job(job_id)
  return priority_index and admission.resolve_queue_entry(job_id, priority_index, score)
end

return admission
