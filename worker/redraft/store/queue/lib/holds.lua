-- Holds. A hold excludes a job that cannot run yet from the fair queue. Releasing the hold requeues the job at
-- its original position.
--
-- A held job is in no group queue and uses no worker's slot. Its reason is 'deadline', 'suspect',
-- 'group:<group>' or 'session:<session>', and each reason has a sorted set of job ids.
local fair_queue = require('queue.lib.fair_queue')
local job_state = require('jobs.lib.job_state')
local priority_queues = require('queue.lib.priority_queues')

local holds = {}

-- Larger than any due time, so that held jobs are ordered by priority and then by due time.
local PRIORITY_SCORE_STEP = 1e13

-- Puts a hold on `job` for `reason`. The caller removes the job from its group queue.
function holds.hold_job(job, reason)
  redis.call('ZADD', job.queue_key, priority_queues.HELD_SCORE, job.id)
  redis.call('ZADD', Keys.held_jobs .. reason, job.priority_index * PRIORITY_SCORE_STEP + job.due_at_ms, job.id)
  job.hold_reason = reason
  job_state.save_fields(job, { 'hold_reason' })
end

-- Removes the hold on `job`, which must have one, without requeuing the job.
function holds.remove_hold(job)
  redis.call('ZREM', Keys.held_jobs .. job.hold_reason, job.id)
  job_state.delete_fields(job, { 'hold_reason' })
  job.hold_reason = false
end

-- Removes any hold on `job`. Then adds it to its group queue or, if it is not due yet, defers it. A deferred
-- job stays only in its priority queue, scored by its due time.
function holds.requeue_job(job)
  if job.hold_reason then holds.remove_hold(job) end
  if job.due_at_ms > priority_queues.MAX_DUE_SCORE then
    redis.call('ZADD', job.queue_key, job.due_at_ms, job.id)
  else
    fair_queue.enqueue_job(job)
  end
end

-- Requeues up to `max_count` of the jobs that are held for `reason`. Returns the number of ids processed.
function holds.release_jobs(reason, max_count)
  local ids_and_scores = redis.call('ZPOPMIN', Keys.held_jobs .. reason, max_count)
  for index = 1, #ids_and_scores, 2 do
    local job_id = ids_and_scores[index]
    local job = job_state.load(job_id)
    if not job then
      priority_queues.reset_to_arrival(job_id)
    elseif job.hold_reason == reason then
      holds.requeue_job(job)
    end
  end
  return #ids_and_scores / 2
end

return holds
