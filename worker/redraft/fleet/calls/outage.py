"""Decides what happens to a model's jobs after a failed call, and when an outage begins or ends.

A probe is a minimal request with which the circuit breaker confirms or rules out an outage. A
fallback is the model that replaces another during its outage. A job is stopped by cancelling its
task, and is then requeued or failed, so `stop_and_block` never returns.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NoReturn

from redraft.config.models import ModelConfig
from redraft.fleet.calls.circuit_breaker import CircuitBreaker
from redraft.fleet.calls.scheduled_request import ScheduledRequest
from redraft.fleet.execution.job_execution import JobExecution, Requeue
from redraft.llm.errors import ErrorCategory, ProviderError
from redraft.protocol.errors import JobError
from redraft.store.constants import REQUEUE_THRESHOLD_SECONDS


class OutageHandler:
    """Connects one model's circuit breaker to the jobs that are calling that model.

    A job that has no fallback is requeued during an outage if `pauses_on_outage` is set, and
    fails otherwise. Without a `breaker`, no probes are sent, and an `UNAVAILABLE` error fails the
    job.
    """

    def __init__(
        self, config: ModelConfig, breaker: CircuitBreaker | None, *, pauses_on_outage: bool
    ) -> None:
        self._config = config
        self._breaker = breaker
        self._pauses_on_outage = pauses_on_outage
        self._active_jobs: Counter[tuple[JobExecution, str]] = Counter()
        """The number of open `track_job` blocks, by execution and requested model."""

    @property
    def reason(self) -> str | None:
        """The cause of the current outage, or None if there is none."""
        return self._breaker.outage_reason if self._breaker else None

    @property
    def may_be_unavailable(self) -> bool:
        """Whether an outage is confirmed, or is suspected and awaits a probe's result."""
        return bool(self.reason or (self._breaker and self._breaker.is_outage_suspected))

    @contextmanager
    def track_job(self, scheduled_request: ScheduledRequest) -> Iterator[None]:
        """Make the request's job subject to `stop_affected_jobs` within the `with` block."""
        key = scheduled_request.execution, scheduled_request.requested_model
        self._active_jobs[key] += 1
        try:
            yield
        finally:
            self._active_jobs[key] -= 1
            if not self._active_jobs[key]:
                del self._active_jobs[key]

    async def wait_after_error(
        self,
        scheduled_request: ScheduledRequest,
        error: ProviderError,
        delay_seconds: float,
        *,
        is_last_attempt: bool,
    ) -> bool:
        """Report `error` to the breaker, sleep for `delay_seconds`, and wait for any probe.

        If a probe confirms an outage, the job is stopped and this method does not return. Returns
        False immediately if the model is unavailable and there is no breaker, and True otherwise.

        `is_last_attempt` means that `error` would end the job. A transient error then starts probes
        if the fleet has several unfinished jobs. The waits do not count towards the job's timeout.
        """
        execution, breaker, failed_at = scheduled_request.execution, self._breaker, time.monotonic()
        if breaker is None and error.category is ErrorCategory.UNAVAILABLE:
            return False
        with self.track_job(scheduled_request):
            if breaker and error.category is ErrorCategory.TRANSIENT:
                unfinished_job_count = (
                    await execution.journal.count_unfinished_jobs() if is_last_attempt else 0
                )
                breaker.record_failure(execution.claim.job_id, unfinished_job_count)
            elif breaker:
                breaker.start_probing(error, scheduled_request.request)
            with execution.pause_clock():
                await asyncio.sleep(delay_seconds)
            if self._config.fallback:
                self.probe_if_silent_since(failed_at)
            await self.wait_for_probe(execution, str(error))
            await execution.block_if_stopping()
        execution.clock.commit()
        return True

    async def wait_for_probe(self, execution: JobExecution, cause: str) -> None:
        """If an outage is suspected, wait for the probe's result. The status shows `cause`."""
        if self._breaker and self._breaker.is_outage_suspected:
            with execution.track_wait("outage", f"{self._config.name} may be down: {cause}"):
                await self._breaker.wait_for_probe_result()

    async def rule_out_outage(self, scheduled_request: ScheduledRequest) -> None:
        """Probe the model, and return only if it is available. Otherwise stop the job.

        Without a breaker, return immediately.
        """
        if self._breaker is None:
            return
        with self.track_job(scheduled_request), scheduled_request.execution.pause_clock():
            self._breaker.start_probing()
            await self._breaker.wait_for_probe_result()
        await scheduled_request.execution.block_if_stopping()
        await self.stop_job_if_down(scheduled_request)

    def probe_if_silent_since(self, monotonic_time: float) -> None:
        """Start probing, unless a call or a probe has succeeded since `monotonic_time`."""
        if self._breaker:
            self._breaker.probe_if_silent_since(monotonic_time)

    async def stop_job_if_down(self, scheduled_request: ScheduledRequest) -> None:
        """During a confirmed outage, requeue or fail the job, and never return."""
        if self.reason:
            cause = self._create_stop_cause(scheduled_request.requested_model)
            await scheduled_request.execution.stop_and_block(cause)

    async def defer_job(self, execution: JobExecution) -> NoReturn:
        """Stop a job that the fallback cannot serve during the current outage.

        If `pauses_on_outage` is set, the job is requeued with a delay, or a worker would
        immediately claim it for the fallback. Otherwise it fails.
        """
        cause = self._create_stop_cause(self._config.name)
        if isinstance(cause, Requeue):
            cause = replace(cause, delay_seconds=REQUEUE_THRESHOLD_SECONDS)
        await execution.stop_and_block(cause)

    def stop_affected_jobs(self, has_available_fallback: Callable[[str], bool]) -> None:
        """Apply a probe's result to the tracked jobs.

        During an outage, each job stops when its calls end, or immediately if a probe has timed out
        and `has_available_fallback(requested_model)` is true. After an outage in which calls hung,
        the jobs that are still stopping abandon their calls at the end of a grace period.
        """
        breaker = self._breaker
        assert breaker
        for execution, requested_model in self._active_jobs:
            if breaker.outage_reason and has_available_fallback(requested_model):
                requeue = Requeue(model=requested_model, is_outage=True)
                if breaker.has_probe_timed_out:
                    execution.stop_immediately(requeue)
                else:
                    execution.stop_gracefully(requeue)
            elif breaker.outage_reason:
                execution.stop_for_outage(self._create_stop_cause(requested_model))
            elif breaker.hung_call_grace_seconds and isinstance(execution.stop_cause, Requeue):
                asyncio.get_running_loop().call_later(
                    breaker.hung_call_grace_seconds,
                    execution.stop_immediately,
                    execution.stop_cause,
                )

    def _create_stop_cause(self, requested_model: str) -> Requeue | JobError:
        """Return a `Requeue` if the worker waits during outages, and otherwise the job's error."""
        assert self._breaker
        reason = self._breaker.outage_reason or ""
        if not self._pauses_on_outage:
            return JobError(self._breaker.error_code, reason)
        return Requeue(reason, model=requested_model, is_outage=True)
