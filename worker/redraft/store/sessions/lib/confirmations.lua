-- The options that a confirmation inherits from the turn that created its pending action.
--
-- The options are an `InheritedOptions` (see protocol/confirmations.py) as JSON. The worker checks them
-- again before the job starts, because an earlier turn may still be unfinished at admission.
--
-- A turn is an agent job of a session. A pending action awaits the user's approval, and a confirmation is the
-- turn that approves or declines it. Admission creates a job's state hash.
local encoding = require('server.lib.encoding')
local priority_queues = require('queue.lib.priority_queues')
local turns = require('sessions.lib.turns')

local confirmations = {}

-- Returns the options that are stored with the session's pending action, or false.
local function read_pending_options(session)
  local action_json, options_json = unpack(redis.call('HMGET', Keys.session .. session, 'pending', 'pending_options'))
  -- A worker of an earlier version replaces `pending` without updating `pending_options`.
  return encoding.decode_object(action_json).id == encoding.decode_object(options_json).pending_id and options_json
end

-- Returns the options for `job`, which has been added to its session, or false if they are not known yet. A
-- retry takes those of the job that it retries. Any other job takes the pending action's, if it is the
-- session's first unfinished turn and its `pending_id` names no other action.
function confirmations.find_inherited_options(job, request)
  if type(request.retry_of) == 'string' then
    return redis.call('HGET', Keys.job_state .. request.retry_of, 'inherited_options')
  end
  if turns.get_current_turn_id(job.session) ~= job.id then return false end
  local options_json = read_pending_options(job.session)
  local is_for_other_action = type(request.pending_id) == 'string'
    and request.pending_id ~= encoding.decode_object(options_json).pending_id
  return not is_for_other_action and options_json
end

-- Returns the priority index of a confirmation that was submitted without a priority. That is the priority of
-- the session's last unfinished turn; or else of the turn that created the pending action; or else of the
-- last turn. The default is normal priority.
function confirmations.get_inherited_priority_index(session)
  local last_turn_id = redis.call('ZRANGE', Keys.unfinished_turns .. session, -1, -1)[1]
  if not last_turn_id then
    local pending_priority_index = encoding.decode_object(read_pending_options(session)).rank
    if pending_priority_index then return pending_priority_index end
    -- The field's format is '<job id> <due time>'.
    last_turn_id = string.match(redis.call('HGET', Keys.session .. session, 'last_turn') or '', '^(.*) ')
  end
  return last_turn_id and tonumber(redis.call('HGET', Keys.job_state .. last_turn_id, 'queue'))
    or priority_queues.NORMAL_PRIORITY_INDEX
end

return confirmations
