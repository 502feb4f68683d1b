-- Dequeuing from the fair queue (see fair_queue.lua). During one claim, a `cursor` iterates over the group
-- queues of one queue set in order of virtual finish time.
--
-- A group queue has one group's waiting jobs. A queue set is a sorted set of group queues, scored by virtual
-- finish time: the group's total of estimated tokens once its first job is served. The set's virtual time is
-- the tokens that each group would have received under equal sharing.
local fair_queue = require('queue.lib.fair_queue')

local queue_set_cursor = {}

function queue_set_cursor.open(set_name, virtual_time)
  return {
    set_name = set_name,
    set_key = Keys.queue_set .. set_name,
    virtual_time = virtual_time,
    saved_virtual_time = virtual_time,
    group_queues = {},  -- The queues read so far, by group, each with `first_job` and `finish_time`.
    current_queue = nil,
    skipped_count = 0,
    is_exhausted = false,
  }
end

-- Counts the groups that share the virtual time: groups with waiting jobs, and idle groups with a later
-- virtual finish time. The first call removes the other idle groups from Redis, and later calls return the
-- same count.
local function count_groups(cursor)
  if not cursor.group_count then
    local idle_finish_times_key = Keys.idle_finish_times .. cursor.set_name
    redis.call('ZREMRANGEBYSCORE', idle_finish_times_key, '-inf', cursor.virtual_time)
    cursor.group_count = redis.call('ZCARD', cursor.set_key) + redis.call('ZCARD', idle_finish_times_key)
  end
  return cursor.group_count
end

-- Removes the empty `group_queue` from its queue set, and stores the optional `last_finish_time` for its
-- group's next job. If the set is then empty, the cursor is exhausted.
local function deactivate_queue(cursor, group_queue, last_finish_time)
  local has_other_queues = fair_queue.deactivate_queue(group_queue, last_finish_time)
  if not has_other_queues then
    cursor.is_exhausted = true
    cursor.saved_virtual_time = cursor.virtual_time  -- It was deleted, and `save` must not restore it.
  end
end

-- Sets `cursor.current_queue` to the first non-empty group queue that was not skipped. Returns it, or nil.
-- Empty queues before it are removed from the set.
local function load_current_queue(cursor)
  while not (cursor.current_queue or cursor.is_exhausted) do
    local index = cursor.skipped_count
    local group, finish_time = unpack(redis.call('ZRANGE', cursor.set_key, index, index, 'WITHSCORES'))
    if group then
      local group_queue = cursor.group_queues[group] or fair_queue.get_group_queue(cursor.set_name, group)
      cursor.group_queues[group] = group_queue
      group_queue.finish_time = tonumber(finish_time)
      group_queue.first_job = group_queue.first_job or fair_queue.peek_job(group_queue)
      if group_queue.first_job then cursor.current_queue = group_queue else deactivate_queue(cursor, group_queue) end
    else
      cursor.is_exhausted = true
    end
  end
  if cursor.is_exhausted then return nil end
  return cursor.current_queue
end

-- Returns the cursor to dequeue from next, with its `current_queue` loaded; or nil if all are exhausted.
--
-- The virtual times of different queue sets are not comparable, so this is lottery scheduling. Each set draws
-- from an exponential distribution, and the lowest wins. The weights give every group equal expected tokens.
function queue_set_cursor.choose_cursor(cursors)
  local chosen_cursor, lowest_draw
  for _, cursor in ipairs(cursors) do
    local group_queue = load_current_queue(cursor)
    if group_queue then
      if #cursors == 1 then return cursor end
      local job_tokens = fair_queue.estimate_tokens(group_queue.first_job)
      local draw = -math.log(1 - math.random()) * job_tokens / count_groups(cursor)
      if not chosen_cursor or draw < lowest_draw then chosen_cursor, lowest_draw = cursor, draw end
    end
  end
  return chosen_cursor
end

-- Skips the current group queue for the remainder of this claim.
function queue_set_cursor.skip_queue(cursor)
  cursor.current_queue, cursor.skipped_count = nil, cursor.skipped_count + 1
end

-- Removes the first job of the current group queue. Its group is charged for it only if it `is_claimed`. The
-- queue is then scored for its next job, or removed from its set if it is empty.
function queue_set_cursor.pop_job(cursor, is_claimed)
  local group_queue = cursor.current_queue
  local job_tokens = fair_queue.estimate_tokens(group_queue.first_job)
  local start_time, finish_time = group_queue.finish_time - job_tokens, group_queue.finish_time
  if is_claimed then
    -- The virtual time advances by one group's share of the job, is clamped to the job's own virtual start
    -- and finish times, and never decreases.
    local advanced_time = math.max(cursor.virtual_time + job_tokens / count_groups(cursor), start_time)
    cursor.virtual_time = math.max(cursor.virtual_time, math.min(advanced_time, finish_time))
  end
  redis.call('ZREM', group_queue.key, group_queue.first_job.id)
  cursor.current_queue, group_queue.first_job = nil, fair_queue.peek_job(group_queue)

  local next_start_time = is_claimed and finish_time or start_time
  if group_queue.first_job then
    local next_finish_time = next_start_time + fair_queue.estimate_tokens(group_queue.first_job)
    redis.call('ZADD', cursor.set_key, next_finish_time, group_queue.group)
  else
    deactivate_queue(cursor, group_queue, next_start_time)
  end
end

-- Stores the queue set's virtual time if it has changed.
function queue_set_cursor.save(cursor)
  if cursor.virtual_time ~= cursor.saved_virtual_time then
    redis.call('HSET', Keys.virtual_times, cursor.set_name, cursor.virtual_time)
  end
end

return queue_set_cursor
