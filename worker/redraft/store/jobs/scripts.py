"""Typed calls to this package's Lua scripts.

An *envelope* is a job's kind and request, in arq's job format. An *external job* was submitted with
plain Redis commands. *Admitting* it creates its state hash, and adds it to its group and session.
The *successor* of a finished job is the new job that retries it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic_core import to_json

from redraft.protocol.requests import Priority
from redraft.protocol.results import Failure, Status
from redraft.store.jobs.submission import PRIORITIES, JobSubmission
from redraft.store.server.connection import Argument, Connection

_PRIORITY_INDEXES = {priority: index for index, priority in enumerate(PRIORITIES, start=1)}
_INHERIT_PRIORITY_INDEX = 0


async def submit_jobs(
    connection: Connection, *, submissions: Sequence[JobSubmission]
) -> list[JobSubmission]:
    """Enqueue `submissions`. Return the submissions that were ignored as duplicate ids."""
    arguments: list[Argument] = []
    for job_id, envelope, priority, delay_seconds in submissions:
        priority_index = _PRIORITY_INDEXES[priority] if priority else _INHERIT_PRIORITY_INDEX
        arguments += envelope, f"{priority_index} {delay_seconds} {job_id}"
    duplicate_indexes = await connection.run_script("jobs/submit_jobs", *arguments)
    return [submissions[index] for index in duplicate_indexes]


class ScanProgress(NamedTuple):
    next_cursor: str
    is_complete: bool


async def admit_external_jobs(
    connection: Connection, *, priority: Priority, cursor: str
) -> ScanProgress | None:
    """Admit the external jobs in the ZSCAN page at `cursor` of the queue for `priority`.

    Return None, without scanning, if every job of every priority is already admitted.
    """
    reply = await connection.run_script(
        "jobs/admit_external_jobs", _PRIORITY_INDEXES[priority], cursor
    )
    if reply is None:
        return None
    next_cursor, is_complete = reply
    return ScanProgress(next_cursor, bool(is_complete))


async def list_overdue_jobs(connection: Connection) -> list[str]:
    """Return the ids of a batch of jobs whose deadline has passed."""
    job_ids: list[str] = await connection.run_script("jobs/list_overdue_jobs")
    return job_ids


class MetadataSource(NamedTuple):
    """The stored JSON from which the metadata for a job's result can be extracted."""

    job_id: str
    envelope: str
    inherited_options: str | None


class TerminationProgress(NamedTuple):
    terminated_count: int
    processed_count: int
    """The number of leading jobs that were processed. The remaining jobs need another run."""
    jobs_needing_metadata: list[MetadataSource]
    """Processed jobs that need another run too, with their metadata."""


async def terminate_jobs(
    connection: Connection,
    *,
    metadata_by_job_id: Mapping[str, bytes | None],
    status: Status,
    error: Failure | None,
) -> TerminationProgress:
    """Cancel or fail a batch of jobs. A job's metadata is JSON, or None if it is not known yet."""
    arguments: list[Argument] = [status, error.code if error else "", to_json(error)]
    for job_id, metadata_json in metadata_by_job_id.items():
        arguments += job_id, metadata_json or b""
    terminated_count, processed_count, rows = await connection.run_script(
        "jobs/terminate_jobs", *arguments
    )
    return TerminationProgress(
        terminated_count, processed_count, [MetadataSource(*row) for row in rows]
    )


class RetryOutcome(NamedTuple):
    has_old_job: bool
    successor_id: str | None
    """None if the old job does not exist, or if `new_job_id` is in use."""


async def retry_job(
    connection: Connection, *, old_job_id: str, new_job_id: str, envelope: bytes
) -> RetryOutcome:
    """Enqueue `envelope` as the successor of a finished job, unless that job already has one."""
    reply = await connection.run_script("jobs/retry_job", old_job_id, new_job_id, envelope)
    return RetryOutcome(has_old_job=reply is not None, successor_id=reply or None)


class DeletionProgress(NamedTuple):
    deleted_count: int
    processed_count: int
    """The number of leading ids that were processed. The remaining ids need another run."""


async def delete_jobs(
    connection: Connection, *, job_ids: Sequence[str], group: str | None, session: str | None
) -> DeletionProgress:
    """Delete a batch of finished jobs. `group` and `session`, if set, filter `job_ids`."""
    reply = await connection.run_script("jobs/delete_jobs", group or "", session or "", *job_ids)
    return DeletionProgress(*reply)
