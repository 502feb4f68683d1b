-- Storing and publishing a job's events.
--
-- An event's `body` is a JSON object. Fields are added by string concatenation, because cjson does not
-- preserve every value that it decodes and encodes.
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')

local events = {}

local SMALL_LOG_BYTES = 32e3

-- Returns `body` with `job_id` and `at` appended, and with `prefix` in place of its opening brace.
local function build_event(job_id, prefix, body)
  return prefix .. string.sub(body, 2, -2)
    .. ',"job_id":' .. cjson.encode(job_id) .. ',"at":' .. encoding.format_integer(clock.now_ms) .. '}'
end

-- Publishes a live event, which is not stored.
function events.publish(job_id, body)
  redis.call('PUBLISH', Keys.events_channel .. job_id, build_event(job_id, '{"v":1,', body))
end

-- Publishes a `waiting` event, which is not stored. `until_ms` is the end of the wait, or nil if unknown.
function events.publish_waiting(job_id, reason, until_ms)
  events.publish(job_id, string.format('{"type":"waiting","reason":%s,"until":%s}',
    cjson.encode(reason), until_ms and encoding.format_integer(until_ms) or 'null'))
end

-- Increments `job.last_seq`, stores the event in the job's log under that number, and publishes it. The
-- caller must save `job.last_seq`.
function events.append(job, body)
  job.last_seq = job.last_seq + 1
  local seq = encoding.format_integer(job.last_seq)
  local event = build_event(job.id, '{"v":1,"seq":' .. seq .. ',', body)
  redis.call('XADD', Keys.event_log .. job.id, '0-' .. seq, 'event', event)
  redis.call('PUBLISH', Keys.events_channel .. job.id, event)
end

-- Compacts the log of a finished job, and sets its TTL.
function events.close_log(job, expires_at_ms)
  local log_key = Keys.event_log .. job.id
  -- Redis preallocates up to 4 KB at the end of a stream, but not in a copy. That matters only in a small log.
  if job.request_bytes + job.stored_bytes < SMALL_LOG_BYTES then
    redis.call('COPY', log_key, Keys.scratch, 'REPLACE')
    redis.call('RENAME', Keys.scratch, log_key)
  end
  redis.call('PEXPIREAT', log_key, expires_at_ms)
end

return events
