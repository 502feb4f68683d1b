-- Returns { a session's fields as alternating names and values, its number of messages, its number of
-- unfinished turns }. An expired session has no fields or messages.
local expiry = require('server.lib.expiry')

local session = unpack(ARGV)

expiry.delete_if_expired(Keys.session .. session)
expiry.delete_if_expired(Keys.history .. session)
return {
  redis.call('HGETALL', Keys.session .. session),
  redis.call('LLEN', Keys.history .. session),
  redis.call('ZCARD', Keys.unfinished_turns .. session),
}
