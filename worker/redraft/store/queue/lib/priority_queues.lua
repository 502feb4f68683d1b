-- The three public queues of docs/protocol.md: one sorted set of job ids for each priority.
--
-- An id stays in its priority queue until the job finishes, and its score encodes the job's state:
--
--   below MIN_ARRIVAL_SCORE   due, and waiting in its group queue; these scores keep the submission order
--   up to MAX_DUE_SCORE       due, but not yet moved to a group queue
--   a later time              deferred until that time
--   LEASED_SCORE              leased to a worker
--   HELD_SCORE                held (see holds.lua)
--
-- Admitting a job creates its state hash. A lease is a worker's exclusive right to run a job, and a hold
-- excludes a job from being claimed.
local clock = require('server.lib.clock')

local priority_queues = {
  KEYS = { Keys.high_queue, Keys.normal_queue, Keys.low_queue },  -- By priority index: 1 is the highest.
  NORMAL_PRIORITY_INDEX = 2,
  MIN_ARRIVAL_SCORE = -1e40,
  MAX_DUE_SCORE = clock.precise_now_ms + 1,
  LEASED_SCORE = 8e15,
  HELD_SCORE = 9e15,
}

-- Converts a due time to the score of a job that waits in a group queue. The function is its own inverse.
function priority_queues.convert_waiting_score(due_at_ms) return -2 ^ 200 / due_at_ms end

function priority_queues.count_unfinished_jobs()
  local job_count = 0
  for _, queue_key in ipairs(priority_queues.KEYS) do job_count = job_count + redis.call('ZCARD', queue_key) end
  return job_count
end

-- Returns the priority index of the queue that contains `job_id`, and its score there; or nil.
function priority_queues.find_job(job_id)
  for priority_index, queue_key in ipairs(priority_queues.KEYS) do
    local score = redis.call('ZSCORE', queue_key, job_id)
    if score then return priority_index, tonumber(score) end
  end
  return nil
end

-- Like `find_job`, for an id that has no state hash. Returns nil if a script set its score, because the
-- job was then admitted and its state has since been deleted.
function priority_queues.find_unadmitted_job(job_id)
  local priority_index, score = priority_queues.find_job(job_id)
  if not priority_index then return nil end
  local is_waiting_score = score < priority_queues.MIN_ARRIVAL_SCORE
    and score >= priority_queues.convert_waiting_score(1)
  if is_waiting_score or score >= priority_queues.LEASED_SCORE then return nil end
  return priority_index, score
end

-- Resets the score of an id whose state hash was deleted, so that the job is admitted again and has a result.
function priority_queues.reset_to_arrival(job_id)
  for _, queue_key in ipairs(priority_queues.KEYS) do redis.call('ZADD', queue_key, 'XX', clock.now_ms, job_id) end
end

return priority_queues
