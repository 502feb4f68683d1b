-- Removes a stopping worker from the fleet.
local expiry = require('server.lib.expiry')
local fleet_state = require('queue.lib.fleet_state')

local worker_id = unpack(ARGV)

redis.call('ZREM', Keys.workers, worker_id)
expiry.delete_keys(Keys.worker_report .. worker_id)
fleet_state.resign_leadership(worker_id)
