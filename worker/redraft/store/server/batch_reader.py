"""Reading values that may be large, in batches of bounded size.

Pipelined GETs are unsuitable, because Redis buffers all of a pipeline's replies in memory.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from itertools import islice
from typing import Any

from redraft.store.server import scripts
from redraft.store.server.connection import Connection
from redraft.store.server.scripts import LogPage, LogRead, StringRead

_MAX_READS_PER_SCRIPT = 200


class BatchReader:
    """Batches concurrent reads, so that at most about a megabyte plus one value is in transit."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pending_reads: deque[tuple[StringRead | LogRead, asyncio.Future[Any]]] = deque()
        self._read_task: asyncio.Task[None] | None = None

    def read_value(self, key: str) -> asyncio.Future[str | None]:
        """Queue a GET of `key`. The future's result is None if the key does not exist."""
        return self._enqueue_read(StringRead(key))

    def read_and_refresh_ttl(self, key: str, ttl_ms: int) -> asyncio.Future[str | None]:
        """Like `read_value`, but also set the TTL of an existing key to `ttl_ms`."""
        return self._enqueue_read(StringRead(key, ttl_ms))

    async def read_log_page(self, job_id: str, after_seq: int, limit: int) -> LogPage:
        """Return up to `limit` of the job's events after `after_seq`, in a size-limited page."""
        log_key = self._connection.keys.event_log + job_id
        page: LogPage = await self._enqueue_read(LogRead(log_key, after_seq, limit))
        return page

    async def iter_values(self, keys: Sequence[str]) -> AsyncIterator[str | None]:
        """Yield the value of each key, reading no faster than the caller consumes them."""
        next_index = 0
        while key_batch := keys[next_index : next_index + _MAX_READS_PER_SCRIPT]:
            reads = [StringRead(key) for key in key_batch]
            for value in await scripts.read_values(self._connection, reads=reads):
                assert not isinstance(value, LogPage)
                next_index += 1
                yield value

    def _enqueue_read(self, read: StringRead | LogRead) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        self._pending_reads.append((read, future))
        if self._read_task is None or self._read_task.done():
            self._read_task = asyncio.create_task(self._run_pending_reads())
        return future

    async def _run_pending_reads(self) -> None:
        """Run the queued reads in batches, and resolve their futures. An error fails them all."""
        while reads := [read for read, _ in islice(self._pending_reads, _MAX_READS_PER_SCRIPT)]:
            try:
                values = await scripts.read_values(self._connection, reads=reads)
            except Exception as error:  # Any error must reach the callers, or they would hang.
                self._fail_pending_reads(error)
                return
            for value in values:
                _, future = self._pending_reads.popleft()
                if not future.done():
                    future.set_result(value)

    def _fail_pending_reads(self, error: Exception) -> None:
        while self._pending_reads:
            _, future = self._pending_reads.popleft()
            if not future.done():
                future.set_exception(error)
