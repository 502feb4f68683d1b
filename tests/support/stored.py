"""Dumps Redis as a list of commands, and restores the snapshots in tests/stored/."""

import time
from itertools import chain

APPS = "tests.support.apps:app"
"""The value of REDRAFT_APPS with which the snapshots were written."""
_SHORT_LIVED_PREFIXES = (
    "arq:in-progress:",
    "redraft:limiter:",
    "redraft:worker",
    "redraft:receipt:",
    "redraft:probe:",
)
_EXPIRY_INDEX_PREFIXES = (
    "redraft:expiries",
    "redraft:member-expiries",
    "redraft:key-expiries",
    "redraft:expired-members:",
    "redraft:dry-runs:",
    "redraft:past-turns:",
    "redraft:remains:",
)
_READ_COMMANDS_BY_TYPE = {
    "string": ("GET",),
    "hash": ("HGETALL",),
    "list": ("LRANGE", 0, -1),
    "set": ("SMEMBERS",),
    "zset": ("ZRANGE", 0, -1, "WITHSCORES"),
    "stream": ("XRANGE", "-", "+"),
}


async def _dump_key(redis, key):
    """Return the commands that recreate the value of `key`."""
    key_type = await redis.type(key)
    if key_type == "none":  # The key expired after it was listed.
        return []
    read_command, *arguments = _READ_COMMANDS_BY_TYPE[key_type]
    value = await redis.execute_command(read_command, key, *arguments)
    match key_type:
        case "string":
            return [["SET", key, value]]
        case "hash":
            return [["HSET", key, *field] for field in value.items()]
        case "zset":
            score_member_pairs = zip(value[1::2], value[::2], strict=True)
            return [["ZADD", key, *pair] for pair in score_member_pairs]
        case "stream":
            return [
                ["XADD", key, entry_id, *chain.from_iterable(fields.items())]
                for entry_id, fields in value
            ]
        case "list":
            return [["RPUSH", key, *value]]
        case "set":
            return [["SADD", key, *value]]


async def list_keys_containing(redis, text):
    keys = [key for key in await redis.keys() if not key.startswith(_SHORT_LIVED_PREFIXES)]
    return [key for key in keys if text in str(await _dump_key(redis, key))]


async def dump_commands(redis):
    """Return the commands that recreate every key without one of `_SHORT_LIVED_PREFIXES`."""
    commands = []
    for key in sorted(await redis.keys()):
        if not key.startswith(_SHORT_LIVED_PREFIXES):
            commands += await _dump_key(redis, key)
            if (ttl_ms := await redis.pttl(key)) > 0:
                commands.append(["PEXPIRE", key, ttl_ms])
    return commands


async def restore_commands(redis, commands):
    for command, key, *arguments in commands:
        # An expiry time in the past would make a worker remove the entry immediately.
        if command == "ZADD" and key.startswith(_EXPIRY_INDEX_PREFIXES):
            arguments[0] = (time.time() + 3600) * 1000
        await redis.execute_command(command, key, *arguments)
