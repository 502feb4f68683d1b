"""The records that describe a model call, from its scheduling to the accounting of its usage."""

from dataclasses import dataclass
from typing import NamedTuple

from redraft.fleet.calls.budget import JobBudget
from redraft.fleet.execution.job_execution import JobExecution
from redraft.llm.completion import CompletionRequest
from redraft.store.limiter.permits import CallReservation


class ScheduledRequest(NamedTuple):
    """A completion request, with the job that sends it and the budget that pays for it."""

    execution: JobExecution
    request: CompletionRequest
    requested_model: str
    """The model that the job named. The request may be sent to that model's fallback."""
    budget: JobBudget
    is_preliminary: bool
    """Whether the request only classifies the instruction, before the job's text is sent."""


@dataclass(slots=True)
class ReservedCall:
    """One transmission of a request, and the usage that Redis reserves for it while in flight."""

    scheduled_request: ScheduledRequest
    call_id: str
    reservation: CallReservation
    is_calibrated: bool
    """Whether the estimate in `reservation` is based on an earlier reply to such a request."""


class Permit(NamedTuple):
    """The rate limiter's permission to send one call."""

    call: ReservedCall
    granted_at_ms: int
    """The Unix time of the grant, on Redis's clock."""
    rate_limit_tokens: int
    """The estimate that was deducted from the token rate limit."""
    may_be_stale: bool
    """Whether acquiring the permit took so long that the job's lease may have expired."""
