"""The routes that submit, read, follow, cancel, retry, delete and share jobs."""

import time
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from redraft.protocol.errors import RedraftError
from redraft.protocol.field_types import StrictModel
from redraft.protocol.reports import JobPage, JobSummary, ListStatus
from redraft.protocol.requests import SECONDS_PER_DAY
from redraft.protocol.results import Result
from redraft.web.cancellation import TaskInterruptedError
from redraft.web.context import get_client, get_context
from redraft.web.event_stream import EventStream
from redraft.web.inputs import (
    add_traceparent,
    apply_idempotency_key,
    describe_json_body,
    read_json_body,
    read_model,
)
from redraft.web.routes.parameters import (
    MAX_SEQ,
    MAX_WAIT_SECONDS,
    IdempotencyKey,
    PathName,
    ReadableJob,
)
from redraft.web.routes.retry_overrides import RetryOverrides, read_retry_overrides

router = APIRouter(prefix="/v1", tags=["jobs"])

_JOB_REQUEST_BODY = describe_json_body({"$ref": "#/components/schemas/JobRequest"})
_UNFINISHED_STATUSES = ("waiting", "running")
_WaitSeconds = Annotated[
    float,
    Query(ge=0, le=MAX_WAIT_SECONDS, description="The timeout in seconds for the job to finish."),
]


class SubmissionResponse(BaseModel):
    """The id of a job that was enqueued."""

    model_config = ConfigDict(title="Accepted")

    job_id: str


class JobView(JobSummary):
    """A job's status, with its result once it has finished."""

    result: Result | None = None


class BatchSubmission(StrictModel):
    """The job requests to enqueue."""

    model_config = ConfigDict(title="Batch")

    requests: list[Any]


class JobIds(StrictModel):
    job_ids: list[str]


class BatchRetry(JobIds, RetryOverrides):
    """The jobs to retry, and the fields to change in each."""

    model_config = ConfigDict(title="Retries")


class LinkOptions(StrictModel):
    """The number of seconds for which a new link is valid."""

    model_config = ConfigDict(title="Lifetime")

    expires_in: Annotated[int, Field(ge=1, le=7 * SECONDS_PER_DAY)] = 3600


class JobLink(BaseModel):
    """The paths that a link opens, and its expiry in Unix milliseconds."""

    job: str
    events: str
    page: str
    expires_at: int


@router.post("/jobs", name="submit", status_code=202, openapi_extra=_JOB_REQUEST_BODY)
async def submit_job(
    request: Request, idempotency_key: IdempotencyKey = None
) -> SubmissionResponse:
    """Enqueue a job. Responds with 409 if its id is in use for a different request."""
    fields = add_traceparent(await read_json_body(request), request)
    job = await get_client(request).submit(apply_idempotency_key(fields, idempotency_key))
    return SubmissionResponse(job_id=job.id)


@router.post(
    "/batches",
    name="submit_many",
    status_code=202,
    openapi_extra=describe_json_body(BatchSubmission),
)
async def submit_batch(request: Request) -> dict[str, list[str]]:
    """Enqueue a batch of jobs. If any request is invalid, no job is enqueued."""
    batch = await read_model(BatchSubmission, request)
    job_requests = (add_traceparent(fields, request) for fields in batch.requests)
    jobs = await get_client(request).submit_many(job_requests)
    return {"job_ids": [job.id for job in jobs]}


@router.post("/batches/cancel", name="cancel_many", openapi_extra=describe_json_body(JobIds))
async def cancel_batch(request: Request) -> dict[str, int]:
    """Cancel the unfinished jobs among `job_ids`."""
    job_ids = (await read_model(JobIds, request)).job_ids
    return {"cancelled": await get_client(request).cancel_many(job_ids)}


@router.post("/batches/retry", name="retry_many", openapi_extra=describe_json_body(BatchRetry))
async def retry_batch(request: Request) -> dict[str, int]:
    """Retry the failed and cancelled jobs among `job_ids` that have not been retried yet."""
    overrides = await read_retry_overrides(BatchRetry, request)
    job_ids = overrides.pop("job_ids")
    return {"retried": await get_client(request).retry_many(job_ids, **overrides)}


@router.get("/jobs")
async def list_jobs(
    request: Request,
    status: ListStatus | None = None,
    group: str | None = None,
    error: str | None = None,
    limit: int = 50,
    cursor: str | None = None,
) -> JobPage:
    """Return one page of jobs, filtered by `status`, `group` and `error` code."""
    client = get_client(request)
    return await client.jobs(status, group=group, error=error, limit=limit, cursor=cursor)


@router.get("/jobs/{job_id}")
async def read_job(
    request: Request, job: ReadableJob, wait: _WaitSeconds = 0, result: bool = True
) -> JobView:
    """Return a job's status and result, after waiting up to `wait` seconds for completion."""
    if wait:
        context = get_context(request)
        with suppress(TaskInterruptedError, RedraftError):  # The reads below report the outcome.
            await context.run_until_stopping(context.client.job(job.id).result(), wait)
    summary = await job.status()
    includes_result = result and summary.status not in _UNFINISHED_STATUSES
    return JobView(**dict(summary), result=await job.peek() if includes_result else None)


@router.get("/jobs/{job_id}/events", response_class=EventStream)
async def follow_job(
    request: Request,
    job: ReadableJob,
    after: Annotated[int, Query(ge=0, le=MAX_SEQ)] = 0,
    last_event_id: Annotated[int, Header(ge=0, le=MAX_SEQ)] = 0,
    follow: bool = True,
) -> Response:
    """Stream a job's stored events, then live events. Responds with 204 if no events remain."""
    after_seq = max(after, last_event_id)
    is_finished = (await job.status()).status not in _UNFINISHED_STATUSES
    if is_finished and after_seq and not await job.log(after_seq, limit=1):
        return Response(status_code=204)  # This stops an EventSource from reconnecting.
    return EventStream(get_context(request), job, after_seq, follow=follow)


@router.post("/jobs/{job_id}/cancel", name="cancel")
async def cancel_job(request: Request, job_id: PathName) -> dict[str, bool]:
    """Cancel a job. `cancelled` is false if the job had already finished."""
    return {"cancelled": await get_client(request).job(job_id).cancel()}


@router.post(
    "/jobs/{job_id}/retry",
    name="retry",
    status_code=202,
    openapi_extra=describe_json_body(RetryOverrides),
)
async def retry_job(request: Request, job_id: PathName) -> SubmissionResponse:
    """Retry a failed or cancelled job under a new id, with any overrides in the body."""
    overrides = await read_retry_overrides(RetryOverrides, request)
    successor = await get_client(request).job(job_id).retry(**overrides)
    return SubmissionResponse(job_id=successor.id)


@router.post(
    "/jobs/{job_id}/resubmit", name="resubmit", status_code=202, openapi_extra=_JOB_REQUEST_BODY
)
async def resubmit_job(request: Request, job_id: PathName) -> SubmissionResponse:
    """Retry a failed or cancelled job with a replacement request."""
    fields = add_traceparent(await read_json_body(request), request)
    successor = await get_client(request).resubmit(job_id, fields)
    return SubmissionResponse(job_id=successor.id)


@router.delete("/jobs/{job_id}", name="delete", status_code=204)
async def delete_job(request: Request, job_id: PathName) -> None:
    """Cancel a job if it is unfinished, and delete all of its text."""
    await get_client(request).job(job_id).delete()


@router.post("/jobs/{job_id}/link", name="mint_link", openapi_extra=describe_json_body(LinkOptions))
async def create_link(request: Request, job_id: PathName) -> JobLink:
    """Return expiring paths that grant read access to the job `job_id`, from any origin."""
    context = get_context(request)
    expires_at = int(time.time()) + (await read_model(LinkOptions, request)).expires_in
    link = await context.link_signer.create_link(context.client.job(job_id), expires_at)
    encoded_id, query = quote(job_id, safe=""), f"?link={link}"
    return JobLink(
        job=f"/v1/jobs/{encoded_id}{query}",
        events=f"/v1/jobs/{encoded_id}/events{query}",
        page=f"/#/jobs/{encoded_id}{query}",
        expires_at=expires_at * 1000,
    )
