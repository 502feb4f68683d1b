"""The heartbeat, which publishes the worker's report, renews leases and elects the leader.

A lease is a worker's exclusive, expiring right to run a job. The leader is the one worker that does
the fleet's maintenance. `executions` has this worker's running jobs, by job id.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

import structlog

from redraft.fleet.execution.job_execution import JobExecution
from redraft.protocol.errors import RedraftError
from redraft.protocol.reports import WorkerReport
from redraft.store.queue.claims import LeaseRenewal
from redraft.store.queue.consumer import QueueConsumer

log = structlog.get_logger()

HEARTBEATS_PER_LEASE = 10
_RENEWALS_PER_LEASE = 4


class Heartbeat:
    """Sends one worker's heartbeats, and stops each job whose lease the worker has lost.

    `on_reregister` is called when a heartbeat finds that Redis no longer listed the worker, which
    means that Redis may have lost its data.
    """

    def __init__(
        self,
        consumer: QueueConsumer,
        executions: Mapping[str, JobExecution],
        build_report: Callable[[], WorkerReport],
        on_reregister: Callable[[], Awaitable[None]],
        lease_seconds: float,
    ) -> None:
        self.last_error: str | None = None
        """The Redis error message at the last heartbeat, or None if Redis was available."""
        self.leader_event = asyncio.Event()
        """Set while this worker is the fleet's leader."""
        self.worker_count = 1
        """The number of registered workers at the last heartbeat."""
        self._consumer = consumer
        self._executions = executions
        self._build_report = build_report
        self._on_reregister = on_reregister
        self._is_reregister_pending = False
        self._interval_seconds = lease_seconds / HEARTBEATS_PER_LEASE
        self._renewal_interval_seconds = lease_seconds / _RENEWALS_PER_LEASE
        self._heartbeat_request_event = asyncio.Event()

    def request_heartbeat(self) -> None:
        """Send the next heartbeat now, without waiting for the interval."""
        self._heartbeat_request_event.set()

    def request_lease_renewal(self) -> None:
        """Renew every lease now, which also detects the jobs that have been cancelled."""
        for execution in self._executions.values():
            execution.lease_renewed_at = float("-inf")
        self.request_heartbeat()

    async def run_forever(self) -> None:
        """Send heartbeats, and log the start and the end of each Redis outage.

        After a heartbeat that registers the worker again, call `on_reregister`. If that fails,
        repeat it after the next heartbeat.
        """
        sent_at = time.monotonic()
        while True:
            # The interval starts at `sent_at`, so a timed-out heartbeat is retried immediately.
            with suppress(TimeoutError):
                async with asyncio.timeout(sent_at + self._interval_seconds - time.monotonic()):
                    await self._heartbeat_request_event.wait()
            self._heartbeat_request_event.clear()
            sent_at = time.monotonic()
            try:
                self._is_reregister_pending |= await self.send_heartbeat()
                if self._is_reregister_pending:
                    await self._on_reregister()
                    self._is_reregister_pending = False
                # A full Redis accepts heartbeats, but rejects the jobs' writes.
                error_message = self._build_report().waiting
            except RedraftError as error:
                error_message = str(error)
            if error_message and not self.last_error:
                log.warning("redis.unavailable", reason=error_message)
            elif self.last_error and not error_message:
                log.info("redis.back")
            self.last_error = error_message

    async def send_heartbeat(self) -> bool:
        """Send a heartbeat with the due renewals. Return whether the worker is newly registered.

        Also update `worker_count` and `leader_event`, and stop each unfinished job whose lease
        could not be renewed.
        """
        now = time.monotonic()
        due_executions = [
            execution
            for execution in self._executions.values()
            if execution.lease_renewed_at < now - self._renewal_interval_seconds
        ]
        renewals = [
            LeaseRenewal(execution.claim, execution.elapsed_seconds) for execution in due_executions
        ]
        response = await self._consumer.send_heartbeat(self._build_report(), renewals)
        self.worker_count = response.worker_count
        if response.is_leader:
            self.leader_event.set()
        else:
            self.leader_event.clear()
        for execution in due_executions:
            execution.lease_renewed_at = now
        for index in response.lost_lease_indexes:
            if due_executions[index].result is None:
                due_executions[index].stop_immediately("lost")
        return bool(response.is_new_worker)
