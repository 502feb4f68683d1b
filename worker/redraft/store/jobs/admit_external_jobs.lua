-- Admits the jobs in one ZSCAN page of a priority queue that were submitted with plain Redis commands, so
-- that their groups and sessions list them.
-- Returns nil if every job of every queue is admitted, and otherwise { next cursor, 1 if the scan ended }.
--
-- Admitting a job creates its state hash. Priority index 1 is the highest priority.
local admission = require('jobs.lib.admission')
local priority_queues = require('queue.lib.priority_queues')
local work_limit = require('server.lib.work_limit')

local priority_index, cursor = tonumber(ARGV[1]), ARGV[2]

local admitted_count = tonumber(redis.call('HGET', Keys.fleet, 'admitted')) or 0
if priority_queues.count_unfinished_jobs() == admitted_count then return nil end

local queue_key = priority_queues.KEYS[priority_index]
local next_cursor, ids_and_scores = unpack(redis.call('ZSCAN', queue_key, cursor, 'COUNT', 500))
for index = 1, #ids_and_scores, 2 do
  -- The next run reads the same page, in which the jobs that are already admitted cost little.
  if work_limit.is_reached() then return { cursor, 0 } end
  admission.resolve_queue_entry(ids_and_scores[index], priority_index, tonumber(ids_and_scores[index + 1]))
end
return { next_cursor, next_cursor == '0' and 1 or 0 }
