"""Typed calls to this package's Lua scripts.

A *lease* is one worker's exclusive right to run a job. It expires unless it is refreshed within
`lease_ms`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import to_json

from redraft.protocol.field_types import replace_lone_surrogates
from redraft.protocol.reports import WorkerReport
from redraft.protocol.usage_counters import UsageCounters
from redraft.store.queue.claims import (
    Claim,
    ClaimStopReason,
    HeartbeatResponse,
    LeaseRenewal,
    WorkerCapacity,
)
from redraft.store.server.connection import Argument, Connection


class ClaimBatch(NamedTuple):
    claims: list[Claim]
    stop_reason: ClaimStopReason


async def claim_jobs(
    connection: Connection,
    *,
    worker_id: str,
    claim_number: int,
    lease_ms: int,
    capacity: WorkerCapacity,
) -> ClaimBatch:
    """Lease due jobs to a worker. Repeating the last `claim_number` returns the same jobs."""
    stop_reason, rows = await connection.run_script(
        "queue/claim_jobs", worker_id, claim_number, lease_ms, to_json(capacity)
    )
    lease_token = f"{worker_id}#{claim_number}"
    claims = [
        Claim(
            lease_token,
            job_id,
            model,
            priority_index,
            replace_lone_surrogates(group),
            float(due_at_ms),
            delivery_count,
            bool(is_suspect),
            estimated_concurrent_calls,
            size_bytes,
            bool(has_state),
            mode,
        )
        for (
            job_id,
            model,
            priority_index,
            group,
            due_at_ms,
            delivery_count,
            is_suspect,
            estimated_concurrent_calls,
            size_bytes,
            has_state,
            mode,
        ) in rows
    ]
    return ClaimBatch(claims, stop_reason)


async def send_heartbeat(
    connection: Connection,
    *,
    worker_id: str,
    lease_ms: int,
    report: WorkerReport,
    renewals: Sequence[LeaseRenewal],
) -> HeartbeatResponse:
    """Store a worker's report, refresh its leases, and elect the fleet's leader."""
    arguments: list[Argument] = [worker_id, lease_ms, report.model_dump_json()]
    for claim, elapsed_seconds in renewals:
        elapsed_argument = "" if elapsed_seconds is None else elapsed_seconds
        arguments += claim.job_id, claim.lease_token, elapsed_argument
    is_leader, worker_count, lost_lease_indexes, is_new_worker = await connection.run_script(
        "queue/send_heartbeat", *arguments
    )
    return HeartbeatResponse(bool(is_leader), worker_count, lost_lease_indexes, bool(is_new_worker))


async def refresh_leases(connection: Connection, *, claims: Sequence[Claim], lease_ms: int) -> None:
    """Refresh the lease of each of `claims`, unless that lease is lost."""
    arguments: list[Argument] = [lease_ms]
    for claim in claims:
        arguments += claim.job_id, claim.lease_token
    await connection.run_script("queue/refresh_leases", *arguments)


async def deregister_worker(connection: Connection, *, worker_id: str) -> None:
    """Remove the worker and its report from the fleet, and end any term as its leader."""
    await connection.run_script("queue/deregister_worker", worker_id)


class RescuedJob(NamedTuple):
    """A job that was requeued because its lease expired."""

    job_id: str
    worker_id: str
    """The worker whose lease expired."""
    abandoned_calls: list[tuple[str, UsageCounters]]
    """The model and the estimated usage of each call that was in flight."""


class RescueBatch(NamedTuple):
    jobs: list[RescuedJob]
    has_more: bool


async def rescue_jobs(connection: Connection, *, lease_ms: int) -> RescueBatch:
    """Requeue a batch of the jobs whose leases have expired.

    No job is requeued in the grace period after a Redis outage, whose length `lease_ms` determines.
    """
    has_more, rows = await connection.run_script("queue/rescue_jobs", lease_ms)
    jobs = []
    for job_id, lease_token, call_rows in rows:
        worker_id, _, _ = lease_token.rpartition("#")
        abandoned_calls = [(model, UsageCounters(*counters)) for model, counters in call_rows]
        jobs.append(RescuedJob(job_id, worker_id, abandoned_calls))
    return RescueBatch(jobs, bool(has_more))


class RemovalProgress(NamedTuple):
    removed_job_count: int
    has_more: bool


async def remove_expired_entries(connection: Connection) -> RemovalProgress:
    """Remove a batch of expired jobs from the indexes, and delete a batch of expired keys."""
    removed_job_count, has_more = await connection.run_script("queue/remove_expired_entries")
    return RemovalProgress(removed_job_count, bool(has_more))
