-- The indexes of finished jobs, by status and by group. A member of a sorted set cannot have a TTL, so
-- each job also has an expiry entry, scored by the end of its retention.
local batches = require('server.lib.batches')
local clock = require('server.lib.clock')

local finished_index = {}

local MAX_REMOVED_ENTRIES = 1000

-- Returns '<status>\0<length of group>\0<group><job id>'. `group` is optional.
function finished_index.format_expiry_entry(job_id, status, group)
  group = group or ''
  return status .. '\0' .. #group .. '\0' .. group .. job_id
end

-- Returns the job id, the status, and the group or false.
local function parse_expiry_entry(entry)
  local status, group_length, group_and_id = string.match(entry, '^(%a+)%z(%d+)%z(.*)$')
  local group = group_length ~= '0' and string.sub(group_and_id, 1, group_length)
  return string.sub(group_and_id, group_length + 1), status, group
end

-- Adds the finished `job` to the indexes until `expires_at_ms`. The writes are buffered: see
-- server/lib/batches.lua.
function finished_index.add_job(job, expires_at_ms)
  batches.buffer_zadd(Keys.finished_index .. job.status, clock.precise_now_ms, job.id)
  local expiry_entry = finished_index.format_expiry_entry(job.id, job.status, job.group)
  if job.group then
    -- A separate set, because earlier versions process Keys.job_expiries without updating a group's counts.
    batches.buffer_zadd(Keys.member_expiries, expires_at_ms, expiry_entry)
    batches.buffer_zadd(Keys.group_members .. job.status .. ':' .. job.group, job.due_at_ms, job.id)
  else
    batches.buffer_zadd(Keys.job_expiries, expires_at_ms, expiry_entry)
  end
end

-- Removes `job_id` from the index for `status`, and from that of retried jobs.
function finished_index.remove_job(job_id, status)
  redis.call('ZREM', Keys.finished_index .. status, job_id)
  if status ~= 'done' then redis.call('ZREM', Keys.finished_index .. 'retried', job_id) end
end

-- Removes the job of `expiry_entry` from the indexes, and counts it as expired in its group. Each step is
-- skipped if a new job with the same id has the same index entry.
local function remove_expired_job(expiry_entry, expired_at_ms)
  local job_id, status, group = parse_expiry_entry(expiry_entry)
  -- The id may already belong to a new job, whose entries must stay.
  local new_status, new_group = unpack(redis.call('HMGET', Keys.job_state .. job_id, 'status', 'group'))
  if new_status ~= status then finished_index.remove_job(job_id, status) end
  if group and not (new_status == status and new_group == group) then
    require('groups.lib.members').record_expired(group, status, job_id, expired_at_ms)
  end
end

-- Removes a batch of expired jobs from the indexes. Returns their number, and whether more may remain.
function finished_index.remove_expired_jobs()
  local removed_count = 0
  for _, expiries_key in ipairs { Keys.job_expiries, Keys.member_expiries } do
    local entries_and_scores = redis.call('ZRANGEBYSCORE', expiries_key, '-inf', clock.now_ms - 1,
      'WITHSCORES', 'LIMIT', 0, MAX_REMOVED_ENTRIES - removed_count)
    for index = 1, #entries_and_scores, 2 do
      redis.call('ZREM', expiries_key, entries_and_scores[index])
      remove_expired_job(entries_and_scores[index], tonumber(entries_and_scores[index + 1]))
    end
    removed_count = removed_count + #entries_and_scores / 2
  end
  return removed_count, removed_count == MAX_REMOVED_ENTRIES
end

return finished_index
