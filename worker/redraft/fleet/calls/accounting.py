"""Estimates the usage of one model's calls before they are sent, and records it when they end.

While a call is in flight, Redis stores an estimate for it. Redis counts that estimate as billed if
the job is cancelled or its lease expires. Otherwise the call's actual usage replaces the estimate.

A permit is the rate limiter's permission to send one call. A group is a named set of jobs, which
may share a cap on tokens or cost. Requests with the same `task_key` have a similar ratio of actual
to estimated usage, so the first reply calibrates the estimates of the others.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from redraft.fleet.calls.scheduled_request import Permit, ReservedCall, ScheduledRequest
from redraft.fleet.metrics import ModelMetrics
from redraft.llm.completion import CompletionResponse
from redraft.llm.errors import ProviderError
from redraft.llm.provider import UNCAPPED_OUTPUT_TOKENS, Provider
from redraft.llm.usage_estimator import UsageEstimator
from redraft.protocol.usage_counters import UsageCounters, UsageReservation
from redraft.store.limiter.permits import CallReconciliation, CallReservation


class CallAccounting:
    """Adds usage to the job's budget, the metrics, the group's cap and the rate limiter."""

    def __init__(
        self, provider: Provider, estimator: UsageEstimator, metrics: ModelMetrics
    ) -> None:
        self._provider = provider
        self._estimator = estimator
        self._metrics = metrics
        self._uncalibrated_calls: dict[int, dict[str, ReservedCall]] = {}
        """The calls in flight, by `task_key` and then by call id, whose estimate is a default."""

    # Before the call ends

    def create_reserved_call(
        self, scheduled_request: ScheduledRequest, call_id: str
    ) -> ReservedCall:
        """Return one transmission of `scheduled_request`, with the usage to reserve for it.

        Nothing is reserved until the call's permit is granted.
        """
        request = scheduled_request.request
        estimate = self._estimator.estimate_unreported_usage(request)
        if scheduled_request.execution.claim.group:
            max_output_tokens = request.max_output_tokens or UNCAPPED_OUTPUT_TOKENS
            upper_bound = self._estimator.get_upper_bound(request, max_output_tokens)
        else:  # Only a group's cap reads the upper bound.
            upper_bound = estimate.to_reservation()
        reservation = CallReservation(upper_bound, self._provider.config.name, estimate)
        is_calibrated = self._estimator.is_calibrated(request.task_key)
        return ReservedCall(scheduled_request, call_id, reservation, is_calibrated)

    def estimate_rate_limit_tokens(self, scheduled_request: ScheduledRequest) -> int:
        """Return the tokens that the provider is expected to count against its rate limit."""
        request, limits = scheduled_request.request, self._provider.output_limits
        if request.max_output_tokens and limits.rate_limit_counts_max_tokens:
            return request.input_tokens + request.max_output_tokens
        reasoning_tokens = limits.get_mean_reasoning_tokens(request)
        return request.input_tokens + request.expected_output_tokens + reasoning_tokens

    @contextmanager
    def track_call(self, call: ReservedCall) -> Iterator[None]:
        """While `call` is in flight, update its estimate at the first reply with its `task_key`.

        An estimate that is not calibrated by any reply is several times too high.
        """
        task_key = call.scheduled_request.request.task_key
        if not call.is_calibrated:
            self._uncalibrated_calls.setdefault(task_key, {})[call.call_id] = call
            self._update_estimates(task_key)  # A reply may have arrived while `call` was queued.
        try:
            yield
        finally:
            if calls_by_id := self._uncalibrated_calls.get(task_key):
                calls_by_id.pop(call.call_id, None)
                if not calls_by_id:
                    del self._uncalibrated_calls[task_key]

    def _update_estimates(self, task_key: int) -> None:
        """Replace the default estimates of the calls with `task_key`, if a reply has arrived."""
        if not self._estimator.is_calibrated(task_key):
            return
        for call in self._uncalibrated_calls.pop(task_key, {}).values():
            estimate = self._estimator.estimate_unreported_usage(call.scheduled_request.request)
            call.reservation = call.reservation._replace(unreported_usage=estimate)
            call.scheduled_request.execution.journal.replace_reservation(
                call.call_id, call.reservation
            )

    # When the call ends. Exactly one public `record_*` method is called for each permit.

    def record_response(self, permit: Permit, response: CompletionResponse) -> None:
        """Record the usage and the rate limits that `response` reports."""
        scheduled_request, usage = permit.call.scheduled_request, response.usage
        self._record_reported_usage(scheduled_request, usage)
        scheduled_request.budget.add_completed_call(
            usage, scheduled_request.request.estimated_input_tokens
        )
        self._reconcile_usage(permit, usage, is_estimated=False, rate_limits=response.rate_limits)

    def record_error(self, permit: Permit, error: ProviderError) -> None:
        """Record the usage that `error` reports, or else an estimate if the call may be billed."""
        scheduled_request = permit.call.scheduled_request
        if usage := error.reported_usage:
            self._record_reported_usage(scheduled_request, usage)
            scheduled_request.budget.add_failed_call(usage, is_unbilled_in_outage=False)
            self._reconcile_usage(permit, usage, is_estimated=False)
        elif error.may_be_billed:
            self.record_unconfirmed_usage(permit, is_unbilled_in_outage=error.is_bad_gateway)
        else:
            self.record_unbilled_call(permit)

    def record_unconfirmed_usage(
        self, permit: Permit, *, is_unbilled_in_outage: bool = False
    ) -> None:
        """Record an estimate for a call that was sent and has no reported usage.

        `is_unbilled_in_outage` means that the call reached no model if an outage is confirmed.
        """
        scheduled_request = permit.call.scheduled_request
        if (
            scheduled_request.execution.stop_cause == "lost"
        ):  # Redis has counted the stored estimate.
            usage = permit.call.reservation.unreported_usage
        else:
            usage = self._estimator.estimate_unreported_usage(scheduled_request.request)
        self._metrics.record_usage(usage)
        scheduled_request.budget.add_failed_call(usage, is_unbilled_in_outage=is_unbilled_in_outage)
        self._reconcile_usage(permit, usage, is_estimated=True)

    def record_unbilled_call(self, permit: Permit) -> None:
        """Release the reservation of a call that was not sent, or that reached no model."""
        self._reconcile_usage(permit, UsageCounters(), is_estimated=False)

    def _record_reported_usage(
        self, scheduled_request: ScheduledRequest, usage: UsageCounters
    ) -> None:
        """Add `usage` to the metrics, and calibrate later estimates with it."""
        self._metrics.record_usage(usage)
        self._estimator.record_usage(scheduled_request.request, usage)
        self._update_estimates(scheduled_request.request.task_key)

    def _reconcile_usage(
        self,
        permit: Permit,
        usage: UsageCounters,
        *,
        is_estimated: bool,
        rate_limits: dict[str, float] | None = None,
    ) -> None:
        """Replace the reservation with `usage` in Redis, and refund unused rate limit tokens.

        The refund is negative if the call used more tokens than its permit deducted, and 0 if
        `is_estimated`. If `usage` has no price, its cost at the model's highest known rates is
        added to the job's budget. `rate_limits` has the limits that the provider's response
        reported.
        """
        scheduled_request, provider = permit.call.scheduled_request, self._provider
        request, cost = scheduled_request.request, usage.cost_nanodollars
        if not usage.is_priced and (rates := provider.get_max_rates(request)):
            # The response named an unknown service tier. Budgets and group caps still need a cost.
            cost = rates.compute_cost(usage.input_tokens, usage.output_tokens)
            scheduled_request.budget.add_adjustment(UsageReservation(0, cost))
        refunded_tokens = 0 if is_estimated else permit.rate_limit_tokens - usage.total_tokens
        counts_max_tokens = provider.output_limits.rate_limit_counts_max_tokens
        if usage.total_tokens and counts_max_tokens and request.max_output_tokens:
            refunded_tokens = min(0, refunded_tokens)  # The provider refunds no unused output.
        reconciliation = CallReconciliation(
            permit.call.call_id,
            UsageReservation(usage.total_tokens, cost),
            refunded_tokens,
            usage.is_priced,
            rate_limits,
        )
        journal = scheduled_request.execution.journal
        journal.reconcile_usage(provider.config.name, permit.granted_at_ms, reconciliation)
