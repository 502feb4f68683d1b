"""Requests to the fleet's rate limiter, and its responses.

The tuples are passed to journal/lib/ as JSON arrays, so their field order is significant.

A *permit* is the permission to start one model call. A *cap* limits a group's total tokens or cost.
*Virtual times* are token counts that order the groups whose calls compete for permits.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from redraft.protocol.usage_counters import UsageCounters, UsageReservation

PermitDecision = Literal[
    "granted",
    "wait",
    "cap_reached",  # The job's group has reached a cap.
    "cap_reserved",  # Calls in flight have reserved the remainder of the group's cap.
    "unpriced",  # The group has a cost cap, and the call has no known price.
    "suspended",  # Calls to the model are suspended for at least `REQUEUE_THRESHOLD_SECONDS`.
    "exceeds_token_limit",  # The call alone exceeds the model's limit of tokens per minute.
]


class RateLimit(NamedTuple):
    """A model's configured requests and tokens per minute. 0 means that the limit is learned."""

    model: str
    rpm: float
    tpm: float


class PermitRequest(NamedTuple):
    """A request to start one call."""

    tokens: int
    """The estimated token count that counts against the rate limit."""
    is_priced: bool
    waiting_call_count: int
    """The number of the job's waiting calls, including the requested call."""
    has_next_call: bool
    """Whether another call of its group waits on this worker."""
    virtual_start_time: int | None
    """From the group's last `PermitResponse`, or None if its queue on this worker has emptied."""
    has_waited: bool
    """Whether the call has already waited on this worker."""


class PermitResponse(NamedTuple):
    """The limiter's decision on one call. lib/permits.lua explains the virtual times."""

    decision: PermitDecision

    # With `granted` or `wait`:
    granted_at_ms: int = 0
    """Redis's time at the decision. It identifies a granted call in later reports."""
    wait_ms: int = 0
    """The delay until the call may start or, if it is granted, until the next call may start."""
    spare_permit_count: int = 0
    """The number of additional calls that could start now."""
    calls_per_second: int = 0
    virtual_finish_time: int = 0
    """The group's virtual finish time. Within a priority, the lowest is served first."""
    virtual_start_time: int = 0
    """The virtual time at which the group began to wait."""

    suspended_until_ms: int = 0
    """The end of the suspension, if `decision` is `suspended`."""
    token_limit: int = 0
    """The model's tokens per minute, if `decision` is `exceeds_token_limit`."""


class CallReservation(NamedTuple):
    """The usage that Redis reserves for a call in flight."""

    upper_bound: UsageReservation
    """Counted against the group's cap while the call is in flight."""
    model: str
    unreported_usage: UsageCounters
    """Counted as billed if the call ends without reported usage."""


class CallReconciliation(NamedTuple):
    """The outcome of a granted call, which replaces its estimates."""

    call_id: str
    actual_usage: UsageReservation
    refunded_tokens: int
    """`PermitRequest.tokens` minus the tokens that the provider counts against its rate limit."""
    is_priced: bool
    """If false, the cost in `actual_usage` is an estimate or is missing."""
    reported_limits: Mapping[str, float] | None
    """From the response's headers: `calls` and `tokens` per second, and `token_limit`, each if it
    is known. None if the call received no response."""
