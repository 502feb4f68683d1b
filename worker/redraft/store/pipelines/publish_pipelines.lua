-- Stores a worker's pipelines, and makes them the versions under which new jobs are admitted.
-- ARGV: for each pipeline, its name, its version, its admission fields as JSON, and its definition as JSON.
--
-- A pipeline is a named set of default request fields. Its admission fields are those that affect scheduling.
local arguments = require('server.lib.arguments')

for _, name, version, admission_fields_json, pipeline_json in arguments.iter_records(1, 4) do
  redis.call('HDEL', Keys.pipelines, name)  -- As the first write, this bypasses the memory limit.
  redis.call('HSET', Keys.pipelines, name, admission_fields_json)
  redis.call('HSETNX', Keys.admission_fields, version, admission_fields_json)
  redis.call('HSETNX', Keys.pipeline_versions, version, pipeline_json)
end
