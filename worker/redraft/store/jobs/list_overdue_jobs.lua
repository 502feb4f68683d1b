-- Returns the ids of up to 200 jobs whose deadline has passed.
local clock = require('server.lib.clock')

return redis.call('ZRANGEBYSCORE', Keys.deadlines, '-inf', clock.now_ms, 'LIMIT', 0, 200)
