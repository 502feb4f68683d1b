-- The live workers, and which of them may claim the jobs of a queue set.
--
-- A worker that cannot run a job gives it a route (see fleet/job/routing.py), which becomes part of the name
-- of its queue set. A route is a prefix, followed by the config hashes of the workers that it excludes:
--   ?   they may claim the job again once no other worker is live
--   !   they never claim it
--
-- A queue set has the waiting jobs of one priority, mode, route and model. Workers with equal config hashes
-- can run the same jobs. A draining worker is shutting down, and does not count as another live worker.
local clock = require('server.lib.clock')

local workers = {}

local live_workers

-- Returns { report = its `WorkerReport`, report_json = the same as JSON } for each live worker, by id.
function workers.load_live_workers()
  if not live_workers then
    live_workers = {}
    for _, worker_id in ipairs(redis.call('ZRANGEBYSCORE', Keys.workers, clock.now_ms, '+inf')) do
      local report_json = redis.call('GET', Keys.worker_report .. worker_id)
      if report_json then
        live_workers[worker_id] = { report = cjson.decode(report_json), report_json = report_json }
      end
    end
  end
  return live_workers
end

-- Returns whether `predicate` is true for the report of any live worker that is not draining.
local function has_active_worker(predicate)
  for _, worker in pairs(workers.load_live_workers()) do
    if not worker.report.draining and predicate(worker.report) then return true end
  end
  return false
end

function workers.has_model(report, model)
  for _, worker_model in ipairs(report.models) do
    if worker_model == model then return true end
  end
  return false
end

-- Returns whether any live worker that is not draining has `model`.
function workers.is_model_served(model)
  return has_active_worker(function(report) return workers.has_model(report, model) end)
end

-- Returns whether `route` does not exclude `config_hash`. A worker of an earlier version has no config hash,
-- and ignores the queue sets that have a route.
local function is_allowed_by_route(route, config_hash)
  return config_hash and not string.find(route, config_hash, 1, true)
end

-- Returns whether the worker with `config_hash` may claim the jobs that have `route`.
function workers.is_route_open(route, config_hash)
  if is_allowed_by_route(route, config_hash) then return true end
  return string.sub(route, 1, 1) == '?'
    and not has_active_worker(function(report) return is_allowed_by_route(route, report.config_hash) end)
end

return workers
