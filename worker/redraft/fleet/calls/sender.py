"""Sends the calls that have a permit, and reports their latency and outcome.

A permit is the rate limiter's permission to send one call. A job's clock measures the time that
counts towards its timeout: `commit` makes the time so far final, and `roll_back` discards the time
since the last commit. Flex is a provider's cheaper tier, which may queue a call for minutes.
"""

import asyncio
import time
from contextlib import nullcontext

from redraft.fleet.calls.circuit_breaker import CircuitBreaker
from redraft.fleet.calls.concurrency import ConcurrencyLimit
from redraft.fleet.calls.scheduled_request import Permit
from redraft.fleet.calls.timeouts import complete_with_timeout
from redraft.fleet.execution.job_execution import JobExecution
from redraft.fleet.metrics import ModelMetrics
from redraft.llm.completion import CompletionResponse
from redraft.llm.errors import ProviderError
from redraft.llm.profiles import FLEX_TIMEOUT_SECONDS
from redraft.llm.provider import Provider
from redraft.runtime import tracing

_REORDER_WINDOW_SECONDS = 1
"""Calls that are sent within this interval can reach the server in any order."""
_MIN_ROLLBACK_INTERVAL_SECONDS = 0.02
"""Throttles `_roll_back_queued_jobs`, because a scan after every response takes quadratic time."""


class RequestSender:
    """Sends one model's calls, and updates its breaker, concurrency limit and metrics."""

    def __init__(
        self,
        provider: Provider,
        breaker: CircuitBreaker | None,
        concurrency: ConcurrencyLimit,
        metrics: ModelMetrics,
        call_timeout_seconds: float,
    ) -> None:
        self._provider = provider
        self._breaker = breaker
        self._concurrency = concurrency
        self._metrics = metrics
        self._call_timeout_seconds = call_timeout_seconds
        self._calls_in_flight: dict[str, tuple[JobExecution, float]] = {}
        """The job and the send time of each call, by call id."""
        self._last_rollback_at = 0.0

    async def send_call(self, permit: Permit, *, may_be_deferred: bool) -> CompletionResponse:
        """Send the call once, in a tracing span if tracing is enabled.

        If the server may defer the call on its flex tier, its duration counts neither towards the
        job's timeout nor as a measure of the server's health.
        """
        if not tracing.is_tracing_enabled():
            return await self._send_and_measure(permit, may_be_deferred)
        config = self._provider.config
        with tracing.start_span("call", model=config.name):
            tracing.set_span_attributes(
                {"gen_ai.operation.name": "chat", "gen_ai.request.model": config.model}
            )
            response = await self._send_and_measure(permit, may_be_deferred)
            tracing.record_span_usage(response.usage)
            return response

    async def _send_and_measure(self, permit: Permit, may_be_deferred: bool) -> CompletionResponse:
        """Send the call with a timeout, and record its outcome and latency.

        A response also commits the job's clock and resets its count of rate limit errors. With
        `may_be_deferred`, the timeout is longer, the clock is paused, and neither the breaker nor
        the concurrency limit is updated.
        """
        execution, call_id = permit.call.scheduled_request.execution, permit.call.call_id
        breaker, timeout_seconds = self._breaker, self._call_timeout_seconds
        if may_be_deferred:
            breaker = None
            timeout_seconds += FLEX_TIMEOUT_SECONDS
        sent_at, response = time.monotonic(), None
        self._calls_in_flight[call_id] = execution, sent_at
        if breaker:
            breaker.record_call_start()
        clock_context = execution.pause_clock() if may_be_deferred else nullcontext()
        try:
            with execution.track_call(), clock_context:
                response = await complete_with_timeout(self._provider, permit, timeout_seconds)
        except ProviderError as error:
            self._metrics.record_failed_call(error.category)
            raise
        except asyncio.CancelledError:
            self._metrics.record_abandoned_call()
            raise
        finally:
            del self._calls_in_flight[call_id]
            if breaker:
                breaker.record_call_end(has_response=response is not None)
                if execution.has_timed_out:  # The job's timeout preceded the call's.
                    breaker.record_failure(execution.claim.job_id)

        latency_seconds, usage = time.monotonic() - sent_at, response.usage
        if not may_be_deferred:
            was_queued = self._concurrency.record_latency(
                latency_seconds, usage.input_tokens, usage.output_tokens
            )
            if was_queued:
                self._roll_back_queued_jobs(execution, sent_at)
        self._metrics.record_completed_call(latency_seconds)
        execution.clock.commit()
        if execution.rate_limit_error_count:
            execution.rate_limit_error_count = 0
            execution.journal.save_rate_limit_error_count(0)
        return response

    def _roll_back_queued_jobs(self, completed_execution: JobExecution, sent_at: float) -> None:
        """Roll back the clocks of the other jobs whose calls were sent after about `sent_at`.

        The call that `completed_execution` sent at `sent_at` was queued at the server. Later calls
        were queued behind it, and that time must not count towards their jobs' timeouts.
        """
        now = time.monotonic()
        if now - self._last_rollback_at < _MIN_ROLLBACK_INTERVAL_SECONDS:
            return
        self._last_rollback_at = now
        for execution, other_sent_at in self._calls_in_flight.values():
            may_be_behind = other_sent_at > sent_at - _REORDER_WINDOW_SECONDS
            if may_be_behind and execution is not completed_execution:
                execution.clock.roll_back()
