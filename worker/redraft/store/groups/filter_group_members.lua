-- Filters job ids that were read from a group's member sets.
-- ARGV: `group`, then the job ids.
-- Returns the ids that no job outside the group has reused, which can happen after an eviction.
local arguments = require('server.lib.arguments')

local group = ARGV[1]

local member_ids = {}
for _, job_id in arguments.iter_records(2, 1) do
  local priority_index, job_group = unpack(redis.call('HMGET', Keys.job_state .. job_id, 'queue', 'group'))
  local has_state = priority_index ~= false
  if not has_state or job_group == group then member_ids[#member_ids + 1] = job_id end
end
return member_ids
