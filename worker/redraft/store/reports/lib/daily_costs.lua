-- The fleet's cost for each model since midnight UTC.
--
-- Each day has a hash. Its field '$<model>' holds the cost in nanodollars, and its field '?<model>' exists
-- if any of the model's calls had no known price.
local clock = require('server.lib.clock')
local expiry = require('server.lib.expiry')
local limiter_state = require('limiter.lib.limiter_state')

local daily_costs = {}

local current_day = math.floor(clock.now_ms / clock.DAY_MS)  -- Days since 1970.
local costs_key = Keys.daily_costs .. current_day

-- Adds a call's cost to the daily total of `model`. The model's limiter state, which every call loads,
-- records the writes that are needed only once a day. If `is_priced` is false, the model's cost for the day
-- is marked as unknown instead.
function daily_costs.record_cost(model, cost_nanodollars, is_priced)
  local limiter = limiter_state.load(model)
  if is_priced then
    redis.call('HINCRBY', costs_key, '$' .. model, cost_nanodollars)
  elseif limiter.last_unpriced_day ~= current_day then
    redis.call('HINCRBY', costs_key, '?' .. model, cost_nanodollars)
    limiter.last_unpriced_day = current_day
  end
  if limiter.last_cost_day ~= current_day then
    expiry.set_key_expiry(costs_key, (current_day + 1) * clock.DAY_MS)
    limiter.last_cost_day = current_day
  end
end

-- Returns each model's cost in dollars, or JSON's null if any of its calls had no known price.
function daily_costs.read_costs()
  local fields_and_costs, dollars_by_model = redis.call('HGETALL', costs_key), {}
  for index = 1, #fields_and_costs, 2 do
    local field, cost_nanodollars = fields_and_costs[index], fields_and_costs[index + 1]
    local marker, model = string.sub(field, 1, 1), string.sub(field, 2)
    if marker == '$' then
      dollars_by_model[model] = dollars_by_model[model] or cost_nanodollars / Constants.NANODOLLARS_PER_DOLLAR
    else
      dollars_by_model[model] = cjson.null
    end
  end
  return dollars_by_model
end

return daily_costs
