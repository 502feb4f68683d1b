-- Deletes a group's hash and indexes after its jobs were deleted, unless a new job has joined it since.
local expiry = require('server.lib.expiry')

local group = unpack(ARGV)

if redis.call('EXISTS', Keys.group_members .. 'unfinished:' .. group) == 0 then
  expiry.delete_keys(
    Keys.group .. group, Keys.orphaned_jobs .. group, Keys.expired_members .. group, Keys.dry_runs .. group)
end
