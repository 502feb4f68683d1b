-- Limits the published pipelines to the versions that live workers have, and readmits the jobs that were
-- submitted before their pipeline was published. Returns 1 if more remains.
--
-- A pipeline is a named set of default request fields. Its admission fields are those that affect scheduling.
-- Readmitting a job recomputes its scheduling fields with them, and requeues it.
local encoding = require('server.lib.encoding')
local fair_queue = require('queue.lib.fair_queue')
local job_state = require('jobs.lib.job_state')
local work_limit = require('server.lib.work_limit')
local workers = require('queue.lib.workers')

-- Returns the set of versions that live workers have, for each pipeline name.
local function collect_live_versions()
  local versions_by_name = {}
  for _, worker in pairs(workers.load_live_workers()) do
    for name, version in pairs(encoding.to_table(worker.report.pipelines)) do
      versions_by_name[name] = versions_by_name[name] or {}
      versions_by_name[name][version] = true
    end
  end
  return versions_by_name
end

-- Publishes one of `live_versions`, unless one is published already. Returns its admission fields, or false.
local function publish_live_version(name, live_versions)
  local pipeline_fields_json = redis.call('HGET', Keys.pipelines, name)
  if live_versions[encoding.decode_object(pipeline_fields_json).version or ''] then return pipeline_fields_json end
  local any_live_version = next(live_versions)
  pipeline_fields_json = redis.call('HGET', Keys.admission_fields, any_live_version)
  if pipeline_fields_json then redis.call('HSET', Keys.pipelines, name, pipeline_fields_json) end
  return pipeline_fields_json
end

-- Readmits the unstarted jobs that were submitted before the pipeline `name` was published. Returns whether
-- it finished within the work limit.
local function readmit_awaiting_jobs(name, pipeline_fields_json)
  while not work_limit.is_reached() do
    work_limit.record_item()
    local job_id = redis.call('ZPOPMIN', Keys.awaiting_pipeline .. name)[1]
    if not job_id then return true end
    local job = job_state.load(job_id)
    local is_unstarted = job and not (job.status or job.lease_token or job.last_seq > 0)
    if is_unstarted and job_state.read_request(job_id).pipeline == name then
      if not job.hold_reason then fair_queue.remove_job(job) end
      require('pipelines.lib.readmission').readmit_job(job, pipeline_fields_json)
    end
  end
  return false
end

if not next(workers.load_live_workers()) then return 0 end
local live_versions_by_name = collect_live_versions()
for _, name in ipairs(redis.call('HKEYS', Keys.pipelines)) do
  if not live_versions_by_name[name] then redis.call('HDEL', Keys.pipelines, name) end
end
for name, live_versions in pairs(live_versions_by_name) do
  local pipeline_fields_json = publish_live_version(name, live_versions)
  if pipeline_fields_json and not readmit_awaiting_jobs(name, pipeline_fields_json) then return 1 end
end
return 0
