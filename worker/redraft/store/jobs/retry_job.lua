-- Enqueues the successor of a finished job, unless that job already has a successor.
-- Returns the successor's id; '' if `new_job_id` is in use; or nil if the old job does not exist.
--
-- The successor is the new job that retries the old job, at the same priority. `envelope_json` has its kind
-- and request.
local admission = require('jobs.lib.admission')
local clock = require('server.lib.clock')
local expiry = require('server.lib.expiry')
local job_state = require('jobs.lib.job_state')

local old_job_id, new_job_id, envelope_json = unpack(ARGV)

local old_job = job_state.load(old_job_id)
if not old_job then return nil end
local successor_id = redis.call('HGET', old_job.key, 'retried_as')
if successor_id and redis.call('EXISTS', Keys.job_state .. successor_id) == 1 then return successor_id end
if admission.is_id_in_use(new_job_id) then return '' end

redis.call('SET', Keys.envelope .. new_job_id, envelope_json)
local new_job = admission.admit_job(new_job_id, old_job.priority_index, clock.precise_now_ms, envelope_json, true)
redis.call('PUBLISH', Keys.job_ready_channel, '')
-- A dry run of a real job only estimates its retry, and does not replace it.
if new_job.mode == 'dry' and job_state.read_request(old_job_id).dry_run ~= true then return new_job_id end

redis.call('HSET', old_job.key, 'retried_as', new_job_id)
local finished_at_ms = redis.call('ZSCORE', Keys.finished_index .. old_job.status, old_job_id)
if finished_at_ms then
  redis.call('ZREM', Keys.finished_index .. old_job.status, old_job_id)
  redis.call('ZADD', Keys.finished_index .. 'retried', finished_at_ms, old_job_id)
end

-- The successor replaces the old job in its group, so that the group counts and exports only one of them.
if old_job.group then
  redis.call('ZREM', Keys.group_members .. old_job.status .. ':' .. old_job.group, old_job_id)
  local expires_at_ms = redis.call('PEXPIRETIME', old_job.key)
  expiry.add_expiring_member(Keys.orphaned_jobs .. old_job.group, old_job_id, expires_at_ms)
end

-- Deleting the successor must remove the old job's messages and cached replies, even after both jobs expire.
for _, prefix in ipairs { Keys.job_messages, Keys.job_cache_keys } do
  local old_key, new_key = prefix .. old_job_id, prefix .. new_job_id
  if redis.call('EXISTS', old_key) == 1 then
    redis.call('SUNIONSTORE', new_key, new_key, old_key)
    local expires_at_ms = tonumber(redis.call('ZSCORE', Keys.key_expiries, old_key)) or 0
    expiry.extend_key_expiry(new_key, math.max(expires_at_ms, redis.call('PEXPIRETIME', old_key)))
  end
end
return new_job_id
