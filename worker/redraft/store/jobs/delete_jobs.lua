-- Deletes finished jobs with all of their text: their keys, their cached replies, their webhook messages,
-- and the jobs of which they are retries.
-- ARGV: `group_filter` and `session_filter`, each '' for any; then the job ids.
-- Returns { number of jobs deleted, number of ids processed }.
--
-- A retry is the successor of the job that it replaces, which is its predecessor. A turn is an agent job of a
-- session. An unfinished job is not deleted, and deleted predecessors are not counted.
local arguments = require('server.lib.arguments')
local expiry = require('server.lib.expiry')
local finished_index = require('jobs.lib.finished_index')
local job_state = require('jobs.lib.job_state')
local members = require('groups.lib.members')
local messages = require('webhooks.lib.messages')
local priority_queues = require('queue.lib.priority_queues')
local work_limit = require('server.lib.work_limit')

local group_filter, session_filter = unpack(ARGV, 1, 2)

-- Returns whether `group` and `session` match the script's filters. An id that a group or a session lists may
-- have been reused by a job outside that group or session.
local function matches_filters(group, session)
  return (group_filter == '' or group == group_filter) and (session_filter == '' or session == session_filter)
end

local function message_matches_filters(message)
  -- An earlier version stored neither a priority index nor a session, so its messages match any session.
  return matches_filters(message.group, message.session or not message.priority_index and session_filter)
end

-- Deletes the job's cached replies and undelivered messages, which can outlive the job. Returns whether any
-- existed. If the job `is_predecessor` of a deleted retry, its messages need not match the filters.
local function delete_orphaned_keys(job_id, is_predecessor)
  local has_deleted_key = false
  for _, cache_key in ipairs(redis.call('SMEMBERS', Keys.job_cache_keys .. job_id)) do
    redis.call('DEL', Keys.cache .. cache_key)
    work_limit.record_item()
    has_deleted_key = true
  end
  expiry.delete_keys(Keys.job_cache_keys .. job_id)
  for _, message_id in ipairs(redis.call('SMEMBERS', Keys.job_messages .. job_id)) do
    local message = messages.load(message_id)
    -- A message with another job id was inherited from a predecessor.
    if not message or is_predecessor or message.job_id ~= job_id or message_matches_filters(message) then
      messages.delete(message_id)
      messages.remove_from_job_index(job_id, message_id)
      has_deleted_key = has_deleted_key or message ~= nil
    end
  end
  return has_deleted_key
end

-- Returns a finished job and its request, or nil if the job is unfinished or has no keys. Redis evicts each
-- of a finished job's keys separately, so either may have to be reconstructed from the other.
local function load_finished_job(job_id)
  local job = job_state.load(job_id)
  if job and not job.status then return nil end
  if not job then
    if priority_queues.find_job(job_id) then return nil end
    local key_count = redis.call('EXISTS', Keys.envelope .. job_id, Keys.result .. job_id, Keys.event_log .. job_id)
    if key_count == 0 then return nil end
  end
  local request = job_state.read_request(job_id)
  if not job then
    -- If the request names no group, the job is assumed to belong to the group that listed its id.
    local group = type(request.group) == 'string' and request.group or group_filter ~= '' and group_filter
    job = { id = job_id, key = Keys.job_state .. job_id, group = group }
  end
  if not next(request) then
    local may_be_turn = session_filter ~= '' and (job.kind or 'agent') == 'agent'
    request = { retry_of = job.retry_of, session = job.session or may_be_turn and session_filter }
  end
  return job, request
end

-- Returns the job that `job_id` is a retry of, and its request; or nil. Any request can name any job in
-- `retry_of`, so that job must have `job_id` as its successor, or have the same text. If the predecessor has
-- expired, its orphaned keys are deleted.
local function load_predecessor(job_id, request)
  if type(request.retry_of) ~= 'string' then return nil end
  local old_job, old_request = load_finished_job(request.retry_of)
  if request.dry_run == true and not (old_job and old_request.dry_run == true) then return nil end
  if not old_job then
    if not job_state.load(request.retry_of) then delete_orphaned_keys(request.retry_of, true) end
    return nil
  end
  local text = request.text or request.message
  local has_same_text = old_job.status ~= 'done' and text and text == (old_request.text or old_request.message)
  if has_same_text or redis.call('HGET', old_job.key, 'retried_as') == job_id then return old_job, old_request end
  return nil
end

-- Deletes the keys and index entries of the finished `job`. See `delete_orphaned_keys` for `is_predecessor`.
local function delete_job(job, request, is_predecessor)
  delete_orphaned_keys(job.id, is_predecessor)
  redis.call('DEL', job.key, Keys.envelope .. job.id, Keys.result .. job.id, Keys.event_log .. job.id,
    Keys.arq_retry_count .. job.id)
  for _, queue_key in ipairs(priority_queues.KEYS) do redis.call('ZREM', queue_key, job.id) end
  for _, status in ipairs(job.status and { job.status } or job_state.FINISHED_STATUSES) do
    finished_index.remove_job(job.id, status)
    local expiry_entry = finished_index.format_expiry_entry(job.id, status, job.group)
    redis.call('ZREM', Keys.job_expiries, expiry_entry)
    redis.call('ZREM', Keys.member_expiries, expiry_entry)
  end
  if job.group then
    members.remove_finished(job.group, job.id)
    redis.call('ZREM', Keys.orphaned_jobs .. job.group, job.id)
  end
  if type(request.session) == 'string' then redis.call('ZREM', Keys.finished_turns .. request.session, job.id) end
end

-- Removes the index entries of a member of the group `group_filter` whose keys no longer exist, or now belong
-- to another job.
local function remove_stale_member(job_id)
  members.remove_finished(group_filter, job_id)
  for _, status in ipairs(job_state.FINISHED_STATUSES) do
    local expiry_entry = finished_index.format_expiry_entry(job_id, status, group_filter)
    local was_indexed = redis.call('ZREM', Keys.member_expiries, expiry_entry) == 1
    if was_indexed and redis.call('HGET', Keys.job_state .. job_id, 'status') ~= status then
      finished_index.remove_job(job_id, status)
    end
  end
end

local deleted_count, processed_count = 0, 0
for _, job_id in arguments.iter_records(3, 1) do
  if work_limit.is_reached() then break end
  work_limit.record_item()
  processed_count = processed_count + 1
  local job, request = load_finished_job(job_id)
  if job and matches_filters(job.group, request.session) then
    deleted_count = deleted_count + 1
    while job do
      delete_job(job, request, job.id ~= job_id)
      job, request = load_predecessor(job.id, request)
    end
  else
    local had_orphaned_keys = delete_orphaned_keys(job_id, false)
    if group_filter ~= '' then remove_stale_member(job_id) end
    local is_unfiltered = group_filter == '' and session_filter == ''
    if had_orphaned_keys and is_unfiltered and not job_state.load(job_id) then deleted_count = deleted_count + 1 end
  end
end
return { deleted_count, processed_count }
