"""Validates requests, and enqueues them as jobs in batches.

A submission is a validated job that is ready to enqueue: its id, priority, delay and envelope (the
JSON of its kind and request). Ceilings are upper limits on request fields.
"""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from redraft.client.definitions import check_defined
from redraft.client.handles import Job, generate_job_id
from redraft.protocol.ceilings import Ceilings
from redraft.protocol.envelope import decode_envelope, encode_envelope, validate_name
from redraft.protocol.errors import InvalidRequest, JobConflict, NotFound, RedraftError
from redraft.protocol.requests import MAX_RETENTION_SECONDS, Request
from redraft.protocol.traceparent import get_current_traceparent
from redraft.store.jobs.submission import PRIORITIES, JobSubmission
from redraft.store.store import Store

MAX_BATCH_JOBS = 500
_MAX_BATCH_BYTES = 4_000_000

type _Reference = tuple[str, str]
"""A request field that names a definition ("pipeline" or "webhook"), and its value."""


class Submitter:
    """Submits jobs in two phases, so that a batch is validated before any job is enqueued."""

    def __init__(self, store: Store, ceilings: Ceilings) -> None:
        self._store = store
        self._ceilings = ceilings
        self._defined_references: set[_Reference] = set()

    async def prepare_submissions(
        self, requests: Iterable[Mapping[str, Any]]
    ) -> list[JobSubmission]:
        """Validate and encode all `requests`, and set `request_index` on any InvalidRequest."""
        submissions = []
        checked_references: set[_Reference] = set()
        for index, request in enumerate(requests):
            try:
                submissions.append(await self.prepare_submission(request, checked_references))
            except InvalidRequest as error:
                indexed_error = InvalidRequest(f"requests[{index}]: {error}")
                indexed_error.request_index = index
                raise indexed_error from error
        return submissions

    async def prepare_submission(
        self, request: Mapping[str, Any], checked_references: set[_Reference] | None = None
    ) -> JobSubmission:
        """Validate and encode `request`, without enqueuing it. Raises InvalidRequest.

        `request` may include `kind`, `job_id`, `priority` and `delay`. A missing `job_id` is
        generated, and a missing `traceparent` is taken from the active span. A request with
        `confirm` and no `priority` gets the priority None, to inherit that of the turn it confirms.

        `checked_references` is shared by a batch, so that each name is looked up only once.
        """
        if not isinstance(request, Mapping):
            raise InvalidRequest("a request must be a JSON object")
        fields = dict(request)
        job_id = fields.pop("job_id", None)
        inherits_priority = fields.get("confirm") is not None and fields.get("priority") is None
        priority, delay_seconds = fields.pop("priority", "normal"), fields.pop("delay", 0)
        if priority not in PRIORITIES and not inherits_priority:
            raise InvalidRequest(f"priority: must be one of {', '.join(PRIORITIES)}")
        if (
            type(delay_seconds) not in (int, float)
            or not 0 <= delay_seconds <= MAX_RETENTION_SECONDS
        ):
            raise InvalidRequest(f"delay: must be between 0 and {MAX_RETENTION_SECONDS} seconds")
        if not isinstance(kind := fields.pop("kind", "fold"), str):
            raise InvalidRequest("kind: must be a string")
        if traceparent := get_current_traceparent():
            fields["traceparent"] = fields.get("traceparent") or traceparent
        envelope = encode_envelope(kind, fields)
        parsed_request = self._ceilings.apply(decode_envelope(envelope).parse_request())
        deadline_seconds = parsed_request.deadline
        if deadline_seconds is not None and deadline_seconds <= delay_seconds:
            raise InvalidRequest(
                f"deadline: {deadline_seconds:g} s must be greater than delay ({delay_seconds:g} s)"
            )
        job_id = generate_job_id() if job_id is None else validate_name("job_id", job_id)
        if parsed_request.pipeline or parsed_request.webhook:
            await self._check_references(
                parsed_request, set() if checked_references is None else checked_references
            )
        return JobSubmission(
            job_id, envelope, None if inherits_priority else priority, delay_seconds
        )

    async def _check_references(
        self, request: Request, checked_references: set[_Reference]
    ) -> None:
        """Raise InvalidRequest if no live worker defines the request's pipeline or webhook.

        Any name is accepted while no worker is live. Each name that is looked up is added to
        `checked_references`. A name that a worker has defined is never looked up again. If the
        definition is removed later, the worker rejects the job.
        """
        for field, name in (("pipeline", request.pipeline), ("webhook", request.webhook)):
            if not name:
                continue
            reference = field, name
            if reference not in checked_references and reference not in self._defined_references:
                checked_references.add(reference)
                if await check_defined(self._store, field, name):
                    self._defined_references.add(reference)

    async def enqueue_submissions(self, submissions: list[JobSubmission]) -> list[Job]:
        """Enqueue `submissions`, skipping any whose id already exists with the same request.

        Return a handle for every submission, in order. If an id exists with a different request,
        JobConflict is raised after the others are enqueued. After a partial failure, the error's
        `sent` attribute lists the submitted ids.
        """
        duplicate_submissions: list[JobSubmission] = []
        submitted_ids: list[str] = []
        try:
            for batch in _split_into_batches(submissions):
                duplicate_submissions += await self._store.jobs.submit_jobs(batch)
                submitted_ids += (submission.job_id for submission in batch)
            await self._check_duplicates(duplicate_submissions)
        except RedraftError as error:
            if submitted_ids and len(submissions) > 1:
                error.sent = submitted_ids
                if isinstance(error, JobConflict):
                    progress = "all requests without a conflict"
                else:
                    progress = f"the first {len(submitted_ids)} of {len(submissions)} requests"
                error.args = (f"{error}. Already submitted: {progress}",)
            raise
        return [Job(job_id, self._store, self._ceilings) for job_id in submitted_ids]

    async def _check_duplicates(self, duplicate_submissions: list[JobSubmission]) -> None:
        """Raise JobConflict if any submission's id is in use for a different request."""
        conflicting_ids: list[str] = []
        for batch in _split_into_batches(duplicate_submissions):
            conflict_flags = await asyncio.gather(
                *(
                    self.conflicts_with_stored_job(submission.job_id, submission.envelope)
                    for submission in batch
                )
            )
            conflicting_ids += (
                submission.job_id
                for submission, is_conflict in zip(batch, conflict_flags, strict=True)
                if is_conflict
            )
        if conflicting_ids:
            count_suffix = (
                f" ({len(conflicting_ids)} conflicts)" if len(conflicting_ids) > 1 else ""
            )
            raise JobConflict(
                f"job id {conflicting_ids[0]!r} is in use for a different request; "
                f"use a new id{count_suffix}"
            )

    async def conflicts_with_stored_job(self, job_id: str, envelope: bytes) -> bool:
        """Return whether the request of `job_id` is unreadable or differs from `envelope`."""
        try:
            stored_request = (await self._store.jobs.read_envelope(job_id)).parse_request()
        except InvalidRequest, NotFound:
            return True
        new_request = decode_envelope(envelope).parse_request()
        return stored_request.get_identity_fields() != new_request.get_identity_fields()


def _split_into_batches(submissions: list[JobSubmission]) -> Iterator[list[JobSubmission]]:
    """Yield batches of bounded size, because Redis serves no other client while a script runs."""
    batch: list[JobSubmission] = []
    batch_bytes = 0
    for submission in submissions:
        if len(batch) == MAX_BATCH_JOBS or batch_bytes > _MAX_BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
        batch.append(submission)
        batch_bytes += len(submission.envelope)
    if batch:
        yield batch
