"""An asyncio lock that is granted in order of priority."""

import asyncio
import heapq
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count


class PriorityLock:
    """A mutex whose waiters are ordered by priority value, and then by arrival."""

    def __init__(self) -> None:
        self._is_locked = False
        self._waiters: list[tuple[float, int, asyncio.Future[None]]] = []
        self._sequence_counter = count()

    @asynccontextmanager
    async def acquire(self, priority: float) -> AsyncIterator[None]:
        """Acquire the lock for the block. The waiter with the lowest `priority` is first."""
        if self._is_locked:
            grant_future = asyncio.get_running_loop().create_future()
            heapq.heappush(self._waiters, (priority, next(self._sequence_counter), grant_future))
            try:
                await grant_future
            except asyncio.CancelledError:
                if not grant_future.cancelled():  # The task was cancelled after the grant.
                    self._grant_to_next_waiter()
                raise
        self._is_locked = True
        try:
            yield
        finally:
            self._grant_to_next_waiter()

    def _grant_to_next_waiter(self) -> None:
        """Grant the lock to the first waiter that is not cancelled, or else release the lock."""
        while self._waiters:
            *_, grant_future = heapq.heappop(self._waiters)
            if not grant_future.cancelled():
                grant_future.set_result(None)
                return
        self._is_locked = False
