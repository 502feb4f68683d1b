-- Loading and saving a job's state hash, and reading its request.
--
-- Scripts work on a `job` table. This file maps its field names to the stored names, which cannot change.
--
-- A lease is a worker's exclusive right to run the job, and each lease is one delivery. A hold excludes the
-- job from the queue. The envelope is the job's kind and request as submitted, in arq's job format.
local clock = require('server.lib.clock')
local commands = require('server.lib.commands')
local encoding = require('server.lib.encoding')
local priority_queues = require('queue.lib.priority_queues')
local work_limit = require('server.lib.work_limit')

local job_state = { FINISHED_STATUSES = { 'done', 'failed', 'cancelled' } }

-- The hash field for each field of a `job` whose stored name differs.
local STORED_NAMES = {
  priority_index = 'queue', due_at_ms = 'score', retention_seconds = 'retention', deadline_ms = 'deadline',
  request_bytes = 'bytes', pass_count = 'passes', admitted_pipeline_version = 'pipeline',
  hold_reason = 'held', lease_token = 'owner', started_at_ms = 'started', delivery_count = 'deliveries',
  last_seq = 'seq', last_write_number = 'write', used_tokens = 'used', reserved_tokens = 'reserved',
  reserved_priced_tokens = 'reserved_priced', reservations_json = 'reservations',
}

-- Returns the job, or nil if it has no state hash. A text field that is not set is false.
function job_state.load(job_id)
  local key = Keys.job_state .. job_id
  -- The lines of the two lists correspond. This is faster than `commands.get_hash_fields`.
  local priority_index, due_at_ms, kind, group, session, model, mode, route, webhook, retry_of,
    retention_seconds, deadline_ms, request_bytes, stored_bytes, pass_count,
    status, hold_reason, lease_token, started_at_ms, delivery_count, last_seq, last_write_number,
    used_tokens, reserved_tokens, reserved_cost, reserved_priced_tokens, reservations_json
  = unpack(redis.call('HMGET', key,
    'queue', 'score', 'kind', 'group', 'session', 'model', 'mode', 'route', 'webhook', 'retry_of',
    'retention', 'deadline', 'bytes', 'stored_bytes', 'passes',
    'status', 'held', 'owner', 'started', 'deliveries', 'seq', 'write',
    'used', 'reserved', 'reserved_cost', 'reserved_priced', 'reservations'))
  if not (priority_index or status) then return nil end
  if not (request_bytes or status) then  -- Stored format 1 has no `bytes`.
    request_bytes = redis.pcall('STRLEN', Keys.envelope .. job_id)
  end
  priority_index = tonumber(priority_index)
  return {
    id = job_id,
    key = key,
    priority_index = priority_index,
    queue_key = priority_queues.KEYS[priority_index],
    due_at_ms = tonumber(due_at_ms),  -- When it first became due. It orders the jobs of a group.
    kind = kind,
    group = group,
    session = session,
    model = model,  -- The model that it calls next, or false for the default.
    mode = mode,  -- 'dry', 'flex' or false.
    route = route,  -- See queue/lib/workers.lua.
    webhook = webhook,
    retry_of = retry_of,
    retention_seconds = tonumber(retention_seconds),
    deadline_ms = tonumber(deadline_ms),
    request_bytes = tonumber(request_bytes) or 0,
    stored_bytes = tonumber(stored_bytes) or 0,  -- The size of its stored events and replies.
    pass_count = tonumber(pass_count) or 1,  -- The estimated number of passes over its text.
    status = status,  -- False until it finishes.
    hold_reason = hold_reason,
    lease_token = lease_token,  -- '<worker id>#<claim number>' while it is leased.
    started_at_ms = tonumber(started_at_ms),
    delivery_count = tonumber(delivery_count) or 0,  -- Since it last made progress.
    last_seq = tonumber(last_seq) or 0,
    last_write_number = tonumber(last_write_number) or 0,
    used_tokens = tonumber(used_tokens) or 0,  -- Under the current lease.
    reserved_tokens = tonumber(reserved_tokens) or 0,
    reserved_cost = tonumber(reserved_cost) or 0,
    reserved_priced_tokens = tonumber(reserved_priced_tokens) or 0,  -- Of the calls with a known price.
    reservations_json = reservations_json,
  }
end

-- Stores each field of `job` that is in `field_names` and is set, with one HSET. The optional list
-- `hash_arguments` has more hash fields and values for that command, and is modified.
function job_state.save_fields(job, field_names, hash_arguments)
  hash_arguments = hash_arguments or {}
  local argument_count = #hash_arguments
  for index = 1, #field_names do
    local name = field_names[index]
    local value = job[name]
    if value then
      if value == 0 then value = '0' end  -- Most counters are 0, and Redis is slow to format a number.
      hash_arguments[argument_count + 1], hash_arguments[argument_count + 2] = STORED_NAMES[name] or name, value
      argument_count = argument_count + 2
    end
  end
  redis.call('HSET', job.key, unpack(hash_arguments))
end

-- Deletes `field_names` from the job's hash. The `job` table does not change.
function job_state.delete_fields(job, field_names)
  local stored_names = {}
  for index, name in ipairs(field_names) do stored_names[index] = STORED_NAMES[name] or name end
  redis.call('HDEL', job.key, unpack(stored_names))
end

function job_state.is_overdue(job) return job.deadline_ms and job.deadline_ms <= clock.now_ms end

-- Returns the envelope as the producer stored it, which may not be valid JSON; or false.
function job_state.read_envelope_json(job_id)
  local envelope_json = commands.get_string(Keys.envelope .. job_id)
  work_limit.record_bytes(envelope_json)
  return envelope_json
end

-- Decodes arq's job format into `kind`, `request` and `enqueued_at_ms`. Only the type of `request` is
-- guaranteed: it is an empty table if the envelope is invalid.
function job_state.decode_envelope(envelope_json)
  local fields = encoding.decode_object(envelope_json)
  return { kind = fields.f, request = encoding.to_table(fields.k), enqueued_at_ms = fields.et }
end

-- Returns the request from the job's `started` event or, if it has none, from its envelope. It is an empty
-- table if neither has a valid request.
function job_state.read_request(job_id)
  local first_entry = redis.call('XRANGE', Keys.event_log .. job_id, '0-1', '0-1')[1]
  local event_json = first_entry and first_entry[2][2]  -- An entry is { id, { 'event', JSON } }.
  work_limit.record_bytes(event_json)
  local request = encoding.decode_object(event_json).request
  if request then return encoding.to_table(request) end
  return job_state.decode_envelope(job_state.read_envelope_json(job_id)).request
end

return job_state
