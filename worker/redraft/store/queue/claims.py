"""The data that a worker exchanges with the queue when it claims jobs and refreshes leases.

A *lease* is one worker's exclusive, expiring right to run a job, and each lease is one *delivery*.
A *slot* is a worker's capacity for one running job. A *flex* job uses the provider's flex tier, and
may use only some of the slots.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

ClaimStopReason = Literal[
    "empty",  # No due job remains for this worker.
    "work_limit",  # The script reached its work limit, so the worker should claim again.
    "fair_share",  # The remaining jobs are other idle workers' shares of a burst.
    "no_slots",
    "no_call_capacity",  # The worker could not start the remaining jobs' calls soon.
]
"""The reason why a claim stopped leasing jobs."""


@dataclass(slots=True)
class Claim:
    """A job that is leased to this worker."""

    lease_token: str
    job_id: str
    model: str
    priority_index: int
    """1 is the highest priority."""
    group: str
    """Empty if the job has no group."""
    due_at_ms: float
    """When the job first became due."""
    delivery_count: int
    """The number of deliveries since the job last made progress, including this delivery."""
    is_suspect: bool
    """Whether the job may have crashed the workers of its earlier deliveries."""
    estimated_concurrent_calls: int
    size_bytes: int
    """The total size of the job's request, stored events and stored replies."""
    has_state: bool
    """Whether the job may have stored progress to load."""
    mode: Literal["", "flex", "dry"]


class GroupBacklog(NamedTuple):
    """The calls that the jobs of one priority and group are waiting to make on one worker."""

    priority_index: int
    group: str
    call_count: int
    max_concurrent_calls: int
    """The highest `estimated_concurrent_calls` among the group's jobs."""


@dataclass(slots=True)
class ModelLoad:
    """One worker's load on one model. Lua reads these fields by name."""

    model: str
    """The model that serves the calls, which may be a fallback."""
    available_capacity: int
    """The number of calls that could start within about a second."""
    group_backlogs: list[GroupBacklog]


@dataclass(slots=True)
class WorkerCapacity:
    """The limits on a worker's next claim. Lua reads these fields by name."""

    free_slot_count: int
    used_slot_count: int
    available_bytes: int
    """The remaining budget for the `size_bytes` of claimed jobs. Small jobs are exempt."""
    free_flex_slot_count: int
    default_model: str
    model_loads: Mapping[str, ModelLoad | None]
    """By model name. None for a model that the worker cannot call now."""
    can_claim_suspect_job: bool
    """Whether the worker may claim a job with `Claim.is_suspect`."""
    should_share_burst: bool
    """Whether to limit the claim to an equal share of the due jobs, for other idle workers."""
    config_hash: str


class LeaseRenewal(NamedTuple):
    claim: Claim
    elapsed_seconds: float | None
    """The running time that counts against the job's timeout, or None if it has not started."""


class HeartbeatResponse(NamedTuple):
    is_leader: bool
    worker_count: int
    lost_lease_indexes: list[int]
    """The indexes of the renewals whose leases this worker has lost."""
    is_new_worker: bool
    """Whether the worker was not registered in the fleet before this heartbeat."""
