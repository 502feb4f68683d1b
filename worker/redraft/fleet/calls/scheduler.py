"""Admits one model's calls: each needs a concurrency slot here and a permit from the rate limiter.

Calls wait in a `WaitQueue`. To save Redis round trips, only the first call in the queue requests a
permit, unless the limiter has reported spare permits. The scheduler also tracks the model's free
capacity, so that the worker claims no more jobs than it can serve.

A pending call is queued, is requesting its permit, or is expected from a starting job: a claimed
job that has not yet requested a permit for its text. A group is a named set of jobs, and the groups
of one priority share the rate fairly, in the order of their virtual times (tokens served).
"""

import asyncio
import math
from collections.abc import Callable

from redraft.fleet.calls.concurrency import ConcurrencyLimit
from redraft.fleet.calls.scheduled_request import ReservedCall
from redraft.fleet.calls.wait_queue import GroupQueue, PriorityKey, Waiter, WaitQueue
from redraft.store.constants import INITIAL_CALLS_PER_SECOND, MIN_CONCURRENT_GROUPS
from redraft.store.limiter.permits import PermitRequest, PermitResponse, RateLimit
from redraft.store.queue.claims import Claim, GroupBacklog, ModelLoad

_MIN_CAPACITY_CALLS = 2
_MIN_RETRY_DELAY_SECONDS = 0.01
"""At a high rate, this delay batches permit requests, which saves Redis round trips."""
_MAX_PRELIMINARY_RESERVATION_SECONDS = 1
"""The maximum time that a job reserves capacity during a call that classifies its instruction.
Capacity is the number of calls per second, so a longer reservation would leave capacity unused."""


class CallScheduler:
    """Orders one worker's calls to one model, and limits their concurrency and rate.

    `on_capacity` is called when so few calls are pending that the worker could claim a job.
    """

    def __init__(
        self, rate_limit: RateLimit, concurrency: ConcurrencyLimit, on_capacity: Callable[[], None]
    ) -> None:
        self._rate_limit = rate_limit
        self._concurrency = concurrency
        self._on_capacity = on_capacity
        self._queue = WaitQueue()
        self._starting_jobs: dict[str, Claim] = {}
        """By job id, the claimed jobs that have not yet requested a permit for their text."""
        self._calls_per_second = _estimate_initial_rate(rate_limit)
        """The fleet's rate, as the limiter last reported it."""
        self._worker_count = 1
        self._open_request_count = 0
        """The permit requests that await the limiter's response."""
        self._spare_permit_count = 0
        """The number of further permits that the limiter could grant without a delay."""
        self._head_key: PriorityKey | None = None
        """The key of the call whose permit request is open or delayed. Unless there are spare
        permits, only a call with a lower key may send another request."""
        self._retry_timer: asyncio.TimerHandle | None = None

    # Capacity for new jobs

    @property
    def starting_bytes(self) -> int:
        """The total size of the starting jobs' requests and stored state."""
        return sum(claim.size_bytes for claim in self._starting_jobs.values())

    @property
    def is_saturated(self) -> bool:
        """Whether pending calls fill at least half of the capacity."""
        return self._queue.pending_call_count >= max(1, self._compute_capacity() / 2)

    def get_load(self, worker_count: int) -> ModelLoad:
        """Return the capacity and backlog, given that `worker_count` workers share the rate.

        `worker_count` is also stored for later computations of the capacity.
        """
        self._worker_count = worker_count
        backlogs = [
            GroupBacklog(
                queue.priority_index,
                queue.group,
                queue.pending_call_count,
                queue.max_concurrent_calls,
            )
            for queue in self._queue.group_queues.values()
        ]
        return ModelLoad(self._rate_limit.model, self._compute_capacity(), backlogs)

    def add_starting_job(self, claim: Claim) -> None:
        """Count a claimed job's estimated first calls as pending, until it requests a permit."""
        self._starting_jobs[claim.job_id] = claim
        self._queue.add_pending_calls(claim, claim.estimated_concurrent_calls)

    def remove_starting_job(self, claim: Claim) -> None:
        """Free the capacity of a job whose execution has ended or will use another model."""
        self._remove_estimated_calls(claim)
        self._notify_if_capacity_free()

    def _remove_estimated_calls(self, claim: Claim) -> None:
        """Undo `add_starting_job`, unless that is done or the job has been claimed again."""
        if self._starting_jobs.get(claim.job_id) is claim:
            del self._starting_jobs[claim.job_id]
            self._queue.add_pending_calls(claim, -claim.estimated_concurrent_calls)

    def _compute_capacity(self) -> int:
        """Return the number of calls that this worker could send within about one second."""
        free_slot_count = self._concurrency.max_in_flight_count - self._concurrency.in_flight_count
        worker_calls_per_second = max(
            _MIN_CAPACITY_CALLS, self._calls_per_second // self._worker_count
        )
        return min(worker_calls_per_second, free_slot_count)

    def _notify_if_capacity_free(self, group_queue: GroupQueue | None = None) -> None:
        """Call `on_capacity` if few calls are pending, in total or in `group_queue`.

        Half of the capacity must be free, so that each claim returns several jobs.
        """
        threshold_call_count = max(0, self._compute_capacity()) / 2
        pending_call_count = self._queue.pending_call_count
        group_count = len(self._queue.group_queues)
        is_below_fair_share = (
            group_queue is not None
            and group_queue.pending_call_count * group_count <= threshold_call_count
        )
        # With many groups and a short backlog, every group is below its share most of the time.
        may_refill_group = (
            group_count <= MIN_CONCURRENT_GROUPS or pending_call_count > 4 * threshold_call_count
        )
        if pending_call_count <= threshold_call_count or (is_below_fair_share and may_refill_group):
            self._on_capacity()

    # Slots and permits

    async def acquire_permit(self, call: ReservedCall, token_count: int) -> PermitResponse | None:
        """Request a permit for `token_count` tokens until the decision is not `wait`.

        Return the limiter's response, or None if the job is stopping. If the decision is `granted`,
        the call occupies a concurrency slot until `release_slot`.

        The call replaces its job's estimated calls in the pending count. If it `is_preliminary` (it
        only classifies the instruction), they remain for `_MAX_PRELIMINARY_RESERVATION_SECONDS`.
        """
        execution = call.scheduled_request.execution
        claim = execution.claim
        waiter = self._queue.create_waiter(claim, token_count)
        if call.scheduled_request.is_preliminary:  # The job's estimated calls follow this call.
            loop = asyncio.get_running_loop()
            loop.call_later(_MAX_PRELIMINARY_RESERVATION_SECONDS, self.remove_starting_job, claim)
        else:
            self._remove_estimated_calls(claim)
        try:
            if not (self._queue.queued_count or self._retry_timer) and self._has_free_slot():
                self._open_request(waiter)
                response = await self._request_permit(call, waiter, has_waited=False)
                if response is None or response.decision != "wait":
                    return response
            with execution.track_wait("limit", f"a permit to call {self._rate_limit.model}"):
                while True:
                    dequeue_future = self._queue.enqueue_waiter(waiter)
                    self._dispatch_waiters()
                    await dequeue_future
                    response = await self._request_permit(call, waiter, has_waited=True)
                    if response is None or response.decision != "wait":
                        return response
        finally:
            self._queue.remove_waiter(waiter)
            if waiter.is_requesting_permit:  # The task was cancelled.
                self._close_request(waiter, None)
            self._queue.add_pending_calls(claim, -1)
            self._dispatch_waiters()
            self._notify_if_capacity_free(waiter.group_queue)

    def release_slot(self) -> None:
        """Free a granted call's slot, resume queued calls, and report any free capacity."""
        self._concurrency.in_flight_count -= 1
        self._dispatch_waiters()
        self._notify_if_capacity_free()

    async def _request_permit(
        self, call: ReservedCall, waiter: Waiter, *, has_waited: bool
    ) -> PermitResponse | None:
        """Send the waiter's open request to the limiter, close it, and return the response.

        If the job is stopping, send nothing and return None. `has_waited` is whether the call has
        been in the wait queue.
        """
        execution, response = call.scheduled_request.execution, None
        if not execution.stop_cause:
            permit_request = PermitRequest(
                tokens=waiter.token_count,
                is_priced=call.reservation.upper_bound.cost_nanodollars is not None,
                waiting_call_count=1 + self._queue.count_queued_calls(execution.claim),
                has_next_call=bool(waiter.group_queue.heap),
                virtual_start_time=waiter.group_queue.virtual_start_time,
                has_waited=has_waited,
            )
            response = await execution.journal.request_permit(
                call.call_id, self._rate_limit, permit_request, call.reservation
            )
        self._close_request(waiter, response)
        return response

    def _open_request(self, waiter: Waiter) -> None:
        """Reserve a slot for `waiter` while it requests its permit."""
        waiter.is_requesting_permit = True
        self._open_request_count += 1

    def _close_request(self, waiter: Waiter, response: PermitResponse | None) -> None:
        """Apply the limiter's `response`, which is None if the request was abandoned.

        The slot that `_open_request` reserved is freed, or becomes the call's slot if the permit is
        granted. `granted` and `wait` also update the rate, the spare permits and the group's
        virtual times, and `response.wait_ms` delays the next permit request.
        """
        waiter.is_requesting_permit = False
        self._open_request_count -= 1
        self._clear_head_key()
        if response is None or response.decision not in ("granted", "wait"):
            return
        if response.decision == "granted":
            self._concurrency.in_flight_count += 1
        self._calls_per_second = response.calls_per_second
        self._spare_permit_count = response.spare_permit_count - self._open_request_count
        waiter.group_queue.virtual_finish_time = response.virtual_finish_time
        waiter.group_queue.virtual_start_time = response.virtual_start_time
        if response.wait_ms:
            self._head_key = waiter.priority_key
            delay_seconds = max(response.wait_ms / 1000, _MIN_RETRY_DELAY_SECONDS)
            loop = asyncio.get_running_loop()
            self._retry_timer = loop.call_later(delay_seconds, self._retry_permit_requests)

    def _clear_head_key(self) -> None:
        """Reset `_head_key` and its timer, so that any queued call may request a permit."""
        if self._retry_timer:
            self._retry_timer.cancel()
        self._head_key = self._retry_timer = None

    def _retry_permit_requests(self) -> None:
        self._clear_head_key()
        self._dispatch_waiters()

    def _dispatch_waiters(self) -> None:
        """Resume, in priority order, every queued call that may request its permit now."""
        while self._queue.queued_count and self._has_free_slot():
            waiter = self._queue.find_first_waiter()
            if waiter is None:
                return
            is_behind_head = self._head_key is not None and waiter.priority_key >= self._head_key
            if is_behind_head and self._spare_permit_count <= 0:
                return
            self._spare_permit_count -= 1
            self._head_key = waiter.priority_key
            self._open_request(waiter)
            self._queue.dequeue_waiter(waiter)

    def _has_free_slot(self) -> bool:
        used_slot_count = self._concurrency.in_flight_count + self._open_request_count
        return used_slot_count < self._concurrency.max_in_flight_count


def _estimate_initial_rate(rate_limit: RateLimit) -> int:
    """Return the calls per second to assume before the limiter has reported its rate."""
    if rate_limit.tpm:  # The rate then depends on the size of the calls, which is still unknown.
        return _MIN_CAPACITY_CALLS
    return math.ceil(rate_limit.rpm / 60) or INITIAL_CALLS_PER_SECOND
