"""`Client`: the asynchronous entry point for submitting jobs and getting handles on them.

The fleet is all workers that share one Redis server and key prefix. A pipeline is a named set of
default request fields, which the workers define. A session is a stored conversation with an agent,
in which each turn is a job. Ceilings are upper limits on request fields.
"""

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any, Self, Unpack

from pydantic import ValidationError

from redraft.client.definitions import list_pipelines
from redraft.client.docx import build_docx, plan_docx
from redraft.client.handles import Group, Job, check_retriable, retry_jobs, wait_for_parts
from redraft.client.options import AgentOptions, EditOptions, RefineOptions
from redraft.client.session import Session
from redraft.client.submitter import MAX_BATCH_JOBS, Submitter
from redraft.files.sources.word import EditedDocx
from redraft.protocol.ceilings import Ceilings
from redraft.protocol.envelope import validate_name
from redraft.protocol.errors import InvalidRequest, JobConflict, SetupError, format_validation_error
from redraft.protocol.field_types import drop_none_values
from redraft.protocol.reports import FleetReport, JobPage, ListStatus
from redraft.store.keys import Keys
from redraft.store.reports.listing import JobFilter
from redraft.store.server.connection import Connection
from redraft.store.server.redis_server import RedisServer
from redraft.store.store import Store


class Client:
    """The async client. It connects on first use, and uses two connections for any number of jobs.

    `url`, `prefix` and `ceilings` default to the environment variables `REDIS_URL`,
    `REDRAFT_PREFIX` and `REDRAFT_MAX_*`.
    """

    def __init__(
        self, url: str | None = None, *, prefix: str | None = None, ceilings: Ceilings | None = None
    ) -> None:
        server = RedisServer(url or os.environ.get("REDIS_URL"))
        keys = Keys(os.environ.get("REDRAFT_PREFIX", "") if prefix is None else prefix)
        self._store = Store(Connection(server, keys))
        self._ceilings = ceilings or _read_ceilings_from_environment()
        self._submitter = Submitter(self._store, self._ceilings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._store.close()

    async def fold(
        self,
        text: str,
        steps: Sequence[str | Mapping[str, Any]] | None = None,
        *,
        refine: Mapping[str, Any] | None = None,
        **options: Unpack[EditOptions],
    ) -> Job:
        """Submit a job that applies `steps` to `text` in order, and then any `refine` stage."""
        stages = drop_none_values({"steps": steps, "refine": refine})
        return await self.submit({"kind": "fold", "text": text, **stages, **options})

    async def refine(
        self, text: str, criteria: str | None = None, **options: Unpack[RefineOptions]
    ) -> Job:
        """Submit a job that reviews and revises `text` until a review approves it."""
        request = {
            "kind": "refine",
            "text": text,
            **drop_none_values({"criteria": criteria}),
            **options,
        }
        return await self.submit(request)

    async def edit_docx(
        self,
        file: bytes | str | os.PathLike[str],
        steps: Sequence[str | Mapping[str, Any]] | None = None,
        *,
        refine: Mapping[str, Any] | None = None,
        clean: bool = False,
        **options: Unpack[EditOptions],
    ) -> EditedDocx:
        """Edit a Word file as `fold` edits a text, and wait for the edited file.

        `file` is the content or the path. The edits are tracked changes, unless `clean` is true.
        Raises JobFailed.
        """
        if isinstance(file, bytes):
            content = file
        else:
            content = await asyncio.to_thread(Path(file).read_bytes)
        request = {**drop_none_values({"steps": steps, "refine": refine}), **options}
        plan = await plan_docx(self, content, request, self._ceilings.max_text_bytes, clean=clean)
        jobs = await self.submit_many(plan.requests)
        return await build_docx(content, plan, jobs, await wait_for_parts(jobs))

    async def agent(
        self,
        message: str,
        *,
        app: str | None = None,
        state: Mapping[str, Any] | None = None,
        **options: Unpack[AgentOptions],
    ) -> Job:
        """Submit a job that responds to `message` with the actions of `app`, without a session."""
        request = {"kind": "agent", "message": message, "app": app, "state": state, **options}
        return await self.submit(request)

    async def validate(self, request: Mapping[str, Any]) -> None:
        """Raise InvalidRequest if `submit` would reject `request`. Nothing is enqueued."""
        await self._submitter.prepare_submission(request)

    async def submit(self, request: Mapping[str, Any]) -> Job:
        """Submit a request's fields, together with any `kind`, `job_id`, `priority` and `delay`.

        Return without waiting for the job. Repeating a `job_id` with the same request returns the
        existing job, and with a different request raises JobConflict. Raises InvalidRequest.
        """
        (job,) = await self._submitter.enqueue_submissions(
            [await self._submitter.prepare_submission(request)]
        )
        return job

    async def submit_many(self, requests: Iterable[Mapping[str, Any]]) -> list[Job]:
        """Validate all `requests`, and then submit them. An invalid request rejects the batch."""
        return await self._submitter.enqueue_submissions(
            await self._submitter.prepare_submissions(requests)
        )

    async def resubmit(self, job_id: str, request: Mapping[str, Any]) -> Job:
        """Retry a failed or cancelled job with a replacement `request`, at the job's priority.

        Return the new job. A job can be retried only once, so a second call returns the existing
        retry, or raises JobConflict if its request differs.
        """
        submission = await self._submitter.prepare_submission({**request, "retry_of": job_id})
        if submission.delay_seconds:
            raise InvalidRequest("delay: must be 0 for a retry")
        await check_retriable(self.job(job_id))
        successor_id = await self._store.jobs.retry_job(
            job_id, submission.job_id, submission.envelope
        )
        if await self._submitter.conflicts_with_stored_job(successor_id, submission.envelope):
            raise JobConflict(
                f"job {job_id!r} was already retried as {successor_id!r} with a different request"
            )
        return self.job(successor_id)

    def job(self, job_id: str) -> Job:
        """Return a handle on the job `job_id`, which any process may have submitted."""
        return Job(validate_name("job_id", job_id), self._store, self._ceilings)

    def session(
        self, session_id: str, *, app: str | None = None, state: Mapping[str, Any] | None = None
    ) -> Session:
        """Return a handle on a session. The first turn creates the session from `app` and `state`.

        To replace the state of an existing session, use `Session.set_state`.
        """
        session_fields = {
            "kind": "agent",
            "session": validate_name("session", session_id),
            "app": app,
            "state": state,
        }
        return Session(
            session_id,
            self._store.sessions,
            lambda turn_fields: self.submit(session_fields | turn_fields),
        )

    def group(self, name: str) -> Group:
        """Return a handle on the jobs whose `group` is `name`."""
        return Group(validate_name("group", name), self._store, self._ceilings)

    async def jobs(
        self,
        status: ListStatus | None = None,
        *,
        group: str | None = None,
        error: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> JobPage:
        """Return one page of jobs, filtered by `status`, `group` and `error` code.

        `cursor` is the previous page's cursor. With `group`, jobs that were enqueued with plain
        Redis commands are first added to their groups.
        """
        if group is not None:
            validate_name("group", group)
            await self._store.jobs.register_external_jobs()
        job_filter = JobFilter(status, group, error or None)
        return await self._store.listing.read_page(job_filter, limit, cursor)

    async def cancel_many(self, job_ids: Iterable[str]) -> int:
        """Cancel the unfinished jobs among `job_ids`, and return the number cancelled."""
        validated_ids = [validate_name("job_id", job_id) for job_id in job_ids]
        batches = batched(validated_ids, MAX_BATCH_JOBS, strict=False)
        return sum([await self._store.jobs.cancel_jobs(batch) for batch in batches])

    async def retry_many(self, job_ids: Iterable[str], /, **overrides: object) -> int:
        """Retry the failed and cancelled jobs among `job_ids`, and return the number retried.

        `overrides` replace fields of each request. A job that was already retried, no longer
        exists, or whose request remains invalid is skipped.
        """
        batches = batched([self.job(job_id) for job_id in job_ids], MAX_BATCH_JOBS, strict=False)
        return sum([await retry_jobs(batch, self._store, overrides) for batch in batches])

    async def status(self) -> FleetReport:
        """Return the state of the workers, the queues and the rate limiters."""
        return await self._store.reports.read_fleet_report()

    async def pipelines(self) -> dict[str, dict[str, Any]]:
        """Return the fields of each of the fleet's pipelines, by name."""
        return await list_pipelines(self._store)


def _read_ceilings_from_environment() -> Ceilings:
    """Return the ceilings from the non-empty `REDRAFT_MAX_*` variables. Raises SetupError."""
    values = {name: os.environ.get(f"REDRAFT_{name.upper()}") for name in Ceilings.model_fields}
    try:
        return Ceilings.model_validate({name: value for name, value in values.items() if value})
    except ValidationError as error:
        raise SetupError(
            f"a REDRAFT_MAX_* variable is invalid: {format_validation_error(error)}"
        ) from None
