"""Decides when a worker next claims jobs.

A claim is due after a wake-up message from Redis, when the resource that limited the previous claim
becomes available, or after a poll interval.

A claim leases queued jobs to this worker. The leader is one elected worker, and the others are
followers. A burst is a set of jobs that arrive while several workers are idle. A claim stops with
`fair_share` when the remaining jobs are those workers' shares, and with `work_limit` when its Redis
script has done the maximum work for one call. A claim is unconfirmed if its response was not
received, so it may have leased jobs.
"""

import asyncio
import math
import time

from pydantic import PositiveFloat

from redraft.protocol.field_types import StrictModel
from redraft.store.queue.claims import Claim, ClaimStopReason, WorkerCapacity
from redraft.store.queue.consumer import QueueConsumer


class JobPollerConfig(StrictModel):
    leader_interval_seconds: PositiveFloat = 0.1
    """The leader's poll interval. It finds delayed or unannounced jobs, and notifies followers."""
    follower_interval_seconds: PositiveFloat = 2
    """A follower's poll interval. Followers poll only to recover from a lost wake-up message."""
    burst_sharing_seconds: PositiveFloat = 0.05
    """The period during which a burst's remaining jobs are reserved for other idle workers."""


class JobPoller:
    """Claims jobs for one worker, and delays each claim until it could return a job."""

    def __init__(self, consumer: QueueConsumer, config: JobPollerConfig) -> None:
        self._consumer = consumer
        self._config = config
        self._poll_request_event = asyncio.Event()
        self._stop_reason: ClaimStopReason = "empty"
        """The condition that limited the previous claim."""
        self._sharing_deadline: float | None = None
        """The monotonic time until which the jobs of a burst are reserved for other workers."""

    @property
    def should_share_burst(self) -> bool:
        """Whether the next claim is limited to this worker's share of the queued jobs.

        With a backlog there are enough jobs for every worker, so no shares are computed.
        """
        has_no_backlog = self._stop_reason in ("empty", "fair_share")
        return has_no_backlog and time.monotonic() < (self._sharing_deadline or math.inf)

    def request_poll(self, _message: object = None) -> None:
        """Make the next claim due now. `_message` is the wake-up channel's unused payload."""
        self._poll_request_event.set()

    def on_free_slot(self) -> None:
        """Request a poll if the slot count may have limited the previous claim."""
        if self._stop_reason in ("no_slots", "work_limit"):
            self.request_poll()

    def on_call_capacity(self) -> None:
        """Request a poll if a model's call capacity may have limited the previous claim."""
        if self._stop_reason in ("no_call_capacity", "work_limit"):
            self.request_poll()

    async def claim_jobs(self, capacity: WorkerCapacity, *, is_leader: bool) -> list[Claim]:
        """Lease jobs up to `capacity`, and record the condition that limited the claim.

        A follower with neither a free slot nor an unconfirmed claim skips the round trip.
        """
        self._poll_request_event.clear()
        if not (capacity.free_slot_count or is_leader or self._consumer.has_unconfirmed_claim):
            self._stop_reason = "no_slots"
            return []
        # Capacity that becomes available while the request is in flight must cause another claim.
        self._stop_reason = "work_limit"
        claims, self._stop_reason = await self._consumer.claim_jobs(capacity)
        if self._stop_reason != "fair_share":
            self._sharing_deadline = None
        elif self._sharing_deadline is None:
            self._sharing_deadline = time.monotonic() + self._config.burst_sharing_seconds
        if self._stop_reason == "work_limit":
            self.request_poll()
        return claims

    async def wait_for_next_poll(self, *, is_leader: bool) -> None:
        """Return once `request_poll` is called or the poll interval has passed."""
        if self._poll_request_event.is_set():
            return
        if self._sharing_deadline:
            interval_seconds = self._config.burst_sharing_seconds
        elif is_leader or self._consumer.has_unconfirmed_claim:
            interval_seconds = self._config.leader_interval_seconds
        else:
            interval_seconds = self._config.follower_interval_seconds
        timer = asyncio.get_running_loop().call_later(interval_seconds, self.request_poll)
        await self._poll_request_event.wait()
        timer.cancel()
