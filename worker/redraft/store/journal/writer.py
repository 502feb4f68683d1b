"""Batching a running job's writes, and sending them in order.

The worker may write only while it has the job's *lease*, its exclusive right to run the job.
"""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from redraft.protocol.errors import RedisUnavailable
from redraft.store.journal import scripts
from redraft.store.queue.claims import Claim
from redraft.store.server.connection import Connection


class JournalWriter:
    """Sends a job's writes in order. Operations queued with no `await` between them are atomic.

    A batch is resent for as long as Redis is unavailable, inside the context `track_outage()`.
    `on_lease_lost` is called when writing must stop: with None if the job was cancelled or leased
    to another worker, and otherwise with the error from Redis.
    """

    def __init__(
        self,
        connection: Connection,
        claim: Claim,
        on_lease_lost: Callable[[Exception | None], None],
        track_outage: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.is_lease_lost = False
        self._connection = connection
        self._claim = claim
        self._on_lease_lost = on_lease_lost
        self._track_outage = track_outage
        self._operations: list[scripts.Operation] = []
        self._payloads: list[bytes | str] = []
        self._reply_futures: list[asyncio.Future[Any]] = []
        self._write_number = 0
        self._write_task: asyncio.Task[None] | None = None

    async def flush(self) -> None:
        """Wait until every queued operation is stored, or the lease is lost."""
        if self._write_task:
            await asyncio.shield(self._write_task)

    def _enqueue(self, *operation: object, payload: bytes | str | None = None) -> None:
        """Queue an operation of write_journal.lua, and start the write task if it is not running.

        `operation` is its name and arguments, and `payload` is a string that is sent outside their
        JSON. If the lease is lost, the operation is discarded.
        """
        if self.is_lease_lost:
            return
        self._operations.append(operation)
        if payload is not None:
            self._payloads.append(payload)
        if self._write_task is None:
            self._write_task = asyncio.create_task(self._write_batches())

    def _enqueue_query(
        self, *operation: object, payload: bytes | None = None
    ) -> asyncio.Future[Any]:
        """Queue `operation`, and return a future for its reply. A lost lease leaves it pending."""
        reply_future = asyncio.get_running_loop().create_future()
        self._reply_futures.append(reply_future)
        self._enqueue(*operation, payload=payload)
        return reply_future

    async def _write_batches(self) -> None:
        """Send batches until the queue is empty or the lease is lost, and resolve their futures."""
        while self._operations and not self.is_lease_lost:
            self._write_number += 1
            write_batch = partial(
                scripts.write_journal,
                self._connection,
                job_id=self._claim.job_id,
                lease_token=self._claim.lease_token,
                write_number=self._write_number,
                operations=self._operations,
                payloads=self._payloads,
            )
            reply_futures = self._reply_futures
            self._operations, self._payloads, self._reply_futures = [], [], []
            try:
                try:
                    replies = await write_batch()
                except RedisUnavailable:
                    with self._track_outage():
                        replies = await self._connection.retry_until_available(write_batch)
            except Exception as error:
                self._mark_lease_lost(error)
                break
            if replies is None:
                self._mark_lease_lost(None)
                break
            for reply_future, reply in zip(reply_futures, replies, strict=True):
                if not reply_future.done():
                    reply_future.set_result(reply)
        self._write_task = None

    def _mark_lease_lost(self, error: Exception | None) -> None:
        self.is_lease_lost = True
        self._on_lease_lost(error)
