"""One execution of a job: the period from a worker's claim until it finishes or releases the job.

An execution can stop early, for a `StopCause`. Stopping cancels the job's task, either immediately
or after its calls in flight and its running user code have finished.

The journal queues the job's writes to Redis, which succeed only while this worker has the job's
lease. The clock measures the time that counts towards the job's timeout. User code is an agent's
action or a plugin's step.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NoReturn

import structlog

from redraft.cpu.scheduler import start_cpu_account
from redraft.fleet.execution.clock import JobClock
from redraft.protocol.errors import JobError
from redraft.protocol.events import Waiting
from redraft.protocol.reports import WaitReason
from redraft.protocol.results import Result
from redraft.store.journal.journal import Journal
from redraft.store.journal.state import JobState
from redraft.store.queue.claims import Claim
from redraft.store.server.connection import Connection

log = structlog.get_logger()

_WAIT_REPORT_DELAY_SECONDS = 1.0
_EMPTY_STATE = JobState()


@dataclass(frozen=True)
class Requeue:
    """The job returns to its original position in the queue. Requeueing uses no attempt."""

    reason: str | None = None
    """The text of a `waiting` event, which also has `until_ms`. If None, no event is published."""
    until_ms: int | None = None
    """The Unix time at which the wait is expected to end."""
    delay_seconds: float = 0
    """The time before any worker may claim the job again."""
    model: str | None = None
    """The model that the job needs next. The job is queued with that model's jobs."""
    is_outage: bool = False
    """Whether the cause is a confirmed outage of a model."""


StopCause = JobError | Requeue | Literal["lost"]
"""`"lost"` means that this worker no longer has the lease, so it can write nothing more."""


class JobExecution:
    """The journal, clock and stop state of a job that this worker has claimed."""

    def __init__(self, claim: Claim, connection: Connection) -> None:
        self.claim = claim
        self.state = _EMPTY_STATE
        """The data that earlier executions of the job stored. `JobRunner` loads it."""
        self.journal = Journal(connection, claim, self._handle_lost_lease, self.pause_clock)
        self.clock = JobClock()
        self.lease_renewed_at = time.monotonic()
        self.rate_limit_error_count = 0
        """The consecutive rate limit errors of the job's calls before this execution."""
        self.stop_cause: StopCause | None = None
        self.result: Result | None = None
        self._task: asyncio.Task[object] | None = None
        self._in_flight_call_count = 0
        """The number of open `track_call` blocks."""
        self._wait_count = 0
        """The number of open `track_wait` blocks."""
        self._call_end_event: asyncio.Event | None = None
        self._is_running_user_code = False
        self._latest_wait: tuple[WaitReason, str] = ("limit", "")
        self._wait_report_timer: asyncio.TimerHandle | None = None
        self._has_reported_wait = False

    @property
    def elapsed_seconds(self) -> float | None:
        """The job's running time, or None if this execution has not started its clock."""
        return self.clock.elapsed_seconds if self.clock.is_started else None

    @property
    def has_timed_out(self) -> bool:
        return isinstance(self.stop_cause, JobError) and self.stop_cause.code == "timeout"

    # Running and finishing

    @contextmanager
    def run_with_timeout(self, timeout_seconds: float) -> Iterator[None]:
        """Run the `with` block as the job's work, which the `stop_*` methods can cancel.

        That cancellation is suppressed. If `stop_cause` is set afterwards, the block was stopped.

        When the job's running time over all executions reaches `timeout_seconds`, the job is
        stopped with a `timeout` error. If the block completes despite a stop request, `stop_cause`
        is cleared.
        """

        def stop_for_timeout() -> None:
            message = f"the job exceeded its timeout of {timeout_seconds:g} s"
            self.stop_immediately(JobError("timeout", message))

        self._task = asyncio.current_task()
        self.rate_limit_error_count = self.state.rate_limit_error_count
        start_cpu_account()
        self.clock.start(self.state.elapsed_seconds, timeout_seconds, stop_for_timeout)
        if self.stop_cause:
            self._schedule_cancellation()
        try:
            yield
            self.stop_cause = None
        except asyncio.CancelledError:
            if self.stop_cause is None or self._task is None:
                raise
            self._task.uncancel()
        finally:
            self._task = None
            self.clock.stop()

    def finish(self, result: Result | None) -> None:
        """Store `result`. If it is None and `stop_cause` is a `Requeue`, requeue the job.

        A requeue discards the clock's uncommitted time, and publishes its `reason`, if any, as a
        `waiting` event. With neither a result nor a `Requeue`, nothing is written.
        """
        self.result = result
        if result:
            self.journal.finish_job(result)
        elif isinstance(requeue := self.stop_cause, Requeue):
            self.clock.roll_back()
            self.journal.requeue_job(
                elapsed_seconds=self.elapsed_seconds,
                delay_seconds=requeue.delay_seconds,
                model=requeue.model,
            )
            if requeue.reason:
                self.journal.publish_event(Waiting(reason=requeue.reason, until=requeue.until_ms))

    # Stopping early

    def stop_immediately(self, cause: StopCause) -> None:
        """Cancel the job's task now, and abandon its calls in flight.

        `cause` replaces an earlier `stop_cause`, except that only "lost" replaces a `JobError`.
        """
        if cause == "lost" or not isinstance(self.stop_cause, JobError):
            self.stop_cause = cause
        self._schedule_cancellation()

    def stop_gracefully(self, cause: StopCause) -> None:
        """Cancel the job's task once its calls and user code end, so no paid reply is dropped.

        Does nothing if the job is already stopping. A `Requeue` also pauses the clock.
        """
        if self.stop_cause is None:
            self.stop_cause = cause
            if isinstance(cause, Requeue):
                self.clock.pause()
            self._cancel_if_idle()

    def stop_for_outage(self, cause: Requeue | JobError) -> None:
        """Stop gracefully, and report the outage now, because a hung call can delay the stop.

        The job is reported as waiting only for a first `Requeue`, and only if a call is in flight.
        """
        if isinstance(cause, Requeue) and self.stop_cause is None and self._in_flight_call_count:
            self._report_wait("outage", cause.reason or "")
        self.stop_gracefully(cause)

    async def stop_and_block(self, cause: StopCause) -> NoReturn:
        """Stop gracefully from one of the job's own tasks, and block until it is cancelled."""
        # If user code made the model call that stops here, that code will never return.
        self._is_running_user_code = False
        self.stop_gracefully(cause)
        self._cancel_if_idle()
        while True:
            await asyncio.Future()

    async def block_if_stopping(self) -> None:
        """Return only if the job may start new work. Otherwise block until it is cancelled."""
        if self.stop_cause:
            await self.stop_and_block(self.stop_cause)

    def _cancel_if_idle(self) -> None:
        if self.stop_cause and not (self._in_flight_call_count or self._is_running_user_code):
            self._schedule_cancellation()

    def _schedule_cancellation(self) -> None:
        # Deferred, so that work which completes without another await is not cancelled afterwards.
        asyncio.get_running_loop().call_soon(self._cancel_task)

    def _cancel_task(self) -> None:
        if self._task:
            self._task.cancel()

    def _handle_lost_lease(self, error: Exception | None) -> None:
        """Stop the job, because the journal cannot write. `error` is Redis's rejection, if any."""
        # A worker that shuts down sets "lost" itself, and expects its remaining writes to fail.
        if error and self.stop_cause != "lost":
            log.error("job.write_refused", reason=str(error))
        self.stop_immediately("lost")

    # Work that a graceful stop waits for

    @contextmanager
    def track_call(self) -> Iterator[None]:
        """Mark a model call as in flight. The caller must journal its outcome before awaiting.

        A graceful stop waits for the block, so the job may be cancelled at the next await after it.
        """
        self._in_flight_call_count += 1
        self._update_wait_status()
        try:
            yield
        finally:
            self._in_flight_call_count -= 1
            self._update_wait_status()
            self._cancel_if_idle()
            if self._call_end_event:
                self._call_end_event.set()
                self._call_end_event = None

    async def wait_for_call_end(self) -> bool:
        """Wait until one of the job's calls ends. Return False if no call is in flight."""
        if not self._in_flight_call_count:
            return False
        self._call_end_event = self._call_end_event or asyncio.Event()
        return await self._call_end_event.wait()

    async def prepare_user_code(self, description: str) -> None:
        """Flush the journal and verify the lease before an action or a plugin step runs.

        `description` is stored, so that an error can name the code if it crashes the worker.

        If the job is stopping or its lease is lost, this method blocks until the task is cancelled.
        """
        await self.block_if_stopping()
        self.journal.save_running_user_code(description)
        await self.journal.check_lease()
        await self.block_if_stopping()

    @contextmanager
    def track_user_code(self) -> Iterator[None]:
        """Mark an action or a plugin step as running, so that a graceful stop waits for it.

        On exit, clear the description that `prepare_user_code` stored, and commit the clock, so
        that the time counts towards the timeout even if the job is requeued.
        """
        self._is_running_user_code = True
        try:
            yield
        finally:
            self._is_running_user_code = False
            self.journal.save_running_user_code(None)
            self.clock.commit()
            self._cancel_if_idle()

    # Waits that the fleet imposes

    @contextmanager
    def pause_clock(self) -> Iterator[None]:
        self.clock.pause()
        try:
            yield
        finally:
            self.clock.resume()

    @contextmanager
    def track_wait(self, reason: WaitReason, detail: str) -> Iterator[None]:
        """Pause the clock, and show `reason` and `detail` in the job's status after a delay."""
        self._latest_wait = reason, detail
        self._wait_count += 1
        self._update_wait_status()
        try:
            with self.pause_clock():
                yield
        finally:
            self._wait_count -= 1
            self._update_wait_status()

    def _update_wait_status(self) -> None:
        """Report the job as waiting, after a delay, while it has a wait and no call in flight.

        When that condition ends, report the job as running again.
        """
        is_report_active = self._wait_report_timer or self._has_reported_wait
        if self._wait_count and not self._in_flight_call_count:
            if not is_report_active:
                self._wait_report_timer = asyncio.get_running_loop().call_later(
                    _WAIT_REPORT_DELAY_SECONDS, lambda: self._report_wait(*self._latest_wait)
                )
        elif is_report_active:
            if self._wait_report_timer:
                self._wait_report_timer.cancel()
            if self._has_reported_wait and not self.stop_cause:
                self.journal.report_running()
            self._wait_report_timer, self._has_reported_wait = None, False

    def _report_wait(self, reason: WaitReason, detail: str) -> None:
        """Set the job's status to waiting, and publish a `waiting` event."""
        self._has_reported_wait = True
        self.journal.report_wait(reason, detail)
        self.journal.publish_event(Waiting(reason=detail))
