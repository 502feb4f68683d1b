"""Checking that a Redis server supports everything that redraft needs."""

import re
from functools import cache

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ResponseError

from redraft.protocol.errors import SetupError
from redraft.store.keys import Keys
from redraft.store.server.redis_server import RedisServer
from redraft.store.server.script_loader import LUA_ROOT

_MIN_MAJOR_VERSION = 7
_SUPPORTED_SERVER_HINT = "use Redis 7 or newer, or Valkey, with one primary and cluster mode off"
_PROBE_SCRIPT = """
for _, key in ipairs(ARGV) do redis.call('PEXPIRETIME', key) end
return cjson.encode(cmsgpack.unpack(cmsgpack.pack(redis.call('TIME'))))
"""
"""Like every script, the probe accesses undeclared keys in different cluster slots. It writes
nothing, so that a full server passes."""


async def check_server_requirements(
    socket: AbstractConnection, server: RedisServer, keys: Keys
) -> bool:
    """Raise SetupError if the server is unsupported. Return False if it is too busy to check."""
    required_commands = _list_required_commands()
    probe_keys = (keys.envelope, keys.result, keys.normal_queue, keys.event_log, keys.job_state)
    commands = [
        ("INFO",),  # Managed services block CONFIG, and INFO has the same settings.
        ("COMMAND", "INFO", *required_commands),
        ("EVAL", _PROBE_SCRIPT, 0, *probe_keys),
    ]
    await socket.send_packed_command(socket.pack_commands(commands), check_health=False)
    info_reply, command_reply, probe_reply = [await _read_reply_or_error(socket) for _ in commands]

    # A supported server may still deny INFO or COMMAND to this user.
    server_info = parse_info(info_reply) if isinstance(info_reply, str) else {}
    missing_commands = []
    if isinstance(command_reply, list):
        descriptions = zip(required_commands, command_reply, strict=False)
        missing_commands = [name for name, description in descriptions if not description]
    if reason := _find_unsupported_reason(server_info, missing_commands):
        raise SetupError(f"Redis at {server.display_url} {reason}")
    if not isinstance(probe_reply, ResponseError):
        return True
    if isinstance(server.translate_error(probe_reply), SetupError):
        raise SetupError(
            f"Redis at {server.display_url} rejected a Lua script that accesses undeclared keys, "
            f"which redraft requires ({probe_reply}); allow such scripts in the user's ACL, or "
            f"{_SUPPORTED_SERVER_HINT}"
        )
    return False


def parse_info(info_reply: str) -> dict[str, str]:
    """Parse the reply to the INFO command."""
    return dict(line.split(":", 1) for line in info_reply.splitlines() if ":" in line)


def _find_unsupported_reason(
    server_info: dict[str, str], missing_commands: list[str]
) -> str | None:
    """Return why the server is unsupported, as text to follow "Redis at <URL>"; or None."""
    if server_info.get("cluster_enabled") == "1":
        return (
            f"is a Redis Cluster, where a script cannot access every key; {_SUPPORTED_SERVER_HINT}"
        )
    version = server_info.get("redis_version")
    if version and int(version.split(".")[0]) < _MIN_MAJOR_VERSION:
        return f"is version {version}; {_SUPPORTED_SERVER_HINT}"
    if missing_commands:
        command_names = ", ".join(missing_commands)
        return f"is missing required commands ({command_names}); {_SUPPORTED_SERVER_HINT}"
    if (policy := server_info.get("maxmemory_policy", "")).startswith("allkeys"):
        return f"has maxmemory-policy {policy}, which can evict waiting jobs; set it to noeviction"
    return None


@cache
def _list_required_commands() -> list[str]:
    """Return the required Redis commands, extracted from the Lua source to stay current."""
    lua_source = "".join(path.read_text("utf-8") for path in LUA_ROOT.rglob("*.lua"))
    script_commands = re.findall(r"redis\.p?call\('(\w+)'", lua_source)
    return sorted({*script_commands, "EVAL", "EVALSHA", "MULTI", "EXEC", "SUBSCRIBE"})


async def _read_reply_or_error(socket: AbstractConnection) -> object:
    try:
        return await socket.read_response()
    except ResponseError as error:
        return error
