"""Limiting how often the fleet probes a model that may be unavailable."""

import asyncio
from functools import partial

from redraft.store.server.connection import Connection

_PROBE_INTERVAL_MS = 250


async def acquire_probe_permit(connection: Connection, model: str) -> None:
    """Wait until this worker may probe `model`. The whole fleet sends one probe per interval."""
    lock_key = connection.keys.probe + model
    try_lock = partial(connection.execute, "SET", lock_key, "", "NX", "PX", _PROBE_INTERVAL_MS)
    while not await connection.retry_until_available(try_lock):
        await asyncio.sleep(_PROBE_INTERVAL_MS / 1000)
