-- Replaces the Redis TTLs that earlier versions set by entries in Keys.key_expiries, for one SCAN page.
-- Returns the next cursor, or nil if it must run again for the same page.
local clock = require('server.lib.clock')
local commands = require('server.lib.commands')
local expiry = require('server.lib.expiry')
local migration_state = require('migrations.lib.migration_state')
local outbox = require('webhooks.lib.outbox')
local turns = require('sessions.lib.turns')
local work_limit = require('server.lib.work_limit')

local cursor, key_pattern = unpack(ARGV)

local MIGRATED_PREFIXES = {
  Keys.group, Keys.orphaned_jobs, Keys.session, Keys.history, Keys.finished_turns, Keys.job_cache_keys,
  Keys.awaiting_pipeline, Keys.daily_costs, Keys.limiter, Keys.message, Keys.job_messages, Keys.webhook_errors,
}

-- Adds the job of the message at `message_key` to its session's finished turns, for the message's TTL.
-- Earlier versions indexed a turn only for the job's retention, which its message can outlive.
local function index_message_by_session(message_key)
  local job_id = redis.call('HGET', message_key, 'job')
  local session = job_id and turns.find_job_session(job_id)
  if session then
    expiry.add_expiring_member(Keys.finished_turns .. session, job_id, clock.now_ms + outbox.MESSAGE_TTL_MS)
  end
end

commands.bypass_memory_limit()
local next_cursor, keys = unpack(redis.call('SCAN', cursor, 'MATCH', key_pattern, 'COUNT', 1000))
for _, key in ipairs(keys) do
  for _, prefix in ipairs(MIGRATED_PREFIXES) do
    if string.sub(key, 1, #prefix) == prefix and redis.call('PEXPIRETIME', key) > 0 then
      if work_limit.is_reached() then return nil end
      migration_state.record_outdated_writer()
      if prefix == Keys.message then index_message_by_session(key) end
      expiry.extend_key_expiry(key, clock.now_ms)
    end
  end
end
return next_cursor
