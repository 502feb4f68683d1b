"""Deciding when the migrations run.

Each runs in bounded, idempotent batches, so it may be interrupted or run by several processes.

There are two: converting *stored format 1*, the first layout of the data in Redis; and replacing
the Redis TTLs that earlier versions set by entries in redraft's own expiry index.
"""

import time

from redraft.store.migrations import scripts
from redraft.store.server.connection import Connection

_TTL_RESCAN_INTERVAL_SECONDS = 3600
"""Clients of an earlier version set TTLs too, and cannot be detected."""
_MIN_INTERVAL_TO_SCAN_DURATION_RATIO = 20
"""Limits the fraction of Redis's time that repeated scans of a large database use."""


class Migrator:
    """Runs the migrations on the fleet's leader."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._next_ttl_scan_at = self._earliest_ttl_scan_at = float("-inf")

    async def run_if_due(self) -> None:
        """Convert any data in stored format 1, and then replace TTLs if a scan is due."""
        status = await ensure_format_1_migrated(self._connection)
        await self._replace_ttls_if_due(has_outdated_workers=status.has_outdated_workers)

    async def _replace_ttls_if_due(self, *, has_outdated_workers: bool) -> None:
        """Run `_replace_ttls` if a scan is due.

        A scan is due at startup, while `has_outdated_workers` is true, once after that, and then
        hourly.
        """
        if has_outdated_workers:
            self._next_ttl_scan_at = self._earliest_ttl_scan_at
        if (started_at := time.monotonic()) < self._next_ttl_scan_at:
            return
        await self._replace_ttls()
        now = time.monotonic()
        self._earliest_ttl_scan_at = now + _MIN_INTERVAL_TO_SCAN_DURATION_RATIO * (now - started_at)
        interval_seconds = 0 if has_outdated_workers else _TTL_RESCAN_INTERVAL_SECONDS
        self._next_ttl_scan_at = self._earliest_ttl_scan_at + interval_seconds

    async def _replace_ttls(self) -> None:
        """Protect the keys that earlier versions stored with a TTL from eviction."""
        key_pattern, cursor = f"{self._connection.keys.prefix}redraft:*", "0"
        while True:
            next_cursor = await scripts.replace_ttls(
                self._connection, cursor=cursor, key_pattern=key_pattern
            )
            if next_cursor == "0":
                return
            cursor = next_cursor or cursor


async def ensure_format_1_migrated(connection: Connection) -> scripts.MigrationStatus:
    """Convert any data in stored format 1, and return the status from before the conversion.

    Redis records when the migration is complete, after which a call only reads that record.
    Until then each call continues from the stored cursor. See lib/migration_state.lua.
    """
    status = await scripts.read_migration_status(connection)
    has_more = status.has_outdated_workers or not status.is_format_1_migrated
    while has_more:
        has_more = await scripts.migrate_format_1(connection)
    return status
