"""Writing some of a Redis server's keys to its snapshot file.

The caller deletes all other keys from the database first.
"""

from redraft.store.server.connection import Connection

_SCAN_COUNT = 1000


async def delete_keys_except(connection: Connection, retained_prefixes: tuple[str, ...]) -> None:
    """Delete every key that has none of `retained_prefixes`, including other programs' keys."""
    cursor = None
    while cursor != "0":
        cursor, scanned_keys = await connection.execute("SCAN", cursor or 0, "COUNT", _SCAN_COUNT)
        if other_keys := [key for key in scanned_keys if not key.startswith(retained_prefixes)]:
            await connection.execute("DEL", *other_keys)


async def save_snapshot(connection: Connection) -> None:
    """Write the RDB file. The server is blocked during the write."""
    await connection.execute("SAVE")
