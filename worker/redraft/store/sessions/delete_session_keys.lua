-- Deletes a session's state and history, after the jobs of its turns were deleted.
local expiry = require('server.lib.expiry')

local session = unpack(ARGV)

expiry.delete_keys(Keys.session .. session, Keys.history .. session)
-- Redis has deleted the emptied set, but its expiry entry remains.
if redis.call('EXISTS', Keys.finished_turns .. session) == 0 then expiry.delete_keys(Keys.finished_turns .. session) end
