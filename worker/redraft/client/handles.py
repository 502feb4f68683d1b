"""Handles on a job and on a group. Each stores only an id, so any process can create a handle.

An envelope is a job as stored in Redis: `f` is its kind, and `k` has its request's fields. A
successor is the new job that a retry creates. A pipeline is a named, versioned set of default
request fields. A confirmation is a job that approves or rejects an agent's pending action, and
inherits the options of the job that proposed the action. Ceilings are upper limits on request
fields. `seq` numbers a job's stored events from 1.
"""

import asyncio
import secrets
import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from types import EllipsisType
from typing import Any, get_args

from redraft.client.definitions import check_defined
from redraft.protocol.ceilings import Ceilings
from redraft.protocol.confirmations import apply_options, is_confirmation
from redraft.protocol.envelope import decode_envelope, encode_envelope, validate_name
from redraft.protocol.errors import ErrorCode, InvalidRequest, JobConflict, JobFailed, NotFound
from redraft.protocol.events import Event, RawEvent, Started
from redraft.protocol.field_types import MAX_DOLLARS
from redraft.protocol.reports import GroupCounts, JobSummary
from redraft.protocol.requests import Request
from redraft.protocol.results import Result, Status
from redraft.protocol.traceparent import get_current_traceparent
from redraft.store.jobs.job_store import build_job_not_found_error
from redraft.store.reports.reporter import FINISHED_STATUSES
from redraft.store.store import Store

_RETRIABLE_STATUSES = ("failed", "cancelled")


def generate_job_id() -> str:
    return secrets.token_hex(12)


class Handle:
    """A reference to the job or group `id` in Redis."""

    __slots__ = ("_ceilings", "_store", "id")

    def __init__(self, id: str, store: Store, ceilings: Ceilings) -> None:
        self.id = id
        self._ceilings = ceilings
        self._store = store

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r})"

    def _get_job(self, job_id: str) -> Job:
        return Job(job_id, self._store, self._ceilings)


class Job(Handle):
    """A handle on one job. Its methods raise NotFound if the job does not exist."""

    __slots__ = ()

    async def result(self, timeout: float | None = None) -> Result:
        """Wait up to `timeout` seconds for the job to finish, and return its result.

        Raises JobFailed if the job failed or was cancelled, and TimeoutError at the timeout.
        """
        async with asyncio.timeout(timeout):
            result = await self._store.observer.wait_for_result(self.id)
        if result.status != "done":
            raise JobFailed(result)
        return result

    async def peek(self) -> Result | None:
        """Return the result, regardless of its status, or None if the job is unfinished."""
        return await self._store.job_reader.read_result(self.id)

    async def events(self, after: int = 0) -> AsyncGenerator[Event]:
        """Yield the stored events with `seq` above `after`, then live events until `finished`."""
        async with aclosing(self.raw_events(after)) as raw_events:
            async for raw_event in raw_events:
                if event := raw_event.parse():
                    yield event

    def raw_events(self, after: int = 0, *, follow: bool = True) -> AsyncGenerator[RawEvent]:
        """Yield the same events as `events`, unparsed, or only stored events without `follow`."""
        if follow:
            return self._store.observer.follow_events(self.id, after)
        return self._store.job_reader.iter_events(self.id, after)

    async def log(self, after: int = 0, limit: int = sys.maxsize) -> list[Event]:
        """Return up to `limit` stored events whose `seq` is above `after`."""
        await self._check_exists()
        raw_events = self._store.job_reader.iter_events(self.id, after, limit)
        return [event async for raw_event in raw_events if (event := raw_event.parse())]

    async def request(self) -> dict[str, Any]:
        """Return the request as it was submitted, with its `kind`."""
        envelope = await self._store.jobs.read_envelope(self.id)
        return {"kind": envelope.f, **envelope.k}

    async def resolved_request(self) -> Request:
        """Return the request as it is run, with defaults, inherited options and pipeline fields.

        A started job uses the pipeline version that it started with, and any other job uses the
        published version. If that version is not stored, the pipeline is not applied.
        """
        envelope = await self._store.jobs.read_envelope(self.id)
        if is_confirmation(envelope):
            started_event = await self._read_started_event()
            if started_event and started_event.inherited_options:
                envelope = apply_options(envelope, started_event.inherited_options)
        request = envelope.parse_request()
        if not request.pipeline:
            return request
        started_event = await self._read_started_event()
        if started_event and started_event.pipeline_version is not None:
            version = started_event.pipeline_version
        else:
            published_versions = await self._store.pipelines.read_published_versions()
            version = published_versions.get(request.pipeline, "")
        pipeline = await self._store.pipelines.read_pipeline(version)
        return pipeline.resolve_request(envelope) if pipeline else request

    async def status(self) -> JobSummary:
        """Return the job's status, with the wait reason of a waiting job."""
        await self._check_exists()
        (summary,) = await self._store.reports.read_job_summaries([self.id])
        if summary is None:
            raise build_job_not_found_error(self.id)
        return summary

    async def cancel(self) -> bool:
        """Cancel the job. Return False if the job had already finished."""
        if await self._store.jobs.cancel_jobs([self.id]):
            return True
        await self._check_exists()
        return False

    async def retry(self, /, **overrides: object) -> Job:
        """Run a failed or cancelled job again under a new id, reusing its accepted replies.

        `overrides` replace fields of the request, such as a `token_budget` that was too low.
        A job has only one successor. A second retry returns the existing successor, or raises
        JobConflict if its request does not include `overrides`.
        """
        await check_retriable(self)
        original_envelope = await self._store.jobs.read_envelope(self.id)
        fields = dict(original_envelope.k)
        if traceparent := get_current_traceparent():
            fields["traceparent"] = traceparent
        payload = encode_envelope(original_envelope.f, fields | overrides | {"retry_of": self.id})
        envelope = decode_envelope(payload)
        request = envelope.parse_request()
        if overrides:  # The fleet has already checked the unchanged request against its ceilings.
            self._ceilings.apply(request)
        new_job_id = generate_job_id()
        successor = self._get_job(await self._store.jobs.retry_job(self.id, new_job_id, payload))
        if overrides and successor.id != new_job_id:
            successor_fields = await successor.request()
            if any(successor_fields.get(name) != envelope.k[name] for name in overrides):
                raise JobConflict(
                    f"job {self.id!r} was already retried as {successor.id!r} without the "
                    f"requested overrides; retry job {successor.id!r} instead"
                )
        return successor

    async def delete(self) -> None:
        """Cancel the job if it is unfinished, and delete all of its text.

        This also deletes the earlier jobs of which it is a retry, and its cached replies.
        Cached replies are deleted even if the job has expired.
        """
        await self._store.jobs.cancel_jobs([self.id])
        if not await self._store.jobs.delete_jobs([self.id]):
            raise build_job_not_found_error(self.id)

    async def _read_started_event(self) -> Started | None:
        """Return the job's `started` event, or None if no worker has started the job."""
        match await self.log(limit=1):
            case [Started() as started_event]:
                return started_event
        return None

    async def _check_exists(self) -> None:
        """Raise NotFound if the job does not exist. This also fails a job past its deadline."""
        await self._store.job_reader.is_finished(self.id)


class Group(Handle):
    """A handle on all the jobs whose `group` field is `id`."""

    __slots__ = ()

    async def counts(self) -> GroupCounts:
        """Return the number of jobs by status, with the group's usage and caps."""
        return await self._store.groups.read_counts(self.id)

    async def failures(self) -> dict[str, int]:
        """Return the number of failed jobs by error code, in descending order.

        A job whose record has expired or was evicted is counted under `expired`.
        """
        failed_count = (await self.counts()).failed
        counts_by_code = await self._store.listing.count_failures(self.id)
        if (expired_count := failed_count - counts_by_code.total()) > 0:
            counts_by_code["expired"] += expired_count
        return dict(counts_by_code.most_common())

    async def set_cap(
        self, tokens: int | EllipsisType | None = ..., *, cost: float | EllipsisType | None = ...
    ) -> None:
        """Set caps of `tokens` and of `cost` dollars. The group's jobs wait once a cap is reached.

        None removes a cap. An omitted cap is unchanged.
        """
        if tokens not in (None, ...) and (type(tokens) is not int or tokens < 0):
            raise InvalidRequest("tokens: the cap must be a non-negative integer")
        if not (cost is None or cost is ...):
            await self._check_cost_cap(cost)
        # Set before removing, so that the group stays capped while one cap replaces the other.
        if isinstance(tokens, int):
            await self._store.groups.set_token_cap(self.id, tokens)
        if cost is not ...:
            await self._store.groups.set_cost_cap(self.id, cost)
        if tokens is None:
            await self._store.groups.set_token_cap(self.id, None)

    async def _check_cost_cap(self, cost: float) -> None:
        """Raise InvalidRequest if `cost` is out of range, or if the cost cannot be counted."""
        if type(cost) not in (int, float) or not 0 <= cost <= MAX_DOLLARS:
            raise InvalidRequest(f"cost: the cap must be from 0 to {MAX_DOLLARS} dollars")
        counts = await self.counts()
        if counts.cost is None and counts.cost_cap is None:
            raise InvalidRequest(
                "cost: the group has made calls of unknown price; set a cap on tokens instead"
            )
        workers = (await self._store.reports.read_fleet_report()).workers
        if workers and all(worker.unpriced == worker.models for worker in workers):
            raise InvalidRequest(
                "cost: no model of the fleet has a known price; set the models' prices in "
                "redraft.toml, and restart the workers"
            )

    async def notify(self, webhook: str) -> None:
        """Post to `webhook` once, when all the group's jobs finish. Submit the jobs first."""
        await check_defined(self._store, "webhook", validate_name("webhook", webhook))
        await self._store.groups.add_webhook(self.id, webhook)

    async def results(self, status: Status | None = None) -> AsyncGenerator[tuple[str, Result]]:
        """Yield each finished job's id and result, by status and then in order of submission.

        After the last result, raises ResultsMissing if any result has expired or was evicted.

        If `status` is set, only the jobs with that status are yielded.
        """
        statuses = [status] if status else FINISHED_STATUSES
        async with aclosing(self._store.exporter.read_results(self.id, statuses)) as results:
            async for job_id, result in results:
                yield job_id, result

    async def cancel(self) -> int:
        """Cancel every unfinished job, and return the number cancelled, excluding dry runs."""
        return await self._store.groups.cancel_jobs(self.id)

    async def delete(self) -> int:
        """Delete every job, and the group's counts and caps. Return the number of jobs."""
        return await self._store.groups.delete_group(self.id)

    async def retry(self, /, code: str | None = None, **overrides: object) -> int:
        """Retry the failed jobs, optionally filtered by error `code`. Return the number retried.

        The code `cancelled` selects the cancelled jobs. `overrides` are as for `Job.retry`. A job
        whose request remains invalid is skipped.
        """
        if code not in (None, "cancelled", *get_args(ErrorCode)):
            raise InvalidRequest(
                f"code: must be cancelled or one of {', '.join(get_args(ErrorCode))}"
            )
        status: Status = "cancelled" if code == "cancelled" else "failed"
        # Read all ids first, because a successor may fail and be added to the list during paging.
        id_pages = [page async for page in self._store.groups.iter_member_pages(self.id, status)]
        job_pages = ([self._get_job(job_id) for job_id in page] for page in id_pages)
        return sum([await retry_jobs(jobs, self._store, overrides, code) for jobs in job_pages])


async def wait_for_parts(jobs: Sequence[Job]) -> list[Result]:
    """Wait for the `jobs` that each edit a part of one file, and return their results in order.

    If any job fails or is cancelled, the other jobs are cancelled. JobFailed is not raised, so the
    caller must check each result's status.
    """

    async def wait_for_part(job: Job) -> Result:
        try:
            return await job.result()
        except JobFailed as error:
            await asyncio.gather(*(sibling.cancel() for sibling in jobs if sibling is not job))
            return error.result

    return await asyncio.gather(*map(wait_for_part, jobs))


async def check_retriable(job: Job) -> None:
    """Raise InvalidRequest unless `job` has failed or was cancelled."""
    if (status := (await job.status()).status) not in _RETRIABLE_STATUSES:
        raise InvalidRequest(
            f"job {job.id!r} is {status}; only a failed or cancelled job can be retried"
        )


async def retry_jobs(
    jobs: Sequence[Job], store: Store, overrides: dict[str, object], code: str | None = None
) -> int:
    """Retry the failed and cancelled `jobs` that have no successor. Return the number retried.

    If `code` is set, only jobs with that error code or status are retried.
    """
    summaries = await store.reports.read_job_summaries([job.id for job in jobs])
    retries = [
        _retry_if_possible(job, overrides, was_invalid=summary.error == "invalid_request")
        for job, summary in zip(jobs, summaries, strict=True)
        if summary and summary.status in _RETRIABLE_STATUSES and not summary.retried_as
        if code in (None, summary.error, summary.status)
    ]
    return sum(await asyncio.gather(*retries))


async def _retry_if_possible(job: Job, overrides: dict[str, object], *, was_invalid: bool) -> bool:
    """Retry `job`, and return False if it no longer exists or its request is invalid.

    `was_invalid` is whether the job failed with `invalid_request`. If it did not, and there are
    `overrides`, an InvalidRequest is attributed to `overrides` and propagates.
    """
    try:
        await job.retry(**overrides)
    except NotFound:
        return False
    except InvalidRequest:
        if was_invalid or not overrides:
            return False
        raise
    return True
