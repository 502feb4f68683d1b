-- Returns { 1 if a worker of an earlier version is live, 1 if migrate_format_1.lua has completed }.
local migration_state = require('migrations.lib.migration_state')
local outdated_workers = require('migrations.lib.outdated_workers')

return { outdated_workers.is_any_live() and 1 or 0, migration_state.is_complete() and 1 or 0 }
