"""Typed calls to this package's Lua scripts.

*Stored format 1* is the first layout of redraft's data in Redis.
"""

from typing import NamedTuple

from redraft.store.server.connection import Connection


class MigrationStatus(NamedTuple):
    has_outdated_workers: bool
    """Whether a worker of an earlier version is live, and may write more data to migrate."""
    is_format_1_migrated: bool


async def read_migration_status(connection: Connection) -> MigrationStatus:
    flags = await connection.run_script("migrations/read_migration_status")
    return MigrationStatus(*map(bool, flags))


async def migrate_format_1(connection: Connection) -> bool:
    """Convert one batch of data in stored format 1. Return whether unconverted data remains."""
    return bool(await connection.run_script("migrations/migrate_format_1"))


async def replace_ttls(connection: Connection, *, cursor: str, key_pattern: str) -> str | None:
    """Replace the TTLs that earlier versions set by expiry index entries, for one SCAN page.

    Return the next cursor, which is "0" after the last page, or None to repeat the page.
    """
    next_cursor: str | None = await connection.run_script(
        "migrations/replace_ttls", cursor, key_pattern
    )
    return next_cursor
