"""Recommending changes to the configuration of a supported Redis server."""

from redraft.store.server.connection import Connection
from redraft.store.server.requirements import parse_info

_HIGH_MEMORY_FRACTION = 0.8


async def read_configuration_hints(connection: Connection) -> list[str]:
    """Return a message for each setting that puts jobs or results at risk."""
    server_info = parse_info(await connection.execute("INFO"))
    hints = []
    if server_info.get("aof_enabled") == "0":
        hints.append(
            "a crash of Redis would lose the jobs since its last snapshot; set appendonly yes"
        )
    if (policy := server_info.get("maxmemory_policy", "")).startswith("volatile"):
        hints.append(f"maxmemory-policy {policy} can evict unread results; set it to noeviction")
    used_bytes, max_bytes = (
        int(server_info.get("used_memory", 0)),
        int(server_info.get("maxmemory", 0)),
    )
    if max_bytes and used_bytes > _HIGH_MEMORY_FRACTION * max_bytes:
        hints.append(
            f"{used_bytes / max_bytes:.0%} of maxmemory is in use; "
            "increase maxmemory, or decrease retention"
        )
    return hints
