-- The turns of a session, each of which is an agent job. They run one at a time, in order of due time. A
-- turn that waits for an earlier turn is held, and uses no worker's slot.
local clock = require('server.lib.clock')
local expiry = require('server.lib.expiry')
local job_state = require('jobs.lib.job_state')

local turns = {}

-- Adds `job` to the unfinished turns of its session, which does not expire while it has any.
function turns.add_turn(job)
  for _, key in ipairs { Keys.session .. job.session, Keys.history .. job.session } do
    expiry.delete_if_expired(key)
    redis.call('PERSIST', key)
  end
  redis.call('ZADD', Keys.unfinished_turns .. job.session, job.due_at_ms, job.id)
end

-- Returns the earliest time from `due_at_ms` that is after the due times of the session's unfinished turns.
function turns.get_next_due_time(session, due_at_ms)
  local last_due_at_ms = tonumber(redis.call('ZRANGE', Keys.unfinished_turns .. session, -1, -1, 'WITHSCORES')[2])
  if not last_due_at_ms then return due_at_ms end
  return math.max(due_at_ms, last_due_at_ms + 0.001)
end

-- Returns the job id of the session's first unfinished turn, or nil.
function turns.get_current_turn_id(session) return redis.call('ZRANGE', Keys.unfinished_turns .. session, 0, 0)[1] end

-- Keeps `job` first in its session, whatever the due times of turns that are added later.
function turns.start_turn(job) redis.call('ZADD', Keys.unfinished_turns .. job.session, -1, job.id) end

-- Moves `job` to the finished turns until `expires_at_ms`. Then requeues the session's next turn if it is
-- held for the session or, if there is no next turn, sets the expiry time of the session and its history.
function turns.finish_turn(job, expires_at_ms)
  expiry.add_expiring_member(Keys.finished_turns .. job.session, job.id, expires_at_ms)
  redis.call('ZREM', Keys.unfinished_turns .. job.session, job.id)
  local session_key, next_turn_id = Keys.session .. job.session, turns.get_current_turn_id(job.session)
  if next_turn_id then
    local next_turn = job_state.load(next_turn_id)
    if next_turn and next_turn.hold_reason == 'session:' .. job.session then
      require('queue.lib.holds').requeue_job(next_turn)
      redis.call('PUBLISH', Keys.job_ready_channel, '')
    end
  elseif redis.call('EXISTS', session_key) == 1 then
    local session_ttl_ms = redis.call('HGET', session_key, 'lifetime')
    expiry.set_key_expiry(session_key, clock.now_ms + session_ttl_ms)
    expiry.set_key_expiry(Keys.history .. job.session, clock.now_ms + session_ttl_ms)
  end
end

-- Returns the session that the request of `job_id` names, or false if the job is not a turn.
function turns.find_job_session(job_id)
  if redis.call('HGET', Keys.job_state .. job_id, 'kind') ~= 'agent' then return false end
  local session = job_state.read_request(job_id).session
  return type(session) == 'string' and session
end

return turns
