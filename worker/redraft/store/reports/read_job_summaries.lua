-- Describes jobs without reading their texts.
-- ARGV: job ids. Returns for each its `JobSummary` (see protocol/reports.py) as JSON without the id, or nil.
local commands = require('server.lib.commands')
local waits = require('reports.lib.waits')

local job_ids = ARGV

-- Converts false and '' to nil, so that cjson omits the field.
local function omit_if_empty(value) return value and value ~= '' and value or nil end

-- Returns the fields of a `JobSummary`. `at` is the finish time or, for an unfinished job, the due time. An
-- unfinished job is 'running' or 'waiting', and has any reason for its wait, its progress and its usage.
local function build_summary(job)
  local stored_fields = commands.get_hash_fields(job.key, { 'at', 'error', 'retried_as', 'progress', 'usage' })
  local summary = {
    status = job.status, at = tonumber(stored_fields.at) or waits.get_due_timestamp(job),
    kind = omit_if_empty(job.kind), group = omit_if_empty(job.group),
    error = omit_if_empty(stored_fields.error), retried_as = omit_if_empty(stored_fields.retried_as),
  }
  if job.status then return summary end

  local wait, worker_id = waits.explain_wait(job)
  summary.status, summary.worker = wait and 'waiting' or 'running', worker_id
  if wait then summary.reason, summary.detail, summary['until'] = wait.reason, wait.detail, wait.until_ms end
  if stored_fields.progress then summary.progress = cjson.decode(stored_fields.progress) end
  if stored_fields.usage then summary.usage = cjson.decode(stored_fields.usage) end
  return summary
end

local summaries = {}
for index, job_id in ipairs(job_ids) do
  local job = waits.load_job_or_queue_entry(job_id)
  summaries[index] = job and cjson.encode(build_summary(job)) or false
end
return summaries
