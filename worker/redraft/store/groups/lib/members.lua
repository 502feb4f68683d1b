-- Which jobs belong to a group.
--
-- A job is in the group's sorted set for its status until its retention ends. From then on the group's
-- hash counts it in `expired:<status>`, and Keys.expired_members has `<status>:<id>` for a week. That
-- lets an export name the missing job, and lets a job that is submitted again be counted once.
local clock = require('server.lib.clock')
local expiry = require('server.lib.expiry')
local job_state = require('jobs.lib.job_state')

local members = {}

local EXPIRED_MEMBER_TTL_MS = 7 * clock.DAY_MS
local DRY_RUN_INDEX_TTL_MS = 30 * clock.DAY_MS

-- Moves `job_id` from the members of `group` that have `status` to its expired members, and counts it as
-- expired. Does nothing if it is not such a member.
function members.record_expired(group, status, job_id, expired_at_ms)
  -- A retried job is no longer a member.
  if redis.call('ZREM', Keys.group_members .. status .. ':' .. group, job_id) == 0 then return end
  local group_key, expires_at_ms = Keys.group .. group, expired_at_ms + EXPIRED_MEMBER_TTL_MS
  expiry.delete_if_expired(group_key)
  redis.call('HINCRBY', group_key, 'expired:' .. status, 1)
  expiry.extend_key_expiry(group_key, expires_at_ms)
  expiry.add_expiring_member(Keys.expired_members .. group, status .. ':' .. job_id, expires_at_ms)
end

-- Removes the finished or expired job `job_id` from the counts of `group`.
function members.remove_finished(group, job_id)
  local expired_members_key = Keys.expired_members .. group
  local has_expired_members = redis.call('EXISTS', expired_members_key) == 1
  if has_expired_members then expiry.delete_if_expired(expired_members_key) end
  for _, status in ipairs(job_state.FINISHED_STATUSES) do
    redis.call('ZREM', Keys.group_members .. status .. ':' .. group, job_id)
    if has_expired_members and redis.call('ZREM', expired_members_key, status .. ':' .. job_id) == 1 then
      -- The count can be missing, because an earlier version deletes a group's hash but not this set.
      local group_key, count_field = Keys.group .. group, 'expired:' .. status
      if redis.call('HINCRBY', group_key, count_field, -1) <= 0 then redis.call('HDEL', group_key, count_field) end
    end
  end
end

-- Adds `job` to its group as an unfinished job, in place of any finished job with the same id. A dry run is
-- only added to the group's index of dry runs.
function members.add_job(job)
  if job.mode == 'dry' then
    -- A dry run is not counted or exported. It is indexed only so that its group can cancel and delete it.
    expiry.add_expiring_member(Keys.dry_runs .. job.group, job.id, clock.now_ms + DRY_RUN_INDEX_TTL_MS)
    return
  end
  expiry.delete_if_expired(Keys.group .. job.group)
  redis.call('PERSIST', Keys.group .. job.group)
  members.remove_finished(job.group, job.id)
  redis.call('ZADD', Keys.group_members .. 'unfinished:' .. job.group, job.due_at_ms, job.id)
end

return members
