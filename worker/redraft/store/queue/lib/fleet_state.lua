-- The fleet's leader and latest heartbeat, and the grace period that follows a Redis outage.
--
-- The leader is the one worker that runs the periodic maintenance. To rescue a job is to requeue it because
-- its lease, a worker's right to run it for `lease_ms`, has expired.
local clock = require('server.lib.clock')
local commands = require('server.lib.commands')

local fleet_state = {}

local GRACE_FRACTION = 0.3  -- Of a lease. That is three heartbeat intervals.

-- Returns `leader_id`, `leader_until_ms`, and `rescue_from_ms`, before which no job may be rescued.
--
-- If no heartbeat has arrived for a grace period, Redis was unreachable. The workers whose leases expired
-- may be alive and have unstored replies, so they have another grace period to reconnect.
function fleet_state.load(lease_ms)
  local stored_fields = commands.get_hash_fields(Keys.fleet, { 'beat_at', 'rescue_from', 'leader', 'leader_until' })
  local grace_ms, rescue_from_ms = lease_ms * GRACE_FRACTION, tonumber(stored_fields.rescue_from) or 0
  if clock.now_ms - (tonumber(stored_fields.beat_at) or 0) > grace_ms then rescue_from_ms = clock.now_ms + grace_ms end
  return {
    leader_id = stored_fields.leader, leader_until_ms = tonumber(stored_fields.leader_until) or 0,
    rescue_from_ms = rescue_from_ms,
  }
end

-- Records a heartbeat of `worker_id`, which becomes the leader if the last leader's term has expired. Returns
-- whether it is the leader. The leader's own heartbeat extends its term.
function fleet_state.record_heartbeat(worker_id, lease_ms)
  local fleet = fleet_state.load(lease_ms)
  local is_leader = fleet.leader_id == worker_id or fleet.leader_until_ms < clock.now_ms
  local leader_fields = {}
  if is_leader then
    leader_fields = { 'leader', worker_id, 'leader_until', clock.now_ms + lease_ms * GRACE_FRACTION }
  end
  redis.call('HSET', Keys.fleet, 'beat_at', clock.now_ms, 'rescue_from', fleet.rescue_from_ms, unpack(leader_fields))
  return is_leader
end

-- Ends the term of `worker_id` if it is the leader.
function fleet_state.resign_leadership(worker_id)
  if redis.call('HGET', Keys.fleet, 'leader') == worker_id then
    redis.call('HDEL', Keys.fleet, 'leader', 'leader_until')
  end
end

return fleet_state
