-- Wrappers for Redis commands.
local commands = {}

-- Like GET, but returns a placeholder for a key of another type. A producer may have written any type,
-- and that must not abort the script.
function commands.get_string(key)
  local reply = redis.pcall('GET', key)
  if type(reply) == 'table' then return 'not a Redis string' end
  return reply
end

-- Like HMGET, but returns a table keyed by field name. A missing field is false.
function commands.get_hash_fields(key, field_names)
  local values, fields = redis.call('HMGET', key, unpack(field_names)), {}
  for index = 1, #field_names do fields[field_names[index]] = values[index] end
  return fields
end

-- Allows the script's later writes even if Redis has reached `maxmemory`. Redis checks the limit only at
-- a script's first write, and always accepts a DEL. No key has the name of this channel.
function commands.bypass_memory_limit() redis.call('DEL', Keys.cancel_channel) end

return commands
