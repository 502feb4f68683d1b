"""A thread that detects user code which blocks the event loop.

A blocked loop sends no heartbeats. The worker's leases would expire, and the job would then block
each worker that claims it. This thread therefore renews the leases, and fails a job that blocks the
loop for a full lease period.

A `TaskOwner` identifies the job and the user code (an action or a plugin) that a task runs.
"""

import asyncio
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import structlog

from redraft.fleet.execution.job_execution import JobExecution
from redraft.protocol.errors import RedraftError
from redraft.protocol.results import Failure
from redraft.runtime.logs import format_job_id
from redraft.runtime.user_code import TaskOwner, get_task_owner, track_task_owners
from redraft.store.keys import Keys
from redraft.store.queue.consumer import QueueConsumer
from redraft.store.server.connection import Connection
from redraft.store.server.redis_server import RedisServer
from redraft.store.store import Store

log = structlog.get_logger()

_CHECKS_PER_LEASE = 20
_CHECKS_PER_RENEWAL = 4
_MAX_BLOCKED_CHECKS = 6 * _CHECKS_PER_LEASE
"""The check count at which renewals stop, so that other workers can claim the jobs."""
_REDIS_TIMEOUTS_PER_LEASE = 4


class EventLoopWatchdog:
    """Renews the leases of `executions` from a thread while user code blocks the event loop."""

    def __init__(
        self,
        redis_url: str | None,
        keys: Keys,
        executions: Mapping[str, JobExecution],
        lease_seconds: float,
    ) -> None:
        self._redis_url = redis_url
        self._keys = keys
        self._executions = executions
        self._lease_seconds = lease_seconds

    @contextmanager
    def run_in_thread(self) -> Iterator[None]:
        """Monitor the running event loop until the block exits."""
        loop, stop_event = asyncio.get_running_loop(), threading.Event()
        track_task_owners(loop)
        threading.Thread(target=self._monitor_loop, args=(loop, stop_event), daemon=True).start()
        try:
            yield
        finally:
            stop_event.set()

    def _monitor_loop(self, loop: asyncio.AbstractEventLoop, stop_event: threading.Event) -> None:
        """Ping `loop` at each check, and call `_handle_blocked_loop` while user code blocks it.

        Duration is measured in checks and not in seconds, so that no job is failed because the
        whole process was suspended.
        """
        ping_ack_event = threading.Event()
        ping_ack_event.set()
        owner, blocked_check_count = None, 0
        while not stop_event.wait(self._lease_seconds / _CHECKS_PER_LEASE):
            if ping_ack_event.is_set():
                ping_ack_event.clear()
                with suppress(RuntimeError):  # The loop has just closed.
                    loop.call_soon_threadsafe(ping_ack_event.set)
                owner = None
                continue
            previous_owner, owner = owner, get_task_owner(asyncio.current_task(loop))
            blocked_check_count = blocked_check_count + 1 if owner is previous_owner else 0
            is_renewal_due = blocked_check_count % _CHECKS_PER_RENEWAL == 0
            if owner and is_renewal_due and blocked_check_count <= _MAX_BLOCKED_CHECKS:
                owner_to_fail = owner if blocked_check_count >= _CHECKS_PER_LEASE else None
                with suppress(RedraftError):
                    asyncio.run(self._handle_blocked_loop(owner_to_fail))

    async def _handle_blocked_loop(self, owner_to_fail: TaskOwner | None) -> None:
        """Renew every lease on a new connection, and fail the job of `owner_to_fail`, if set."""
        timeout_seconds = self._lease_seconds / _REDIS_TIMEOUTS_PER_LEASE
        store = Store(Connection(RedisServer(self._redis_url), self._keys, timeout_seconds))
        executions = dict(self._executions)
        try:
            claims = [execution.claim for execution in executions.values()]
            await QueueConsumer(store.connection, "", self._lease_seconds).refresh_leases(claims)
            if owner_to_fail and owner_to_fail.job_id in executions:
                await self._fail_blocking_job(store, owner_to_fail)
        finally:
            await store.close()

    async def _fail_blocking_job(self, store: Store, owner: TaskOwner) -> None:
        """Fail the job of `owner` with `blocked_worker`, unless it has already finished."""
        message = (
            f"{owner.description} blocked the worker's event loop for over "
            f"{self._lease_seconds:g} s, and may have had side effects; "
            "await slow operations, or declare the function with def instead of async def"
        )
        if await store.jobs.fail_job(owner.job_id, Failure(code="blocked_worker", message=message)):
            log.error(
                "job.blocked_worker", job_id=format_job_id(owner.job_id), by=owner.description
            )
