-- Converts one batch of data in stored format 1, which differs from later formats in two ways:
--
--   * It put a hold on a job while the job's model was busy. Such jobs are requeued.
--   * It had no index of a session's finished turns. The index is built from the indexes of all finished jobs.
--
-- The progress is stored in Redis, so any client or worker can continue an interrupted migration.
-- Returns 1 if more remains. Otherwise it records that the migration is complete, unless an earlier version
-- may still write more (see lib/migration_state.lua).
--
-- A hold excludes a job from the queue. A turn is an agent job of a session.
local commands = require('server.lib.commands')
local expiry = require('server.lib.expiry')
local holds = require('queue.lib.holds')
local job_state = require('jobs.lib.job_state')
local migration_state = require('migrations.lib.migration_state')
local outdated_workers = require('migrations.lib.outdated_workers')
local turns = require('sessions.lib.turns')
local work_limit = require('server.lib.work_limit')

-- Requeues the jobs that are held for a model. Returns whether it finished within the work limit.
local function release_model_holds()
  for _, hold_reason in ipairs(redis.call('SMEMBERS', Keys.held_models)) do
    migration_state.record_outdated_writer()
    redis.call('PUBLISH', Keys.job_ready_channel, '')
    while holds.release_jobs(hold_reason, 1) > 0 do
      work_limit.record_item()
      if work_limit.is_reached() then return false end
    end
    redis.call('SREM', Keys.held_models, hold_reason)
  end
  return true
end

-- If `job_id` is a turn, adds it to its session's finished turns until its state hash expires.
local function index_job_if_turn(job_id)
  work_limit.record_item()
  local session = turns.find_job_session(job_id)
  if session then
    local expires_at_ms = redis.call('PEXPIRETIME', Keys.job_state .. job_id)
    expiry.add_expiring_member(Keys.finished_turns .. session, job_id, expires_at_ms)
  end
end

-- Indexes the turns with `status`, in order of finish time. Returns whether it finished within the work limit.
local function index_finished_turns(status)
  local index_key, cursor_field = Keys.finished_index .. status, 'turns_indexed:' .. status
  local score = redis.call('HGET', Keys.fleet, cursor_field) or '-inf'
  while not work_limit.is_reached() do
    score = redis.call('ZRANGEBYSCORE', index_key, '(' .. score, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
    if not score then return true end
    -- Jobs that finished in the same script have the same score.
    for _, job_id in ipairs(redis.call('ZRANGEBYSCORE', index_key, score, score)) do index_job_if_turn(job_id) end
    redis.call('HSET', Keys.fleet, cursor_field, score)
  end
  return false
end

commands.bypass_memory_limit()
if outdated_workers.is_any_live() then migration_state.record_outdated_writer() end
if not release_model_holds() then return 1 end
for _, status in ipairs(job_state.FINISHED_STATUSES) do
  if not index_finished_turns(status) then return 1 end
end
migration_state.complete_if_upgrade_period_ended()
return 0
