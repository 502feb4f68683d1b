-- Buffered ZADD and ZREM. One command with many members costs far less than one command per member.
-- A script must call `flush` before it reads a buffered key, and before it returns.
local batches = {}

local pending_arguments = { ZADD = {}, ZREM = {} }  -- By command, then by key.

local function get_pending_arguments(command, key)
  local arguments_by_key = pending_arguments[command]
  arguments_by_key[key] = arguments_by_key[key] or {}
  return arguments_by_key[key]
end

function batches.buffer_zrem(key, member) table.insert(get_pending_arguments('ZREM', key), member) end

function batches.buffer_zadd(key, score, member)
  local command_arguments = get_pending_arguments('ZADD', key)
  table.insert(command_arguments, score)
  table.insert(command_arguments, member)
end

function batches.flush()
  for command, arguments_by_key in pairs(pending_arguments) do
    for key, command_arguments in pairs(arguments_by_key) do
      redis.call(command, key, unpack(command_arguments))
      arguments_by_key[key] = nil
    end
  end
end

return batches
