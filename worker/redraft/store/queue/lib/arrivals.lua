-- Moving arrivals into their group queues. An arrival is a job that was submitted with plain Redis
-- commands, or a deferred job that has become due.
--
-- A priority queue is the public sorted set of one priority's unfinished jobs. A group queue has the due jobs
-- of one group, which workers claim from it.
local priority_queues = require('queue.lib.priority_queues')
local work_limit = require('server.lib.work_limit')

local arrivals = {}

-- Returns a page of the arrivals in a priority queue, as alternating ids and scores.
local function read_arrivals(queue_key)
  local lowest_score = tonumber(redis.call('ZRANGE', queue_key, 0, 0, 'WITHSCORES')[2])
  if not lowest_score or lowest_score > priority_queues.MAX_DUE_SCORE then return {} end
  local min_score, max_score = priority_queues.MIN_ARRIVAL_SCORE, priority_queues.MAX_DUE_SCORE
  -- A producer may use a score below the scores of waiting jobs, such as -inf.
  local below_waiting_score = 2 * priority_queues.convert_waiting_score(1)
  if lowest_score < below_waiting_score then min_score, max_score = '-inf', below_waiting_score end
  return redis.call('ZRANGEBYSCORE', queue_key, min_score, max_score, 'WITHSCORES', 'LIMIT', 0, 500)
end

-- Creates the job's state hash if it has none, and requeues the job. A running job only has its score
-- restored, and an entry that repeats the id of another job is removed.
local function enqueue_arrival(job_id, priority_index, score)
  local job = require('jobs.lib.admission').resolve_queue_entry(job_id, priority_index, score)
  if not job then return end
  if job.lease_token then
    -- The `abort()` of a stock arq client has reset the score of a running job.
    redis.call('ZADD', job.queue_key, priority_queues.LEASED_SCORE, job.id)
  else
    require('queue.lib.holds').requeue_job(job)
  end
end

-- Enqueues arrivals until the work limit is reached, and notifies the workers if any was enqueued.
function arrivals.enqueue_arrivals()
  local has_arrivals = false
  for priority_index, queue_key in ipairs(priority_queues.KEYS) do
    local ids_and_scores = read_arrivals(queue_key)
    for index = 1, #ids_and_scores, 2 do
      if work_limit.is_reached() then break end
      work_limit.record_item()
      has_arrivals = true
      enqueue_arrival(ids_and_scores[index], priority_index, tonumber(ids_and_scores[index + 1]))
    end
  end
  if has_arrivals then redis.call('PUBLISH', Keys.job_ready_channel, '') end
end

return arrivals
