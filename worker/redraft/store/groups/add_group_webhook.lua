-- Registers `webhook` to be notified when the last job of `group` finishes. If that has already
-- happened, the message is added to the outbox immediately.
local accounts = require('groups.lib.accounts')
local counts = require('groups.lib.counts')
local expiry = require('server.lib.expiry')
local outbox = require('webhooks.lib.outbox')

local group, webhook = unpack(ARGV)

local group_key, webhook_line = Keys.group .. group, '\n' .. webhook .. '\n'
expiry.delete_if_expired(group_key)
local webhook_lines = redis.call('HGET', group_key, 'webhooks') or ''
if not string.find(webhook_lines, webhook_line, 1, true) then
  redis.call('HSET', group_key, 'webhooks', webhook_lines .. webhook_line)
end

-- A group's token count outlives its jobs. A group with neither is still waiting for its first job.
local _, job_count = counts.build_json(group)
local has_started = job_count > 0 or accounts.load(group).tokens > 0
if accounts.set_expiry_if_idle(group) and has_started then outbox.add_group_messages(group) end
