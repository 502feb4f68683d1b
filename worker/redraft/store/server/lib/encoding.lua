-- Formatting numbers, and decoding JSON that a producer wrote and that may be invalid.
local encoding = {}

-- Formats `number` as an integer. Lua and Redis format every number as a float, which is several times
-- slower.
function encoding.format_integer(number) return string.format('%d', number) end

-- Returns `value` if it is a table, and otherwise an empty table.
function encoding.to_table(value) return type(value) == 'table' and value or {} end

-- Decodes `json` to a table, which is empty if `json` is missing, invalid or a scalar.
function encoding.decode_object(json)
  local _, value = pcall(cjson.decode, json or '')
  return encoding.to_table(value)
end

return encoding
