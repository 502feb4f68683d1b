"""Enforces a job's `token_budget` and `max_cost`, over all of its executions.

An execution is one worker's run of the job. `TokenRates` are a model's prices per token, and
`rates` is None if they are unknown. `max_cost` then does not limit the output tokens.
"""

import asyncio
import math
from collections.abc import Callable

from redraft.fleet.execution.job_execution import JobExecution
from redraft.llm.prices import TokenRates
from redraft.model import estimate_tokens
from redraft.protocol.errors import ErrorCode, JobError
from redraft.protocol.formats import is_document_format
from redraft.protocol.requests import EditRequest, Request
from redraft.protocol.usage_counters import (
    NANODOLLARS_PER_DOLLAR,
    UsageCounters,
    UsageReservation,
    format_dollars,
)

# The terms of the default token budget.
_BASE_TOKENS = 200_000
_TOKENS_PER_AGENT_ATTEMPT = 100_000
_TOKENS_PER_EDIT_ATTEMPT = 20_000
_TOKENS_PER_TEXT_TOKEN = 30
_ENTRY_FORMAT_FACTOR = 4
"""Applies to JSON, CSV and similar files, where each short string may need a separate call."""
_MIN_TEXT_TOKENS_PER_CALL = 100


class JobBudget:
    """Counts one job's usage against its two bounds, `token_budget` and `max_cost`."""

    def __init__(
        self, execution: JobExecution, job_request: Request, max_default_tokens: int
    ) -> None:
        """`max_default_tokens` limits the token budget of a request that sets none."""
        self.usage = execution.state.usage
        self.has_failed_calls = False
        """Whether a call that may be billed has failed since the last reply."""
        self._execution = execution
        self._token_budget = job_request.token_budget or min(
            get_default_token_budget(job_request), max_default_tokens
        )
        self._has_default_token_budget = not job_request.token_budget
        self._max_cost_dollars = job_request.max_cost
        self._adjustment = execution.state.budget_adjustment
        """The tokens and cost, possibly negative, that the bounds count in addition to `usage`."""
        self._reserved_usage = UsageReservation()
        """The sum of the upper bounds of the calls in flight."""
        self._exemptible_usage = UsageReservation()
        """The part of the failed calls' usage that the bounds omit if an outage is confirmed."""
        self._input_correction_factor = 1.0
        # Created on demand, because few jobs ever wait and each event takes 1 KB.
        self._release_event: asyncio.Event | None = None

    def correct_input_estimate(self, estimated_tokens: int) -> int:
        """Scale `estimated_tokens` by the factor by which the job's last estimate was too low."""
        return round(estimated_tokens * self._input_correction_factor)

    def get_affordable_output_tokens(self, input_tokens: int, rates: TokenRates | None) -> float:
        """Return the output tokens that both bounds allow for a call with `input_tokens`."""
        return min(
            self._get_remaining_tokens() - input_tokens,
            self._get_output_tokens_within_cost(input_tokens, rates),
        )

    async def reserve_call(
        self,
        input_tokens: int,
        rates: TokenRates | None,
        min_limit: int,
        preferred_limit: int,
        get_upper_bound: Callable[[int], UsageReservation],
    ) -> tuple[int, UsageReservation] | None:
        """Return a call's output limit, and the upper bound to pass to `release_reservation`.

        `get_upper_bound` maps an output limit to the call's maximum usage. Calls run concurrently
        only while all of their upper bounds fit. Otherwise a call runs alone, with a limit based on
        the estimate `input_tokens`, so that it is the only call that can exceed a bound.
        Returns None if fewer than `min_limit` output tokens are affordable.

        Waits for calls in flight to end, if necessary. The output limit is at most
        `preferred_limit`.
        """
        while self._reserved_usage.token_count and not self._is_affordable(
            get_upper_bound(preferred_limit)
        ):
            self._release_event = self._release_event or asyncio.Event()
            self._release_event.clear()
            await self._release_event.wait()
        affordable_tokens = self.get_affordable_output_tokens(input_tokens, rates)
        if affordable_tokens < min_limit:
            return None
        output_limit = int(min(preferred_limit, affordable_tokens))
        upper_bound = get_upper_bound(output_limit)
        self._reserved_usage = self._reserved_usage.add(upper_bound)
        return output_limit, upper_bound

    def release_reservation(self, upper_bound: UsageReservation) -> None:
        """Undo the reservation of a call that has ended, and resume the calls that wait for it."""
        self._reserved_usage = self._reserved_usage.subtract(upper_bound)
        if self._release_event:
            self._release_event.set()

    def add_completed_call(self, usage: UsageCounters, estimated_input_tokens: int) -> None:
        """Count a call that returned a reply, and update the correction of input estimates."""
        self._input_correction_factor = max(1, usage.input_tokens / estimated_input_tokens)
        # A reply that arrives while the job stops for an outage does not disprove that outage.
        if not self._execution.stop_cause:
            self.has_failed_calls, self._exemptible_usage = False, UsageReservation()
        self._add_usage(usage)

    def add_failed_call(self, usage: UsageCounters, *, is_unbilled_in_outage: bool) -> None:
        """Count a call that returned no reply and may be billed.

        The provider's bill must not exceed a bound that the request sets, so an outage exempts the
        call from such a bound only if `is_unbilled_in_outage`. An outage exempts every failed call
        from the default token budget.
        """
        self.has_failed_calls = True
        if is_unbilled_in_outage:
            self._exemptible_usage = self._exemptible_usage.add(usage.to_reservation())
        elif self._has_default_token_budget:
            self._exemptible_usage = self._exemptible_usage.add(
                UsageReservation(usage.total_tokens)
            )
        self._add_usage(usage)

    def has_exemptible_usage(self, bound: ErrorCode) -> bool:
        """Return whether an outage would exempt usage from `bound`: max_cost or token_budget."""
        return bool(
            self._exemptible_usage.cost_nanodollars
            if bound == "max_cost"
            else self._exemptible_usage.token_count
        )

    def exempt_failed_calls(self) -> None:
        """Apply the exemptions of a confirmed outage. The calls remain in `usage`."""
        if self._exemptible_usage.token_count:
            self.add_adjustment(UsageReservation().subtract(self._exemptible_usage))
            self._exemptible_usage = UsageReservation()

    def add_adjustment(self, adjustment: UsageReservation) -> None:
        """Count `adjustment` against the bounds, but not in `usage`."""
        self._adjustment = self._adjustment.add(adjustment)
        self._execution.journal.save_budget_adjustment(self._adjustment)

    def create_exhausted_error(
        self, label: str, input_tokens: int, rates: TokenRates | None
    ) -> JobError:
        """Return the error for the bound that allows the call `label` fewer output tokens."""
        counted_usage = UsageReservation(self.usage.total_tokens, self.usage.cost_nanodollars).add(
            self._adjustment
        )
        tokens_within_cost = self._get_output_tokens_within_cost(input_tokens, rates)
        tokens_within_budget = self._get_remaining_tokens() - input_tokens
        code: ErrorCode
        if self._max_cost_dollars and tokens_within_cost < tokens_within_budget:
            code, bound_text = "max_cost", format_dollars(self._max_cost_dollars)
            used_dollars = (counted_usage.cost_nanodollars or 0) / NANODOLLARS_PER_DOLLAR
            usage_text = f"{format_dollars(used_dollars)} used"
        else:
            code, bound_text = "token_budget", str(self._token_budget)
            usage_text = f"{counted_usage.token_count} used"
        if self.has_failed_calls:
            usage_text += ", including calls that returned no reply"
        message = f"the call would exceed {code}={bound_text} ({usage_text}); increase {code}"
        return JobError(code, f"{label}: {message}")

    def _add_usage(self, usage: UsageCounters) -> None:
        """Add `usage` to the job's total, and store the new total in Redis."""
        self.usage = self.usage.add(usage)
        self._execution.journal.save_usage(self.usage)

    def _is_affordable(self, upper_bound: UsageReservation) -> bool:
        return (
            upper_bound.token_count <= self._get_remaining_tokens()
            and (upper_bound.cost_nanodollars or 0) <= self._get_remaining_nanodollars()
        )

    def _get_remaining_tokens(self) -> int:
        """Return the token budget minus the usage, the adjustment and the reservations."""
        counted_tokens = (
            self.usage.total_tokens
            + self._adjustment.token_count
            + self._reserved_usage.token_count
        )
        return self._token_budget - counted_tokens

    def _get_remaining_nanodollars(self) -> float:
        """Return `max_cost` minus the counted and reserved cost, or infinity if it is not set."""
        if not self._max_cost_dollars:
            return math.inf
        counted_cost = (
            self.usage.cost_nanodollars
            + (self._adjustment.cost_nanodollars or 0)
            + (self._reserved_usage.cost_nanodollars or 0)
        )
        return self._max_cost_dollars * NANODOLLARS_PER_DOLLAR - counted_cost

    def _get_output_tokens_within_cost(self, input_tokens: int, rates: TokenRates | None) -> float:
        """Return the output tokens that `max_cost` allows: negative if the input costs more."""
        if not (self._max_cost_dollars and rates):
            return math.inf
        remaining_nanodollars = self._get_remaining_nanodollars() - rates.compute_cost(
            input_tokens, 0
        )
        return (
            remaining_nanodollars / rates.output
            if rates.output
            else math.copysign(math.inf, remaining_nanodollars)
        )


def get_default_token_budget(job_request: Request) -> int:
    """Return enough tokens for every attempt at every step, with growing text and reasoning."""
    if not isinstance(job_request, EditRequest):
        attempt_count = job_request.max_depth * job_request.max_attempts
        return _BASE_TOKENS + attempt_count * _TOKENS_PER_AGENT_ATTEMPT
    steps, refine = job_request.get_stages()
    pass_count = len(steps) + (2 * refine.max_depth + 1 if refine else 0)
    text_tokens = estimate_tokens(job_request.text)
    if not is_document_format(job_request.format):
        text_tokens *= _ENTRY_FORMAT_FACTOR
    call_count = 1 + text_tokens // _MIN_TEXT_TOKENS_PER_CALL
    guide_tokens = estimate_tokens(job_request.guide or "") * call_count
    attempt_tokens = _TOKENS_PER_TEXT_TOKEN * text_tokens + guide_tokens + _TOKENS_PER_EDIT_ATTEMPT
    return _BASE_TOKENS + pass_count * job_request.max_attempts * attempt_tokens
