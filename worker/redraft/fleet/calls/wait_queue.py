"""One worker's priority queue of the calls that wait for a permit for one model.

The fleet's rate limiter uses the same order, which is fair queueing by tokens. Calls are sorted by
priority, then by the virtual finish time (tokens served) that the call's group would have after the
call, and then by the job's due time.

A permit is the rate limiter's permission to send one call. A `Claim` is a job that is leased to
this worker, and a group is a named set of jobs, such as one tenant's.
"""

import asyncio
import heapq
import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from redraft.store.queue.claims import Claim

PriorityKey = tuple[int, int, float]
"""The priority index, the virtual finish time and the job's due time. The lowest key is first."""


class _HeapEntry(NamedTuple):
    due_at_ms: float
    sequence_number: int
    waiter: Waiter


@dataclass(slots=True, eq=False)
class GroupQueue:
    """The calls of the jobs that have the same priority and group."""

    priority_index: int
    group: str
    virtual_finish_time: int = 0
    """A lower bound: the limiter's last value, plus the tokens of the calls dequeued since."""
    virtual_start_time: int | None = None
    """The limiter's last value, which is sent back with the group's next permit request."""
    pending_call_count: int = 0
    """Calls that are queued, are requesting a permit, or are expected from starting jobs."""
    max_concurrent_calls: int = 0
    """The highest `Claim.estimated_concurrent_calls` of the group's jobs."""
    heap: list[_HeapEntry] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Waiter:
    """One call that needs a permit."""

    claim: Claim
    token_count: int
    group_queue: GroupQueue
    sequence_number: int
    dequeue_future: asyncio.Future[None] | None = None
    """Resolved when the call may request its permit. None unless the call is in the queue."""
    is_requesting_permit: bool = False

    @property
    def priority_key(self) -> PriorityKey:
        virtual_finish_time = self.group_queue.virtual_finish_time + self.token_count
        return self.claim.priority_index, virtual_finish_time, self.claim.due_at_ms

    @property
    def is_queued(self) -> bool:
        return self.dequeue_future is not None and not self.dequeue_future.cancelled()


class WaitQueue:
    """Keeps a heap of waiters for each priority and group, and counts the pending calls."""

    def __init__(self) -> None:
        self.group_queues: dict[tuple[int, str], GroupQueue] = {}
        """By priority index and group. Only groups with pending calls are present."""
        self.pending_call_count = 0
        """The sum of `GroupQueue.pending_call_count`."""
        self.queued_count = 0
        self._queued_count_by_job: Counter[str] = Counter()
        self._sequence_numbers = itertools.count()

    def add_pending_calls(self, claim: Claim, call_count: int) -> GroupQueue:
        """Add `call_count`, which may be negative, to the job's group. Return the group's queue.

        The queue is created if it is missing, and is removed when its pending count reaches 0.
        """
        key = claim.priority_index, claim.group
        group_queue = self.group_queues.get(key)
        if group_queue is None:
            group_queue = self.group_queues[key] = GroupQueue(*key)
        group_queue.pending_call_count += call_count
        group_queue.max_concurrent_calls = max(
            group_queue.max_concurrent_calls, claim.estimated_concurrent_calls
        )
        self.pending_call_count += call_count
        if not group_queue.pending_call_count:
            del self.group_queues[key]
        return group_queue

    def create_waiter(self, claim: Claim, token_count: int) -> Waiter:
        """Count one more pending call of the job, and return its waiter, which is not queued."""
        group_queue = self.add_pending_calls(claim, 1)
        return Waiter(claim, token_count, group_queue, next(self._sequence_numbers))

    def count_queued_calls(self, claim: Claim) -> int:
        return self._queued_count_by_job[claim.job_id]

    def enqueue_waiter(self, waiter: Waiter) -> asyncio.Future[None]:
        """Queue `waiter`, at its previous position if it has any. Return its `dequeue_future`."""
        waiter.dequeue_future = asyncio.get_running_loop().create_future()
        entry = _HeapEntry(waiter.claim.due_at_ms, waiter.sequence_number, waiter)
        heapq.heappush(waiter.group_queue.heap, entry)
        self.queued_count += 1
        self._queued_count_by_job[waiter.claim.job_id] += 1
        return waiter.dequeue_future

    def remove_waiter(self, waiter: Waiter) -> None:
        """Remove `waiter` if it is queued. `find_first_waiter` discards its heap entry later."""
        if waiter.dequeue_future is None:
            return
        waiter.dequeue_future = None
        job_id = waiter.claim.job_id
        self.queued_count -= 1
        self._queued_count_by_job[job_id] -= 1
        if not self._queued_count_by_job[job_id]:
            del self._queued_count_by_job[job_id]

    def find_first_waiter(self) -> Waiter | None:
        """Return the queued waiter with the lowest `priority_key`, if any."""
        first_waiters = []
        for group_queue in self.group_queues.values():
            heap = group_queue.heap
            while heap and not heap[0].waiter.is_queued:
                heapq.heappop(heap)
            if heap:
                first_waiters.append(heap[0].waiter)
        return min(first_waiters, key=lambda waiter: waiter.priority_key, default=None)

    def dequeue_waiter(self, waiter: Waiter) -> None:
        """Remove and resume `waiter`, which must be the result of `find_first_waiter`.

        Its tokens are added to its group's virtual finish time. It still counts as a pending call.
        """
        assert waiter.dequeue_future
        heapq.heappop(waiter.group_queue.heap)
        waiter.dequeue_future.set_result(None)
        waiter.group_queue.virtual_finish_time += waiter.token_count
        self.remove_waiter(waiter)
