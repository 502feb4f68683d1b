-- The only way that a job finishes. Its result, last event, TTLs and removal from the queues are written
-- atomically. A script calls `finish_job` for each job, and then `flush` once.
--
-- A lease is a worker's exclusive right to run a job. A hold excludes a job from the queue until a condition
-- ends. A group queue has the waiting jobs of one group.
local batches = require('server.lib.batches')
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')
local events = require('jobs.lib.events')
local expiry = require('server.lib.expiry')
local fair_queue = require('queue.lib.fair_queue')
local finished_index = require('jobs.lib.finished_index')
local job_state = require('jobs.lib.job_state')
local leases = require('queue.lib.leases')

local completion = {}

local FINISHED_STREAM_RETENTION_MS = 7 * clock.DAY_MS

local finished_count = 0
local affected_group_queues, affected_groups = {}, {}  -- Checked for emptiness in `flush`.

-- Returns arq's result record. `s` (success) is true even for a failed job, or a stock arq client could
-- not read the result.
local function build_result_record(job, result_json)
  local enqueued_at_ms = math.max(0, math.min(job.due_at_ms, clock.now_ms))
  return string.format('{"t":1,"f":%s,"a":[],"k":{},"et":%d,"s":true,"st":%d,"ft":%d,"q":"%s","id":%s,"r":',
    cjson.encode(job.kind or ''), enqueued_at_ms, job.started_at_ms or clock.now_ms, clock.now_ms,
    job.queue_key, cjson.encode(job.id)) .. result_json .. '}'
end

-- If `group` has no unfinished job, sets its expiry time and notifies its webhooks.
function completion.finish_group_if_idle(group)
  local is_idle = require('groups.lib.accounts').set_expiry_if_idle(group)
  if is_idle then require('webhooks.lib.outbox').add_group_messages(group) end
end

-- Removes `job` from every queue and index of unfinished jobs, and ends its lease or hold. `will_delete_hash`
-- means that the caller then deletes the job's state hash, so the lease's fields need no separate HDEL. Most
-- removals are buffered until `flush`.
local function dequeue_job(job, will_delete_hash)
  if job.lease_token then
    leases.end_lease(job, will_delete_hash)
  elseif job.hold_reason then
    require('queue.lib.holds').remove_hold(job)
  else
    local group_queue = fair_queue.get_job_queue(job)
    batches.buffer_zrem(group_queue.key, job.id)
    affected_group_queues[group_queue.key] = group_queue
  end
  batches.buffer_zrem(job.queue_key, job.id)
  batches.buffer_zrem(Keys.arq_abort, job.id)
  if job.deadline_ms then batches.buffer_zrem(Keys.deadlines, job.id) end
  finished_count = finished_count + 1
  if not job.group then return end

  local unfinished_members_key = Keys.group_members .. 'unfinished:' .. job.group
  if job.mode == 'dry' then
    batches.buffer_zrem(Keys.dry_runs .. job.group, job.id)
    -- Earlier versions of redraft admit a dry run as a group member.
    if redis.call('ZREM', unfinished_members_key, job.id) == 1 then affected_groups[job.group] = true end
  else
    batches.buffer_zrem(unfinished_members_key, job.id)
    affected_groups[job.group] = true
  end
end

-- Finishes `job` with `status`: stores `result_json` and the `finished` event, sets the TTLs, indexes the
-- job, and creates its webhook message. `error_code` is '' unless the job failed. It also removes the job
-- from the queues, ends its lease or hold, and lets the next job of its session run. The stored replies of a
-- job with status 'done' are deleted.
function completion.finish_job(job, status, result_json, error_code)
  local retention_seconds = job.retention_seconds or Constants.DEFAULT_RETENTION_SECONDS
  local expires_at_ms = encoding.format_integer(clock.now_ms + retention_seconds * 1000)
  if job.retry_of then
    result_json = string.sub(result_json, 1, -2) .. ',"retry_of":' .. cjson.encode(job.retry_of)
      .. ',"first_job_id":' .. cjson.encode(redis.call('HGET', job.key, 'first_job_id')) .. '}'
  end
  -- Only a job that can be retried needs its stored replies.
  local will_delete_hash = status == 'done'
  dequeue_job(job, will_delete_hash)

  -- The envelope is the request as submitted, in arq's job format. It is redundant once the `started` event,
  -- which also contains the request, is stored.
  if job.last_seq > 0 then
    redis.call('DEL', Keys.envelope .. job.id)
  else
    redis.call('PEXPIREAT', Keys.envelope .. job.id, expires_at_ms)
  end
  events.append(job, '{"type":"finished","result":' .. result_json .. '}')
  events.close_log(job, expires_at_ms)
  redis.call('SET', Keys.result .. job.id, build_result_record(job, result_json), 'PXAT', expires_at_ms)

  if will_delete_hash then redis.call('DEL', job.key) end
  job.status = status
  -- Write the fields that listings and deletes read, again, because the hash may just have been deleted. A
  -- delete needs `group`, `session` and `retry_of` even if the log, which has the request, is evicted.
  job_state.save_fields(job, { 'status', 'priority_index', 'group', 'session', 'retry_of' },
    { 'at', encoding.format_integer(clock.now_ms), 'kind', job.kind or '', 'error', error_code })
  redis.call('PEXPIREAT', job.key, expires_at_ms)

  if job.mode ~= 'dry' then
    finished_index.add_job(job, expires_at_ms)
    local min_entry_id = encoding.format_integer(clock.now_ms - FINISHED_STREAM_RETENTION_MS)
    redis.call('XADD', Keys.finished_stream, 'MINID', '~', min_entry_id, '*',
      'job_id', job.id, 'status', status, 'group', job.group or '', 'error', error_code)
  elseif job.group then
    -- A dry run is not a group member, so index it separately for the deletion of its group.
    expiry.add_expiring_member(Keys.orphaned_jobs .. job.group, job.id, expires_at_ms)
  end
  if job.session then require('sessions.lib.turns').finish_turn(job, tonumber(expires_at_ms)) end
  if job.webhook then require('webhooks.lib.outbox').add_job_message(job, result_json) end
end

-- Sends the buffered writes of `finish_job`, and handles the queues and groups that became empty.
function completion.flush()
  if finished_count == 0 then return end
  batches.flush()
  redis.call('HINCRBY', Keys.fleet, 'admitted', encoding.format_integer(-finished_count))
  for _, group_queue in pairs(affected_group_queues) do fair_queue.deactivate_if_empty(group_queue) end
  for group in pairs(affected_groups) do completion.finish_group_if_idle(group) end
end

return completion
