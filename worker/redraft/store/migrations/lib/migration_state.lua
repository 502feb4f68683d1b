-- Whether the conversion of stored format 1 is complete, which is recorded in the fleet's hash.
--
-- Clients are upgraded after workers, and a turn that a client of format 1 cancels is not indexed. Clients
-- cannot be detected, so the conversion continues for a week after the last write by an earlier version.
--
-- Stored format 1 is the first layout of the data in Redis. A turn is an agent job of a session. A held job
-- is excluded from the queue.
local clock = require('server.lib.clock')

local migration_state = {}

local UPGRADE_PERIOD_MS = 7 * clock.DAY_MS

-- Returns whether the migration is recorded as complete, and no job is held for a model. Such a hold means
-- that a worker of format 1 has run since the conversion, as after a rollback.
function migration_state.is_complete()
  return redis.call('HEXISTS', Keys.fleet, 'format_1_migrated') == 1 and redis.call('EXISTS', Keys.held_models) == 0
end

-- Records that an earlier version is in use, which marks the migration as incomplete and restarts the upgrade
-- period.
function migration_state.record_outdated_writer()
  redis.call('HDEL', Keys.fleet, 'format_1_migrated')
  redis.call('HSET', Keys.fleet, 'index_turns_until', clock.now_ms + UPGRADE_PERIOD_MS)
end

-- Records that the migration is complete if the upgrade period has ended. All existing data must be
-- converted.
function migration_state.complete_if_upgrade_period_ended()
  local period_end_ms = tonumber(redis.call('HGET', Keys.fleet, 'index_turns_until')) or 0
  if period_end_ms <= clock.now_ms then redis.call('HSET', Keys.fleet, 'format_1_migrated', 1) end
end

return migration_state
