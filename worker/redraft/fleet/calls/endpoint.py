"""The path of a call to one model: acquire a permit, send the call, and record its usage.

A permit is the fleet-wide rate limiter's permission to send one call, and a slot is one unit of
this worker's concurrency limit. A probe is a minimal request that tests the model. Flex is a
provider's cheaper service tier, which may queue a call for minutes. The job's clock measures the
time that counts towards its timeout. `stop_and_block` requeues or fails the job, and never returns.
"""

import asyncio
import itertools
import time
from collections.abc import Callable

from redraft.config.settings import WorkerSettings
from redraft.fleet.calls.accounting import CallAccounting
from redraft.fleet.calls.circuit_breaker import CircuitBreaker, is_probe_accepted
from redraft.fleet.calls.concurrency import ConcurrencyLimit
from redraft.fleet.calls.outage import OutageHandler
from redraft.fleet.calls.scheduled_request import Permit, ScheduledRequest
from redraft.fleet.calls.scheduler import CallScheduler
from redraft.fleet.calls.sender import RequestSender
from redraft.fleet.execution.job_execution import Requeue
from redraft.fleet.metrics import ModelMetrics
from redraft.llm.completion import CompletionResponse
from redraft.llm.errors import ErrorCategory, ProviderError
from redraft.llm.provider import Provider
from redraft.llm.usage_estimator import UsageEstimator
from redraft.protocol.errors import JobError
from redraft.runtime.backoff import Backoff
from redraft.store.constants import (
    CAP_REACHED_MESSAGE,
    CAP_RESERVED_MESSAGE,
    REQUEUE_THRESHOLD_SECONDS,
)
from redraft.store.limiter.permits import PermitResponse, RateLimit

_MAX_RATE_REDUCING_ERROR_COUNT = 3
"""The number of consecutive 429s after which the request itself may be the cause. Further errors
delay only that request, and no longer reduce the fleet's rate."""
_RATE_LIMIT_BACKOFF = Backoff(initial_seconds=0.5, max_seconds=300)
_FLEX_PROBE_INTERVAL_SECONDS = 15
_call_ids = map(str, itertools.count())


class UnpricedModelError(JobError):
    """The job or its group has a cost limit, and the model's price is unknown."""


class ModelEndpoint:
    """One worker's scheduler, sender and outage state for one model, shared by all of its jobs.

    `on_capacity` is called when the worker could claim more jobs for the model. In an outage, a job
    without a fallback is requeued if `pauses_on_outage` is set, and fails otherwise. If `breaker`
    is None, outages are not detected.
    """

    def __init__(
        self,
        provider: Provider,
        breaker: CircuitBreaker | None,
        settings: WorkerSettings,
        metrics: ModelMetrics,
        on_capacity: Callable[[], None],
        *,
        pauses_on_outage: bool,
    ) -> None:
        config = provider.config
        self.name = config.name
        self.provider = provider
        self.outage = OutageHandler(config, breaker, pauses_on_outage=pauses_on_outage)
        self.usage_estimator = UsageEstimator(provider)
        self._accounting = CallAccounting(provider, self.usage_estimator, metrics)
        self._lease_seconds = settings.lease
        initial_concurrency = provider.host_profile.initial_concurrency
        concurrency = ConcurrencyLimit(initial_concurrency, settings.call_timeout)
        self._sender = RequestSender(provider, breaker, concurrency, metrics, settings.call_timeout)
        rate_limit = RateLimit(self.name, config.rpm or 0, config.tpm or 0)
        self.scheduler = CallScheduler(rate_limit, concurrency, on_capacity)

    @property
    def is_priced(self) -> bool:
        return self.provider.prices.get_rates() is not None

    @property
    def missing_price_message(self) -> str:
        return (
            f"the price of model {self.name!r} is unknown; set its price in redraft.toml "
            "(0 for a free model)"
        )

    async def complete(self, scheduled_request: ScheduledRequest) -> CompletionResponse:
        """Send the request, and return its response.

        Resend it after each rate limit or flex capacity error, or requeue the job if the delay is
        long. Resend it once after an HTTP 403 that a probe does not reproduce, and raise a second
        such 403 as `refused`. Raise any other `ProviderError`.
        """
        execution = scheduled_request.execution
        error_count, is_key_verified = execution.rate_limit_error_count, False
        with self.outage.track_job(scheduled_request):
            while True:
                permit = await self._acquire_permit(scheduled_request)
                try:
                    return await self._send_with_permit(permit)
                except ProviderError as error:
                    # If a probe succeeds and the request gets 403 again, its text is the cause.
                    if error.is_unexplained_403 and not error.may_be_billed:
                        if is_key_verified:
                            raise _create_blocked_text_error(error) from None
                        with execution.pause_clock():
                            is_key_verified = await is_probe_accepted(self.provider)
                        if is_key_verified:
                            continue
                    if error.category is ErrorCategory.RATE_LIMITED:
                        error_count += 1
                    elif error.category is ErrorCategory.NO_CAPACITY:
                        # A full flex tier must not reduce the rate of other requests.
                        error_count = max(error_count, _MAX_RATE_REDUCING_ERROR_COUNT) + 1
                    else:
                        raise
                    rate_limit_error = error
                await self._back_off(permit, rate_limit_error, error_count)

    async def _acquire_permit(self, scheduled_request: ScheduledRequest) -> Permit:
        """Wait for a permit and a slot, and return the permit.

        The job is stopped instead if the model is down, if the limiter has suspended its calls, or
        if the usage cap of the job's group allows no call. Raises a `TOO_LONG` `ProviderError` if
        the call alone exceeds the tokens per minute, and `UnpricedModelError` if the group has a
        cost cap and the price is unknown.
        """
        execution = scheduled_request.execution
        token_count = self._accounting.estimate_rate_limit_tokens(scheduled_request)
        while True:
            if (
                scheduled_request.budget.has_failed_calls
            ):  # In an outage, each further call may be billed.
                await self.outage.wait_for_probe(execution, "a call got no reply")
            await execution.block_if_stopping()
            await self.outage.stop_job_if_down(scheduled_request)
            requested_at = time.monotonic()
            call = self._accounting.create_reserved_call(scheduled_request, next(_call_ids))
            match await self.scheduler.acquire_permit(call, token_count):
                case PermitResponse(decision="granted", granted_at_ms=granted_at_ms):
                    may_be_stale = time.monotonic() - requested_at > self._lease_seconds / 2
                    return Permit(call, granted_at_ms, token_count, may_be_stale)
                case PermitResponse(decision="exceeds_token_limit", token_limit=token_limit):
                    self.provider.output_limits.record_token_rate_limit(token_limit)
                    message = (
                        f"the call needs about {token_count} tokens, "
                        f"and the limit is {token_limit} a minute"
                    )
                    raise ProviderError(ErrorCategory.TOO_LONG, "over_rate_limit", message)
                case PermitResponse(decision="suspended", suspended_until_ms=until_ms):
                    reason = f"the rate limit of {self.name}"
                    requeue = Requeue(reason, until_ms, model=scheduled_request.requested_model)
                    await execution.stop_and_block(requeue)
                case PermitResponse(decision="cap_reached"):
                    await execution.stop_and_block(Requeue(CAP_REACHED_MESSAGE))
                case PermitResponse(decision="cap_reserved"):
                    # A job with a call in flight occupies its slot anyway, so it waits here.
                    if not await execution.wait_for_call_end():
                        await execution.stop_and_block(Requeue(CAP_RESERVED_MESSAGE))
                case PermitResponse(decision="unpriced"):
                    message = f"group: a cost cap is set, but {self.missing_price_message}"
                    raise UnpricedModelError("invalid_request", message)

    async def _send_with_permit(self, permit: Permit) -> CompletionResponse:
        """Send the call once. For every outcome, record its usage and release its slot.

        Nothing is sent if the job is stopping, or if `permit.may_be_stale` and the lease is lost.
        """
        scheduled_request = permit.call.scheduled_request
        execution, request = scheduled_request.execution, scheduled_request.request
        may_be_deferred = self.provider.capabilities.may_defer_request(request)
        if may_be_deferred:  # The server queues flex calls separately, so they need no slot.
            self.scheduler.release_slot()
        is_sent = False
        try:
            if permit.may_be_stale:  # Another worker may have claimed the job.
                await execution.journal.check_lease()
            # If the job has begun to stop, the reply to a call sent now would be dropped.
            await execution.block_if_stopping()
            is_sent = True
            with self._accounting.track_call(permit.call):
                response = await self._sender.send_call(permit, may_be_deferred=may_be_deferred)
        except ProviderError as error:
            self._accounting.record_error(permit, error)
            raise
        except BaseException:  # Usually a cancellation.
            if is_sent:
                self._accounting.record_unconfirmed_usage(permit)
            else:
                self._accounting.record_unbilled_call(permit)
            raise
        else:
            self._accounting.record_response(permit, response)
            return response
        finally:
            if not may_be_deferred:
                self.scheduler.release_slot()

    async def _back_off(self, permit: Permit, error: ProviderError, error_count: int) -> None:
        """Report a rate limit error to the limiter, and then sleep or requeue the job.

        `error_count` is the number of consecutive such errors, including `error`. The job is
        requeued if the delay is at least `REQUEUE_THRESHOLD_SECONDS`. Neither the rejected call nor
        the delay counts towards the job's timeout.
        """
        scheduled_request = permit.call.scheduled_request
        execution, delay_seconds = scheduled_request.execution, error.retry_after_seconds
        if error.code == "model_unreachable":  # HTTP 503 for a flex call may also be an outage.
            self.outage.probe_if_silent_since(time.monotonic() - _FLEX_PROBE_INTERVAL_SECONDS)
        should_reduce_rate = error_count <= _MAX_RATE_REDUCING_ERROR_COUNT
        execution.journal.report_rate_limit_error(
            self.name,
            permit.granted_at_ms,
            retry_after_seconds=delay_seconds,
            should_reduce_rate=should_reduce_rate,
        )
        execution.clock.roll_back()
        is_flex = error.category is ErrorCategory.NO_CAPACITY
        reason = f"the {'flex capacity' if is_flex else 'rate limit'} of {self.name}"
        if not should_reduce_rate:
            retry_index = error_count - _MAX_RATE_REDUCING_ERROR_COUNT - 1
            delay_seconds = max(delay_seconds, _RATE_LIMIT_BACKOFF.get_delay(retry_index))
        if delay_seconds >= REQUEUE_THRESHOLD_SECONDS:
            until_ms = round((time.time() + delay_seconds) * 1000)
            if should_reduce_rate:  # The limiter suspends all calls, so the job needs no delay.
                delay_seconds = 0
            else:
                execution.journal.save_rate_limit_error_count(error_count)
            requeue = Requeue(reason, until_ms, delay_seconds, scheduled_request.requested_model)
            await execution.stop_and_block(requeue)
        with execution.track_wait("limit", reason):
            await asyncio.sleep(delay_seconds)


def _create_blocked_text_error(error: ProviderError) -> ProviderError:
    message = f"the provider blocked the text (HTTP 403: {error.provider_message})"
    return ProviderError(ErrorCategory.FATAL, "refused", message)
