-- Returns a group's `GroupCounts` as JSON. It first removes a batch of expired jobs from the indexes, and
-- returns nil if more expired jobs may remain.
local counts = require('groups.lib.counts')
local expiry = require('server.lib.expiry')
local finished_index = require('jobs.lib.finished_index')

local group = unpack(ARGV)

local _, has_more_expired_jobs = finished_index.remove_expired_jobs()
if has_more_expired_jobs then return nil end
expiry.delete_if_expired(Keys.group .. group)
local counts_json = counts.build_json(group)
return counts_json
