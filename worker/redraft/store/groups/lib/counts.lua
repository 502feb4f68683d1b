-- A group's job counts and usage, as reported to users.
local accounts = require('groups.lib.accounts')
local job_state = require('jobs.lib.job_state')

local counts = {}

-- Returns the `GroupCounts` (see protocol/reports.py) of `group` as JSON, and its total number of jobs.
function counts.build_json(group)
  local account, group_key = accounts.load(group), Keys.group .. group
  local cost_dollars = account.unpriced_tokens == 0 and account.cost / Constants.NANODOLLARS_PER_DOLLAR
  local cost_cap_dollars = account.cost_cap and account.cost_cap / Constants.NANODOLLARS_PER_DOLLAR
  local json = string.format('{"tokens":%d,"token_cap":%s,"cost":%s,"cost_cap":%s',
    account.tokens, redis.call('HGET', group_key, 'cap') or 'null',
    cjson.encode(cost_dollars or cjson.null), cjson.encode(cost_cap_dollars or cjson.null))

  local total_count, total_expired_count = 0, 0
  for _, status in ipairs { 'unfinished', unpack(job_state.FINISHED_STATUSES) } do
    local expired_count = tonumber(redis.call('HGET', group_key, 'expired:' .. status)) or 0
    local job_count = redis.call('ZCARD', Keys.group_members .. status .. ':' .. group) + expired_count
    json = string.format('%s,"%s":%d', json, status, job_count)
    total_count, total_expired_count = total_count + job_count, total_expired_count + expired_count
  end
  return string.format('%s,"expired":%d}', json, total_expired_count), total_count
end

return counts
