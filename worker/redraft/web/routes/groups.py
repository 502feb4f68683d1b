"""The routes that count, export, cap, cancel, retry and delete the jobs of a group."""

from collections.abc import AsyncIterator

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from pydantic import ConfigDict

from redraft.client.export import format_missing_lines
from redraft.protocol.errors import InvalidRequest, ResultsMissing
from redraft.protocol.field_types import StrictModel
from redraft.protocol.reports import GroupCounts
from redraft.protocol.results import Status
from redraft.web.context import get_client
from redraft.web.inputs import describe_json_body, read_model
from redraft.web.routes.parameters import PathName
from redraft.web.routes.retry_overrides import RetryOverrides, read_retry_overrides

router = APIRouter(prefix="/v1/groups/{group}", tags=["groups"])


class GroupCaps(StrictModel):
    """A group's caps in tokens and in dollars. Null removes a cap; an omitted cap is unchanged."""

    model_config = ConfigDict(title="Cap")

    tokens: int | None = None
    cost: float | None = None


class GroupNotification(StrictModel):
    """The name of the webhook to post to."""

    model_config = ConfigDict(title="Notify")

    webhook: str


@router.get("", name="count_group")
async def read_group_counts(request: Request, group: PathName) -> GroupCounts:
    """Return the number of jobs by status, with the group's usage and caps."""
    return await get_client(request).group(group).counts()


@router.get("/failures")
async def count_failures(request: Request, group: PathName) -> dict[str, int]:
    """Count the failed jobs by error code."""
    return await get_client(request).group(group).failures()


@router.get("/results", response_class=StreamingResponse)
async def export_group(
    request: Request, group: PathName, status: Status | None = None
) -> StreamingResponse:
    """Return the finished jobs' results as JSON Lines, and then a line for each missing result."""
    group_handle = get_client(request).group(group)
    await group_handle.counts()  # If Redis is unavailable, fail before the status line is sent.

    async def iter_lines() -> AsyncIterator[bytes]:
        try:
            async for job_id, result in group_handle.results(status):
                yield result.to_export_line(job_id) + b"\n"
        except ResultsMissing as error:
            for line in format_missing_lines(error):
                yield line + b"\n"

    return StreamingResponse(iter_lines(), media_type="application/jsonl")


@router.delete("")
async def delete_group(request: Request, group: PathName) -> dict[str, int]:
    """Delete every job of the group, with all of its text."""
    return {"deleted": await get_client(request).group(group).delete()}


@router.post("/cancel")
async def cancel_group(request: Request, group: PathName) -> dict[str, int]:
    """Cancel the group's unfinished jobs."""
    return {"cancelled": await get_client(request).group(group).cancel()}


@router.post("/retry", openapi_extra=describe_json_body(RetryOverrides))
async def retry_group(request: Request, group: PathName, code: str | None = None) -> dict[str, int]:
    """Retry the group's failed jobs, optionally filtered by error `code`."""
    overrides = await read_retry_overrides(RetryOverrides, request)
    return {"retried": await get_client(request).group(group).retry(code, **overrides)}


@router.put("/cap", name="cap_group", openapi_extra=describe_json_body(GroupCaps))
async def set_group_cap(request: Request, group: PathName) -> GroupCounts:
    """Set or remove the group's caps, and return its counts."""
    group_handle = get_client(request).group(group)
    caps = (await read_model(GroupCaps, request)).model_dump(exclude_unset=True)
    if not caps:
        raise InvalidRequest("at least one of tokens and cost must be set")
    await group_handle.set_cap(**caps)
    return await group_handle.counts()


@router.post(
    "/notify",
    name="notify_for_group",
    status_code=204,
    openapi_extra=describe_json_body(GroupNotification),
)
async def add_group_webhook(request: Request, group: PathName) -> None:
    """Post to a webhook once, when all the group's jobs have finished."""
    group_handle = get_client(request).group(group)
    await group_handle.notify((await read_model(GroupNotification, request)).webhook)
