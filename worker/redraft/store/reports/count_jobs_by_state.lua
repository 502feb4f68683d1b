-- Counts the jobs in one page of a sorted set of job ids. A finished job is counted under its error code,
-- and a leased job under 'running' or 'waiting'. Other jobs are not counted. `group_filter` is '' for any.
-- Returns { number of ids in the page, the counts as a JSON object }.
local waits = require('reports.lib.waits')

local index_key, offset, page_size, group_filter = unpack(ARGV)

local job_ids, counts_by_state = redis.call('ZRANGE', index_key, offset, offset + page_size - 1), {}
for _, job_id in ipairs(job_ids) do
  local job_key = Keys.job_state .. job_id
  local group, error_code, lease_token = unpack(redis.call('HMGET', job_key, 'group', 'error', 'owner'))
  if (error_code or lease_token) and (group_filter == '' or group == group_filter) then
    local state = error_code or (waits.explain_leased_wait(job_key, lease_token) and 'waiting' or 'running')
    counts_by_state[state] = (counts_by_state[state] or 0) + 1
  end
end
return { #job_ids, cjson.encode(counts_by_state) }
