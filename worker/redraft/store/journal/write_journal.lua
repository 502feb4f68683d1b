-- Applies a batch of a running job's writes atomically, after one check of its lease. `Journal`, in
-- journal.py, has a method for each of the `operations` below.
--
-- ARGV: `job_id`, `lease_token`, `write_number` and `operations_json`, which is
-- [[operation name, arguments...], ...]. The remaining arguments are the operations' payloads, in order: large
-- or arbitrary strings, which are passed outside the JSON so that they need no escaping.
-- Returns the replies of the operations that have one, or nil if the lease is lost.
--
-- A lease is a worker's exclusive right to run the job, and each lease is one delivery. `write_number` counts
-- the batches of one lease from 1. Admission derives a job's scheduling fields from its request. A
-- reservation counts a model call in flight against the token cap and cost cap of the job's group.
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')
local job_state = require('jobs.lib.job_state')
local leases = require('queue.lib.leases')
local limiter_operations = require('journal.lib.limiter_operations')
local limiter_state = require('limiter.lib.limiter_state')
local reservations = require('journal.lib.reservations')

local job_id, lease_token, write_number, operations_json = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
local next_payload_index = 5

local MAX_BUFFERED_ARGUMENTS = 1000
local COUNTER_FIELDS = {
  'last_seq', 'delivery_count', 'stored_bytes', 'used_tokens', 'reserved_tokens', 'reserved_cost',
  'reserved_priced_tokens',
}

local job = job_state.load(job_id)
if not leases.is_lease_holder(job, lease_token) then return nil end
if write_number == job.last_write_number then  -- The batch was resent after a dropped connection.
  return cjson.decode(redis.call('HGET', job.key, 'answers'))
end
if write_number ~= job.last_write_number + 1 then return nil end  -- A failover lost an earlier batch.

local replies = {}
local buffered_fields = {}  -- Alternating names and values, for one HSET on the job's hash.

local function read_next_payload()
  next_payload_index = next_payload_index + 1
  return ARGV[next_payload_index - 1]
end

-- Like `read_next_payload`, for a payload that a worker must load when it resumes the job. Its size is added
-- to `job.stored_bytes`.
local function read_next_stored_payload()
  local payload = read_next_payload()
  job.stored_bytes = job.stored_bytes + #payload
  return payload
end

local function add_reply(reply) replies[#replies + 1] = reply end

local function buffer_field(name, value)
  buffered_fields[#buffered_fields + 1] = name
  buffered_fields[#buffered_fields + 1] = value
end

local function flush_fields()
  if #buffered_fields > 0 then redis.call('HSET', job.key, unpack(buffered_fields)) end
  buffered_fields = {}
end

-- Writes the buffered fields, the job's COUNTER_FIELDS and any loaded reservations to the job's hash.
local function flush_fields_and_counters()
  if job.reservations then buffer_field('reservations', cjson.encode(job.reservations)) end
  job_state.save_fields(job, COUNTER_FIELDS, buffered_fields)
  buffered_fields = {}
end

-- Ends the lease voluntarily, so this delivery does not count against the job. The buffered fields are
-- written first. The caller must requeue the job.
local function release_lease()
  job.delivery_count = math.max(0, job.delivery_count - 1)
  flush_fields_and_counters()
  leases.end_lease(job)
end

local operations = {}

-- Events

function operations.append_event() require('jobs.lib.events').append(job, read_next_stored_payload()) end

function operations.publish_event() require('jobs.lib.events').publish(job.id, read_next_payload()) end

-- The job's hash

-- Sets the field `name` of the job's hash to `value` or, without `value`, to the next payload.
function operations.set_field(name, value) buffer_field(name, value or read_next_payload()) end

-- Stores the outcome of a call or an action. An outcome is progress, so the delivery count is reset.
function operations.save_outcome(name)
  buffer_field(name, read_next_stored_payload())
  job.delivery_count = 0
end

function operations.delete_field(name)
  flush_fields()
  redis.call('HDEL', job.key, name)
end

-- The job's session

function operations.append_history_message() redis.call('RPUSH', Keys.history .. job.session, read_next_payload()) end

-- Keeps only the first `message_count` messages of the session's history.
function operations.truncate_history(message_count)
  if message_count == 0 then
    redis.call('DEL', Keys.history .. job.session)
  else
    redis.call('LTRIM', Keys.history .. job.session, 0, message_count - 1)
  end
end

function operations.set_session_field(name)
  redis.call('HSET', Keys.session .. job.session, name, read_next_payload())
end

-- The reply cache

function operations.cache_reply(cache_key, ttl_ms)
  redis.call('SET', Keys.cache .. cache_key, read_next_payload(), 'PX', ttl_ms)
end

-- Indexes `cache_key` for `ttl_ms`, so that deleting the job or its group deletes the cache entry.
function operations.register_cache_entry(cache_key, ttl_ms)
  local expiry, expires_at_ms = require('server.lib.expiry'), clock.now_ms + ttl_ms
  redis.call('SADD', Keys.job_cache_keys .. job.id, cache_key)
  expiry.extend_key_expiry(Keys.job_cache_keys .. job.id, expires_at_ms)
  if job.group then expiry.add_expiring_member(Keys.orphaned_jobs .. job.group, job.id, expires_at_ms) end
end

-- The rate limiter

-- Replies with the rate limiter's decision on starting the call `call_id`. The next payload is the call's
-- reservation, which is stored if the permit is granted.
function operations.request_permit(call_id, rate_limit, permit_request)
  add_reply(limiter_operations.request_permit(job, call_id, rate_limit, permit_request, read_next_payload()))
end

function operations.replace_reservation(call_id) reservations.replace(job, call_id, read_next_payload()) end

-- Removes the reservation of a call that was not sent, and charges its group nothing.
function operations.cancel_reservation(call_id) reservations.remove(job, call_id, 0, 0, true) end

function operations.reconcile_usage(model, granted_at_ms, reconciliation)
  limiter_operations.reconcile_usage(job, model, granted_at_ms, reconciliation)
end

function operations.report_rate_limit_error(model, granted_at_ms, retry_after_ms, should_reduce_rate)
  limiter_operations.report_rate_limit_error(model, granted_at_ms, retry_after_ms, should_reduce_rate)
end

-- Replies with the age of the model's last response, if that came after `granted_at_ms` and was for a call
-- granted at most `reorder_window_ms` later. Otherwise replies false.
function operations.read_ms_since_earlier_response(model, granted_at_ms, reorder_window_ms)
  add_reply(limiter_operations.get_earlier_call_response_age_ms(model, granted_at_ms, reorder_window_ms))
end

-- The lease

-- Replies 1. If the lease is lost, the script has already returned nil.
function operations.check_lease() add_reply(1) end

function operations.count_unfinished_jobs()
  add_reply(require('queue.lib.priority_queues').count_unfinished_jobs())
end

-- Makes a later `finish_job` in this batch create no webhook message for the job. Nothing is stored.
function operations.suppress_webhook() job.webhook = false end

-- Finishes the job with the next payload as its result, and ends its lease.
function operations.finish_job(status, error_code)
  local completion = require('jobs.lib.completion')
  if status ~= 'done' then flush_fields_and_counters() end  -- A retry reads the stored fields.
  completion.finish_job(job, status, read_next_payload(), error_code)
  completion.flush()
end

-- Replies 1 if the job was admitted under this `version` of its pipeline. Otherwise it releases the lease,
-- admits the job again, and replies 0.
function operations.pin_pipeline(version)
  local pipeline_fields_json = read_next_payload()
  if redis.call('HGET', job.key, 'pipeline') == version then return add_reply(1) end
  release_lease()
  require('pipelines.lib.readmission').readmit_job(job, pipeline_fields_json)
  add_reply(0)
end

-- Stores the next payload as the options that the job inherits from an earlier turn of its session. Then
-- releases the lease, and admits and requeues the job. Its next delivery applies its pipeline, if it has one.
function operations.replace_inherited_options()
  buffer_field('inherited_options', read_next_payload())
  release_lease()
  require('pipelines.lib.readmission').readmit_job(job, false)
end

-- Releases the lease, and requeues the job after `delay_ms`. `model` or `route` is false to keep its value.
function operations.requeue_job(delay_ms, model, route)
  release_lease()
  if model or route then
    job.model, job.route = model or job.model, route or job.route
    job_state.save_fields(job, { 'model', 'route' })
  end
  if delay_ms > 0 then
    redis.call('ZADD', job.queue_key, clock.now_ms + delay_ms, job.id)
  else
    require('queue.lib.holds').requeue_job(job)
    redis.call('PUBLISH', Keys.job_ready_channel, '')
  end
end

-- Redis checks `maxmemory` only at a script's first write, so that write must be one that a full Redis rejects.
redis.call('HSET', job.key, 'write', encoding.format_integer(write_number))
for _, operation in ipairs(cjson.decode(operations_json)) do
  local operation_name = operation[1]
  operations[operation_name](unpack(operation, 2))
  if #buffered_fields > MAX_BUFFERED_ARGUMENTS then flush_fields() end
end
if job.lease_token then
  buffer_field('answers', cjson.encode(replies))
  flush_fields_and_counters()
end
limiter_state.save_all()
return replies
