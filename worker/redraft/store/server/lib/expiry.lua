-- Key expiry without a Redis TTL.
--
-- A `volatile-*` policy may evict any key that has a TTL, so only finished jobs, cached replies and
-- scheduling hints have one. Every other key with a limited lifetime is listed in the sorted set
-- Keys.key_expiries, scored by its expiry time, and queue/remove_expired_entries.lua deletes it.
local clock = require('server.lib.clock')
local encoding = require('server.lib.encoding')

local expiry = {}

-- Sets the expiry time of `key`, in place of any earlier or later one, and removes any Redis TTL.
function expiry.set_key_expiry(key, expires_at_ms)
  redis.call('PERSIST', key)
  redis.call('ZADD', Keys.key_expiries, encoding.format_integer(expires_at_ms), key)
end

-- Like `set_key_expiry`, but keeps an existing expiry time that is later, including that of a Redis TTL.
function expiry.extend_key_expiry(key, expires_at_ms)
  local ttl_expires_at_ms = redis.call('PEXPIRETIME', key)
  if ttl_expires_at_ms > 0 then redis.call('PERSIST', key) end
  local latest_expiry_ms = math.max(tonumber(expires_at_ms), ttl_expires_at_ms)
  redis.call('ZADD', Keys.key_expiries, 'GT', encoding.format_integer(latest_expiry_ms), key)
end

-- Deletes the given keys and their entries in Keys.key_expiries.
function expiry.delete_keys(...)
  redis.call('ZREM', Keys.key_expiries, ...)
  redis.call('UNLINK', ...)
end

-- Returns the suffix of `key` after `prefix`, or false if it has another prefix.
local function strip_prefix(key, prefix)
  return string.sub(key, 1, #prefix) == prefix and string.sub(key, #prefix + 1)
end

-- Returns whether `key` belongs to a group with a cap or an unfinished job, or to a session with an
-- unfinished turn. A new expiry time is set when that condition ends.
local function is_key_in_use(key)
  local group = strip_prefix(key, Keys.group)
  if group then
    local token_cap, cost_cap = unpack(redis.call('HMGET', key, 'cap', 'cost_cap'))
    return token_cap or cost_cap or redis.call('EXISTS', Keys.group_members .. 'unfinished:' .. group) == 1
  end
  local session = strip_prefix(key, Keys.session) or strip_prefix(key, Keys.history)
  return session and redis.call('EXISTS', Keys.unfinished_turns .. session) == 1
end

-- Deletes `key` if its expiry time has passed. A key that is in use only loses its expiry time, and a key
-- with a Redis TTL takes that as its expiry time. Call this before reading a key whose lifetime users can
-- observe, because the periodic removal runs only while a worker does. Returns the expiry time if it has one
-- that has not passed.
function expiry.delete_if_expired(key)
  local expires_at_ms = tonumber(redis.call('ZSCORE', Keys.key_expiries, key))
  if not expires_at_ms or expires_at_ms >= clock.now_ms then return expires_at_ms end
  redis.call('ZREM', Keys.key_expiries, key)  -- As the first write, this bypasses the memory limit.
  if redis.call('PEXPIRETIME', key) > 0 then  -- An earlier version has rewritten the key, with a TTL.
    expiry.extend_key_expiry(key, clock.now_ms)
  elseif not is_key_in_use(key) then
    redis.call('UNLINK', key)
  end
  return nil
end

-- Adds `member` to the sorted set `key` until `expires_at_ms`, or until its existing time if that is later.
-- It also removes the expired members. The set expires with its last member.
function expiry.add_expiring_member(key, member, expires_at_ms)
  redis.call('ZREMRANGEBYSCORE', key, '-inf', clock.now_ms - 1)
  redis.call('ZADD', key, 'GT', expires_at_ms, member)
  expiry.extend_key_expiry(key, expires_at_ms)
end

return expiry
