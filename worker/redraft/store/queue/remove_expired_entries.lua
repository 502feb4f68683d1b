-- Removes a batch of expired jobs from the indexes, and deletes a batch of expired keys.
-- Returns { number of jobs removed, 1 if more jobs or keys may remain }.
local clock = require('server.lib.clock')
local expiry = require('server.lib.expiry')
local finished_index = require('jobs.lib.finished_index')

local MAX_KEYS = 1000

local job_count, has_more_jobs = finished_index.remove_expired_jobs()
local expired_keys = redis.call('ZRANGEBYSCORE', Keys.key_expiries, '-inf', clock.now_ms - 1, 'LIMIT', 0, MAX_KEYS)
for _, key in ipairs(expired_keys) do expiry.delete_if_expired(key) end
return { job_count, (has_more_jobs or #expired_keys == MAX_KEYS) and 1 or 0 }
