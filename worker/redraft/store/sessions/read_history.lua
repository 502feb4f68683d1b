-- Returns a range of a session's messages, with LRANGE's inclusive indexes. An expired session has none.
local expiry = require('server.lib.expiry')

local session, first_index, last_index = unpack(ARGV)

expiry.delete_if_expired(Keys.session .. session)
expiry.delete_if_expired(Keys.history .. session)
return redis.call('LRANGE', Keys.history .. session, first_index, last_index)
