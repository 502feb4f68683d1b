-- Reading a variable number of script arguments.
local arguments = {}

-- Iterates over ARGV from `first_index` in records of `field_count` arguments. Each step yields the
-- record's zero-based index, followed by its fields.
function arguments.iter_records(first_index, field_count)
  local record_index = -1
  return function()
    record_index = record_index + 1
    local start_index = first_index + record_index * field_count
    if start_index > #ARGV then return nil end
    return record_index, unpack(ARGV, start_index, start_index + field_count - 1)
  end
end

return arguments
