"""Typed calls to this package's Lua scripts."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from redraft.protocol.field_types import replace_lone_surrogates
from redraft.protocol.reports import FleetReport, JobSummary
from redraft.store.jobs.submission import PRIORITIES
from redraft.store.server.connection import Connection


async def read_job_summaries(
    connection: Connection, *, job_ids: Sequence[str]
) -> list[JobSummary | None]:
    """Return the summary of each job, or None for a job that does not exist."""
    replies = await connection.run_script("reports/read_job_summaries", *job_ids)
    return [
        _parse_job_summary(job_id, summary_json) if summary_json else None
        for job_id, summary_json in zip(job_ids, replies, strict=True)
    ]


def _parse_job_summary(job_id: str, summary_json: str) -> JobSummary:
    # The id and the fields of a rejected job may be any bytes.
    fields = json.loads(replace_lone_surrogates(summary_json))
    return JobSummary(job_id=replace_lone_surrogates(job_id), **fields)


async def read_fleet_report(connection: Connection) -> FleetReport:
    report_json, worker_reports_json = await connection.run_script("reports/read_fleet_report")
    fields = json.loads(replace_lone_surrogates(report_json))
    queues = {priority: fields["queues"][priority] for priority in PRIORITIES}  # Lua has no order.
    fields |= {
        "queues": queues,
        "workers": [json.loads(worker_json) for worker_json in worker_reports_json],
        "waiting": {priority: queue["waiting"] for priority, queue in queues.items()},
        "deferred": sum(queue["deferred"] for queue in queues.values()),
        "held": sum(queue["held"] for queue in queues.values()),
        "oldest_wait": max(queue["oldest_wait"] for queue in queues.values()),
    }
    return FleetReport.model_validate(fields)


async def publish_wait_reasons(connection: Connection) -> int:
    """Publish `waiting` events, and return their count.

    They are for the queued jobs that have a subscriber and wait for an outage or a rate limit.
    """
    event_count: int = await connection.run_script("reports/publish_wait_reasons")
    return event_count


async def read_index_sizes(
    connection: Connection, *, index_keys: Sequence[str]
) -> list[int] | None:
    """Remove one batch of expired jobs, and return the job count of each of `index_keys`.

    Return None if expired jobs may remain. The caller must then call again.
    """
    job_counts: list[int] | None = await connection.run_script(
        "reports/read_index_sizes", *index_keys
    )
    return job_counts


class StateCounts(NamedTuple):
    scanned_count: int
    """The number of ids in the page."""
    counts_by_state: dict[str, int]
    """Failed jobs by error code, and leased jobs as "running" or "waiting"."""


async def count_jobs_by_state(
    connection: Connection, *, index_key: str, offset: int, page_size: int, group: str | None
) -> StateCounts:
    """Count the failed and leased jobs in one page of `index_key`; with `group`, only its jobs."""
    scanned_count, counts_json = await connection.run_script(
        "reports/count_jobs_by_state", index_key, offset, page_size, group or ""
    )
    return StateCounts(scanned_count, json.loads(counts_json))
