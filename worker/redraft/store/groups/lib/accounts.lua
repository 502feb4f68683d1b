-- A group's usage, reservations and caps, which are stored in its hash. Costs are in nanodollars.
--
-- A cap limits the total tokens or cost of the group's jobs. A reservation is the upper bound on the usage of
-- one model call in flight.
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')
local expiry = require('server.lib.expiry')

local accounts = {}

local IDLE_GROUP_TTL_MS = 30 * clock.DAY_MS
local loaded_accounts = {}

-- Returns the account of `group`. Later calls in the same script return the same table.
function accounts.load(group)
  if not loaded_accounts[group] then
    local token_cap, cost_cap, tokens, cost, unpriced_tokens,
      reserved_tokens, reserved_cost, last_reserved_tokens, last_reserved_cost
    = unpack(redis.call('HMGET', Keys.group .. group,
      'cap', 'cost_cap', 'tokens', 'cost', 'unpriced',
      'reserved', 'reserved_cost', 'last_reserved', 'last_reserved_cost'))
    tokens = tonumber(tokens) or 0
    loaded_accounts[group] = {
      token_cap = tonumber(token_cap),
      cost_cap = tonumber(cost_cap),
      tokens = tokens,
      cost = tonumber(cost) or 0,
      unpriced_tokens = tonumber(unpriced_tokens) or tokens,  -- Stored format 1 has no prices.
      -- The sum of the upper bounds of the calls in flight.
      reserved_tokens = tonumber(reserved_tokens) or 0,
      reserved_cost = tonumber(reserved_cost) or 0,
      -- The upper bound of the latest call.
      last_reserved_tokens = tonumber(last_reserved_tokens) or 0,
      last_reserved_cost = tonumber(last_reserved_cost) or 0,
    }
  end
  return loaded_accounts[group]
end

-- Adds each value of `increments` to the account's field of the same name, and saves the account.
function accounts.increment(group, increments)
  local account = accounts.load(group)
  for name, increment in pairs(increments) do account[name] = account[name] + increment end
  local format_integer = encoding.format_integer
  redis.call('HSET', Keys.group .. group,
    'tokens', format_integer(account.tokens),
    'cost', format_integer(account.cost),
    'unpriced', format_integer(account.unpriced_tokens),
    'reserved', format_integer(account.reserved_tokens),
    'reserved_cost', format_integer(account.reserved_cost),
    'last_reserved', format_integer(account.last_reserved_tokens),
    'last_reserved_cost', format_integer(account.last_reserved_cost))
end

-- Adds `call_count` reservations, each the size of the latest, to the loaded account. They are not saved.
function accounts.assume_reservations(group, call_count)
  local account = accounts.load(group)
  account.reserved_tokens = account.reserved_tokens + call_count * account.last_reserved_tokens
  account.reserved_cost = account.reserved_cost + call_count * account.last_reserved_cost
end

-- Returns two booleans: whether the usage of `group` has reached a cap, and whether its usage plus its
-- reservations has. A call starts only while both are false, so only the last call can exceed the cap.
function accounts.check_caps(group)
  local account = accounts.load(group)
  local remaining_tokens = (account.token_cap or math.huge) - account.tokens
  local remaining_cost = (account.cost_cap or math.huge) - account.cost
  local is_cap_reached = remaining_tokens <= 0 or remaining_cost <= 0
  local is_cap_reserved = remaining_tokens <= account.reserved_tokens or remaining_cost <= account.reserved_cost
  return is_cap_reached, is_cap_reserved
end

-- If `group` has no unfinished job, makes it expire in IDLE_GROUP_TTL_MS. Returns whether it has no
-- unfinished job. A group that has a cap at its expiry time is not deleted.
function accounts.set_expiry_if_idle(group)
  local is_idle = redis.call('EXISTS', Keys.group_members .. 'unfinished:' .. group) == 0
  if is_idle then expiry.set_key_expiry(Keys.group .. group, clock.now_ms + IDLE_GROUP_TTL_MS) end
  return is_idle
end

return accounts
