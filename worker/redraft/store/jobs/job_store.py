"""Submitting, cancelling, failing, retrying and deleting jobs.

An *envelope* is a job's kind and request, in arq's job format. The *successor* of a finished job is
the new job that retries it.
"""

from collections.abc import Sequence
from itertools import islice

from pydantic_core import to_json

from redraft.protocol.envelope import Envelope, decode_envelope, recover_metadata
from redraft.protocol.errors import JobConflict, NotFound
from redraft.protocol.events import RawEvent, Started
from redraft.protocol.results import Failure, Status
from redraft.store.jobs import scripts
from redraft.store.jobs.submission import PRIORITIES, JobSubmission
from redraft.store.server.batch_reader import BatchReader
from redraft.store.server.connection import Connection

_DEADLINE_FAILURE = Failure(
    code="deadline",
    message="the job did not finish before its deadline; retry it with a longer deadline",
)


def build_job_not_found_error(job_id: str) -> NotFound:
    return NotFound(
        f"no job {job_id!r} exists: it was never submitted, was deleted, or has expired"
    )


class JobStore:
    def __init__(self, connection: Connection, batch_reader: BatchReader) -> None:
        self._connection = connection
        self._batch_reader = batch_reader

    async def submit_jobs(self, submissions: Sequence[JobSubmission]) -> list[JobSubmission]:
        """Enqueue `submissions`, and return the submissions whose ids were already in use."""
        return await scripts.submit_jobs(self._connection, submissions=submissions)

    async def register_external_jobs(self) -> None:
        """Add the jobs submitted with plain Redis commands to their groups and sessions."""
        for priority in PRIORITIES:
            cursor, is_complete = "0", False
            while not is_complete:
                progress = await scripts.admit_external_jobs(
                    self._connection, priority=priority, cursor=cursor
                )
                if progress is None:
                    return
                cursor, is_complete = progress.next_cursor, progress.is_complete

    async def read_raw_envelope(self, job_id: str) -> str | None:
        """Return the envelope as the producer stored it, which may not be valid JSON; or None."""
        return await self._batch_reader.read_value(self._connection.keys.envelope + job_id)

    async def read_envelope(self, job_id: str) -> Envelope:
        """Return the kind and the request that were first submitted under `job_id`.

        Raise NotFound if neither is stored, and InvalidRequest if the envelope is invalid.
        """
        # Read the envelope first: it is deleted only after the `started` event has the request.
        raw_envelope = await self.read_raw_envelope(job_id)
        page = await self._batch_reader.read_log_page(job_id, after_seq=0, limit=1)
        first_event = RawEvent.from_json(page.events[0]) if page.events else None
        if first_event and isinstance(started_event := first_event.parse(), Started):
            return Envelope(f=started_event.kind, k=started_event.request)
        if raw_envelope is None:
            raise build_job_not_found_error(job_id)
        return decode_envelope(raw_envelope)

    async def cancel_jobs(self, job_ids: Sequence[str]) -> int:
        """Cancel the unfinished jobs among `job_ids`, and return their number."""
        return await self._terminate_jobs(job_ids, "cancelled", None)

    async def fail_job(self, job_id: str, error: Failure) -> bool:
        """Fail the job with `error` if it is unfinished. Return whether it was unfinished."""
        return bool(await self._terminate_jobs([job_id], "failed", error))

    async def fail_overdue_jobs(self) -> int:
        """Fail every job whose deadline has passed. Return their number, excluding dry runs."""
        failed_count = 0
        while job_ids := await scripts.list_overdue_jobs(self._connection):
            failed_count += await self._terminate_jobs(job_ids, "failed", _DEADLINE_FAILURE)
        return failed_count

    async def _terminate_jobs(
        self, job_ids: Sequence[str], status: Status, error: Failure | None
    ) -> int:
        """Finish the unfinished jobs among `job_ids` with `status`, and return their number.

        A job whose request may have metadata needs a second script run, with that metadata.
        """
        terminated_count = 0
        pending_jobs: dict[str, bytes | None] = dict.fromkeys(job_ids)
        while pending_jobs:
            progress = await scripts.terminate_jobs(
                self._connection, metadata_by_job_id=pending_jobs, status=status, error=error
            )
            terminated_count += progress.terminated_count
            unprocessed_jobs = islice(pending_jobs.items(), progress.processed_count, None)
            pending_jobs = {
                source.job_id: to_json(recover_metadata(source.envelope, source.inherited_options))
                for source in progress.jobs_needing_metadata
            }
            pending_jobs.update(unprocessed_jobs)
        return terminated_count

    async def retry_job(self, job_id: str, new_job_id: str, envelope: bytes) -> str:
        """Enqueue `envelope` as `new_job_id`, unless `job_id` already has a successor.

        Return the id of the new or existing successor. Raise NotFound if `job_id` does not exist,
        and JobConflict if `new_job_id` is in use.
        """
        outcome = await scripts.retry_job(
            self._connection, old_job_id=job_id, new_job_id=new_job_id, envelope=envelope
        )
        if not outcome.has_old_job:
            raise build_job_not_found_error(job_id)
        if outcome.successor_id is None:
            raise JobConflict(
                f"job id {new_job_id!r} is in use for a different request; use a new id"
            )
        return outcome.successor_id

    async def delete_jobs(
        self, job_ids: Sequence[str], *, group: str | None = None, session: str | None = None
    ) -> int:
        """Delete finished jobs with all of their text. Return the number that had stored data.

        That includes their cached replies, their webhook messages, and the jobs of which they are
        retries, which are not counted. An unfinished job is not deleted. If `group` or `session` is
        set, a job outside that group or session is skipped.
        """
        deleted_count = 0
        while job_ids:
            progress = await scripts.delete_jobs(
                self._connection, job_ids=job_ids, group=group, session=session
            )
            deleted_count += progress.deleted_count
            job_ids = job_ids[progress.processed_count :]
        return deleted_count
