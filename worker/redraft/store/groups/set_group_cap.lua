-- Sets or removes one of a group's caps, and requeues a batch of the jobs that were held for the old cap.
-- `cap_field` is 'cap' (tokens) or 'cost_cap' (nanodollars). An empty `cap` removes the cap.
-- Returns the number of requeued jobs.
--
-- A held job is excluded from the queue. No job is requeued while the group's usage has reached either cap.
local accounts = require('groups.lib.accounts')
local expiry = require('server.lib.expiry')
local holds = require('queue.lib.holds')

local group, cap_field, cap = unpack(ARGV)

local MAX_RELEASED_JOBS = 1000

local group_key = Keys.group .. group
expiry.delete_if_expired(group_key)
if cap == '' then
  redis.call('HDEL', group_key, cap_field)
else
  redis.call('HSET', group_key, cap_field, cap)
end
accounts.set_expiry_if_idle(group)

local is_cap_reached = accounts.check_caps(group)
if is_cap_reached then return 0 end
redis.call('PUBLISH', Keys.job_ready_channel, '')
return holds.release_jobs('group:' .. group, MAX_RELEASED_JOBS)
