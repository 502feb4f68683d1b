"""Distinguishes a provider outage from the failure of one job, and detects when the outage ends.

Failures of several jobs, or a long time without a response, make the breaker suspect an outage. It
then sends a probe: a minimal request that contains no user's text. If the probe fails, the circuit
opens, and probes repeat with back-off until one succeeds.

Silence is time during which calls are in flight and none gets a response.
"""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Annotated

import structlog
from pydantic import Field

from redraft.llm.completion import CompletionRequest
from redraft.llm.errors import ErrorCategory, ProviderError
from redraft.llm.provider import Provider
from redraft.protocol.errors import ErrorCode
from redraft.protocol.field_types import StrictModel
from redraft.protocol.messages import Message
from redraft.runtime.backoff import Backoff
from redraft.store.limiter.probes import acquire_probe_permit
from redraft.store.server.connection import Connection

log = structlog.get_logger()

_FAILED_JOB_COUNT_THRESHOLD = 3
_PROBE_BACKOFF = Backoff(initial_seconds=0.5, max_seconds=5)
_PROBE_OUTPUT_TOKENS = 16
_PROBE_MESSAGES = [Message("system", "Reply with OK."), Message("user", "OK?")]
_SINGLE_PROBE_TIMEOUT_SECONDS = 15
_MAX_SILENCE_TIMEOUT_SECONDS = 150
_SILENCE_TIMEOUT_DECAY_FACTOR = 0.95
"""The factor by which each response lowers the silence timeout."""


class CircuitBreakerConfig(StrictModel):
    min_silence_timeout_seconds: Annotated[float, Field(gt=0, le=_MAX_SILENCE_TIMEOUT_SECONDS)] = 15
    """The time that calls may be in flight without any response before a probe is sent. The timeout
    rises to twice the longest recent interval between responses."""


def _create_probe_request() -> CompletionRequest:
    return CompletionRequest(_PROBE_MESSAGES, _PROBE_OUTPUT_TOKENS, is_routine=True)


async def is_probe_accepted(provider: Provider) -> bool:
    """Send one probe, and return whether the provider returned a reply."""
    try:
        async with asyncio.timeout(_SINGLE_PROBE_TIMEOUT_SECONDS):
            await provider.complete(_create_probe_request())
    except TimeoutError, ProviderError:
        return False
    return True


class CircuitBreaker:
    """The breaker for one model on one worker. `on_change` is called with each probe's result."""

    def __init__(
        self,
        provider: Provider,
        connection: Connection,
        config: CircuitBreakerConfig,
        call_timeout_seconds: float,
        on_change: Callable[[], None],
    ) -> None:
        self.outage_reason: str | None = None
        """The error of the last probe while the circuit is open. Otherwise None."""
        self.error_code: ErrorCode = "model_error"
        """The code of the last failed probe, for jobs that the outage fails."""
        self.has_probe_timed_out = False
        """Whether any probe has timed out since the outage was first suspected."""
        self.hung_call_grace_seconds: float | None = None
        """The time that hung calls get to end, if a probe timed out and a later probe succeeded."""
        self._provider = provider
        self._model_name = provider.config.name
        self._connection = connection
        self._call_timeout_seconds = call_timeout_seconds
        self._on_change = on_change
        self._failed_job_ids: set[str] = set()
        """The jobs that have had a failed call since the last response."""
        self._in_flight_count = 0
        self._min_silence_timeout_seconds = config.min_silence_timeout_seconds
        self._silence_timeout_seconds = config.min_silence_timeout_seconds
        self._last_response_at = self._last_successful_probe_at = -math.inf
        self._silent_since = time.monotonic()
        self._probe_request = _create_probe_request()
        self._probe_task: asyncio.Task[None] | None = None
        self._is_probing_for_silence = False
        """Whether silence is the only cause of the current probes."""
        self._is_probing_for_fatal_error = False
        """Whether a job's call has failed with `FATAL` since the current probes began."""
        self._probe_result_event = asyncio.Event()
        self._probe_result_event.set()

    @property
    def is_outage_suspected(self) -> bool:
        """Whether probing has begun, and has neither confirmed nor ruled out an outage yet."""
        return not self._probe_result_event.is_set()

    async def wait_for_probe_result(self) -> None:
        """Wait while `is_outage_suspected`. During a confirmed outage, return immediately."""
        await self._probe_result_event.wait()

    def record_call_start(self) -> None:
        """Count a call as in flight. If it is the only one, measure silence from now."""
        if not self._in_flight_count:
            self._silent_since = time.monotonic()
        self._in_flight_count += 1

    def record_call_end(self, *, has_response: bool) -> None:
        """Record that a call is no longer in flight.

        With `has_response`, also reset the failure count, adapt the silence timeout, and stop the
        probes if silence was their only cause.
        """
        self._in_flight_count -= 1
        if not has_response:
            return
        now = time.monotonic()
        timeout_seconds = max(
            2 * (now - self._silent_since),
            self._silence_timeout_seconds * _SILENCE_TIMEOUT_DECAY_FACTOR,
            self._min_silence_timeout_seconds,
        )
        self._silence_timeout_seconds = min(timeout_seconds, _MAX_SILENCE_TIMEOUT_SECONDS)
        self._last_response_at = self._silent_since = now
        self._failed_job_ids.clear()
        if self._is_probing_for_silence:
            self.stop_probing()
            self._set_outage_reason(None)

    def record_failure(self, job_id: str, unfinished_job_count: int = 0) -> None:
        """Count a failed call, and start probing if enough jobs are affected.

        If the failure would end the job, pass the fleet's `unfinished_job_count`: an undetected
        outage would fail every unfinished job in turn.
        """
        self._failed_job_ids.add(job_id)
        if max(len(self._failed_job_ids), unfinished_job_count) >= _FAILED_JOB_COUNT_THRESHOLD:
            self.start_probing()

    def probe_if_silent_since(self, monotonic_time: float) -> None:
        """Start probing, unless a call or a probe has succeeded since `monotonic_time`."""
        if max(self._last_response_at, self._last_successful_probe_at) < monotonic_time:
            self.start_probing()

    def check_silence(self) -> None:
        """Start probing if calls are in flight and the silence timeout has passed."""
        silence_seconds = time.monotonic() - max(self._silent_since, self._last_successful_probe_at)
        is_overdue = self._in_flight_count and silence_seconds > self._silence_timeout_seconds
        if is_overdue and self._probe_task is None:
            self.start_probing()
            self._is_probing_for_silence = True

    def start_probing(
        self, error: ProviderError | None = None, failed_request: CompletionRequest | None = None
    ) -> None:
        """Start the probe task, unless it is running.

        If a single `error` is the cause, pass it with `failed_request`, to adapt the probe to both.
        """
        self._is_probing_for_silence = False
        probe = self._probe_request
        if self._probe_task is None:
            self._is_probing_for_fatal_error = False
            probe.max_output_tokens = _PROBE_OUTPUT_TOKENS
            if failed_request and error and error.code == "no_credit":
                # The remaining credit may cover a small output limit, but not that of a job.
                probe.max_output_tokens = failed_request.max_output_tokens
            self.has_probe_timed_out, self.hung_call_grace_seconds = False, None
            self._probe_result_event.clear()
            self._probe_task = asyncio.create_task(self._probe_until_recovered())
        if error and error.category is ErrorCategory.FATAL:
            self._is_probing_for_fatal_error = True
            # The probe must not be rejected because of its unusually low output limit.
            limits = self._provider.output_limits
            probe.max_output_tokens = limits.get_preferred_limit(probe, _PROBE_OUTPUT_TOKENS)

    def stop_probing(self) -> None:
        """Cancel the probe task. `outage_reason` and `is_outage_suspected` do not change."""
        if self._probe_task:
            self._probe_task.cancel()
        self._probe_task, self._is_probing_for_silence = None, False

    async def _probe_until_recovered(self) -> None:
        """Send probes with back-off, and keep the circuit open until a probe shows no outage."""
        structlog.contextvars.clear_contextvars()  # The task has inherited one job's log context.
        retry_index = 0
        while outage_reason := await self._send_probe():
            self._set_outage_reason(outage_reason)
            await asyncio.sleep(_PROBE_BACKOFF.get_delay(retry_index))
            retry_index += 1
            is_at_max_delay = _PROBE_BACKOFF.get_delay(retry_index) == _PROBE_BACKOFF.max_seconds
            if is_at_max_delay and not self._is_probing_for_fatal_error:
                # The job that needed a higher output limit may have ended by now.
                self._probe_request.max_output_tokens = _PROBE_OUTPUT_TOKENS
        self._failed_job_ids.clear()
        self._probe_task, self._is_probing_for_silence = None, False
        self._last_successful_probe_at = time.monotonic()
        self._set_outage_reason(None)

    def _set_outage_reason(self, outage_reason: str | None) -> None:
        """Open the circuit, or close it if `outage_reason` is None.

        In both cases, log any change, resume `wait_for_probe_result`, and call `on_change`.
        """
        if outage_reason and outage_reason != self.outage_reason:
            log.warning("model.paused", model=self._model_name, reason=outage_reason)
        elif self.outage_reason and not outage_reason:
            log.info("model.resumed", model=self._model_name)
        self.outage_reason = outage_reason
        self._probe_result_event.set()
        self._on_change()

    async def _send_probe(self) -> str | None:
        """Send one probe. Return the reason for the outage, or None if the model is available.

        Waits first for the fleet-wide limit on probes of this model. Updates `error_code`,
        `has_probe_timed_out` and `hung_call_grace_seconds` according to the outcome.
        """
        await acquire_probe_permit(self._connection, self._model_name)
        sent_at = time.monotonic()
        timeout_seconds = min(self._call_timeout_seconds, self._silence_timeout_seconds)
        try:
            async with asyncio.timeout(timeout_seconds):
                await self._provider.complete(self._probe_request)
        except TimeoutError:
            # If another call got a response after `sent_at`, the server had only queued the probe.
            if self._last_response_at < sent_at:
                self.has_probe_timed_out, self.error_code = True, "model_timeout"
                return f"the model did not respond within {timeout_seconds:.3g} s"
        except ProviderError as error:
            if self._is_outage_error(error):
                self.error_code = error.code
                return str(error)
        except Exception as error:  # Jobs are waiting for a result, so the task must not crash.
            log.exception("probe.crashed")
            return f"the probe raised an unexpected {type(error).__name__}"
        else:
            grace_seconds = 2 * self._silence_timeout_seconds
            self.hung_call_grace_seconds = grace_seconds if self.has_probe_timed_out else None
        return None

    def _is_outage_error(self, probe_error: ProviderError) -> bool:
        """Return whether `probe_error` confirms an outage, given the cause of the probes."""
        match probe_error.category:
            case ErrorCategory.UNAVAILABLE | ErrorCategory.TRANSIENT:
                return True
            case ErrorCategory.RATE_LIMITED:
                # Slow calls to an available model can exhaust a rate limit.
                return not self._is_probing_for_silence
            case ErrorCategory.FATAL:
                # The error may be specific to the probe, unless a job's call was FATAL too.
                return self._is_probing_for_fatal_error
        return False
