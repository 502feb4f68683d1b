-- Reads a batch of values that may be large, and stops once the reply is large.
-- ARGV: for each read, its kind (a key of `readers`), a Redis key, and two integer parameters.
-- Returns the values of the first reads, and always at least one.
local arguments = require('server.lib.arguments')
local commands = require('server.lib.commands')

local MAX_REPLY_BYTES, MAX_LOG_PAGE_BYTES = 1e6, 64e3
local reply_bytes = 0

-- Adds the size of `value` to that of the reply, and returns `value`.
local function record_size(value)
  reply_bytes = reply_bytes + #(value or '')
  return value
end

local readers = {}

function readers.get(key) return record_size(commands.get_string(key)) end

function readers.get_and_refresh_ttl(key, ttl_ms) return record_size(redis.call('GETEX', key, 'PX', ttl_ms)) end

-- Returns { 1 if more events may follow and otherwise 0, the events after `after_seq` }.
function readers.get_log_page(key, after_seq, max_count)
  local events, max_reply_bytes = {}, reply_bytes + MAX_LOG_PAGE_BYTES
  while #events < tonumber(max_count) and reply_bytes < max_reply_bytes do
    local entry = redis.call('XRANGE', key, '0-' .. (after_seq + #events + 1), '+', 'COUNT', 1)[1]
    if not entry then return { 0, events } end
    local _, event = unpack(entry[2])
    -- A large event is returned in a separate page, so that a consumer which stalls on an earlier event does not
    -- keep it in memory.
    if #events > 0 and reply_bytes + #event > max_reply_bytes then break end
    events[#events + 1] = record_size(event)
  end
  return { 1, events }
end

local values = {}
for _, kind, key, first_parameter, second_parameter in arguments.iter_records(1, 4) do
  values[#values + 1] = readers[kind](key, first_parameter, second_parameter)
  if reply_bytes >= MAX_REPLY_BYTES then break end
end
return values
