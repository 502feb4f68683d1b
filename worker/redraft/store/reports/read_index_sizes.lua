-- ARGV: the keys of sorted sets of job ids. Returns their job counts.
-- It first removes a batch of expired jobs from the indexes, and returns nil if more expired jobs may remain.
local finished_index = require('jobs.lib.finished_index')

local index_keys = ARGV

local _, has_more_expired_jobs = finished_index.remove_expired_jobs()
if has_more_expired_jobs then return nil end
local job_counts = {}
for index, key in ipairs(index_keys) do job_counts[index] = redis.call('ZCARD', key) end
return job_counts
