"""The route that edits a Word file. No file is stored; a repeated request rebuilds the output."""

import asyncio
import base64
from contextlib import suppress
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from redraft.client.docx import build_docx, plan_docx
from redraft.client.handles import Job, generate_job_id, wait_for_parts
from redraft.cpu.scheduler import run_cpu_bound
from redraft.formats.registry import DOCX
from redraft.protocol.errors import InvalidRequest, JobFailed, RedraftError
from redraft.protocol.results import Result
from redraft.web.cancellation import TaskInterruptedError, cancel_on_disconnect
from redraft.web.context import ServerContext, get_context
from redraft.web.inputs import (
    FORM_HINT,
    add_traceparent,
    apply_idempotency_key,
    describe_form_body,
    read_form,
)
from redraft.web.routes.parameters import MAX_WAIT_SECONDS, IdempotencyKey
from redraft.web.slow_responses import JSON_PREFIX, SlowResponse
lazy from redraft.formats.word.streaming import STREAM_PREFIX, repack_for_streaming

router = APIRouter(prefix="/v1", tags=["jobs"])

_JSON_MEDIA_TYPE = "application/json"
_WAIT_DESCRIPTION = (
    "The timeout in seconds before responding with 202. If unset, a slow response is streamed."
)


@router.post(
    "/docx",
    response_class=Response,
    responses={200: {"content": {DOCX.media_type: {}, _JSON_MEDIA_TYPE: {}}}},
    openapi_extra=describe_form_body("A job's request, without `text`."),
)
async def edit_docx(
    request: Request,
    idempotency_key: IdempotencyKey = None,
    clean: bool = False,
    wait: Annotated[
        float | None, Query(ge=0, le=MAX_WAIT_SECONDS, description=_WAIT_DESCRIPTION)
    ] = None,
) -> Response:
    """Return the file with tracked changes. To resume, repeat the request with the same job id."""
    content, fields = await read_form(request)
    if content is None:
        raise InvalidRequest(FORM_HINT)
    fields = apply_idempotency_key(add_traceparent(fields, request), idempotency_key)
    job_id = fields["job_id"] = fields.get("job_id") or generate_job_id()
    is_json = _JSON_MEDIA_TYPE in request.headers.get("accept", "") or bool(fields.get("dry_run"))
    edit_coroutine = _edit_upload(request, content, fields, wait, clean=clean, is_json=is_json)
    if wait is not None:
        return await edit_coroutine
    edit_task = asyncio.create_task(edit_coroutine)
    keep_alive_seconds = get_context(request).settings.keep_alive
    try:
        await asyncio.wait([edit_task], timeout=keep_alive_seconds)
    except asyncio.CancelledError:
        edit_task.cancel()
        raise
    if edit_task.done():
        return edit_task.result()
    media_type = _JSON_MEDIA_TYPE if is_json else DOCX.media_type
    return SlowResponse(
        JSON_PREFIX if is_json else STREAM_PREFIX,
        asyncio.create_task(_build_slow_body(edit_task, media_type)),
        keep_alive_seconds,
        headers={"Redraft-Job-Id": quote(str(job_id), safe="")},
        media_type=media_type,
    )


async def _build_slow_body(edit_task: asyncio.Task[Response], media_type: str) -> bytes | None:
    """Return the body from `edit_task`, with the prefix for `media_type`, or None on failure.

    The prefix is the constant start of the body, which `SlowResponse` sends as a keep-alive.
    """
    response = await edit_task
    if response.status_code != 200 or response.media_type != media_type:
        return None
    if media_type == _JSON_MEDIA_TYPE:
        return JSON_PREFIX + response.body
    content = bytes(response.body)
    return await run_cpu_bound(len(content), partial(repack_for_streaming, content))


async def _edit_upload(
    request: Request,
    content: bytes,
    fields: dict[str, Any],
    timeout_seconds: float | None,
    *,
    clean: bool,
    is_json: bool,
) -> Response:
    """Run the jobs that edit the Word file `content`, and respond with the edited file.

    The status is 422 if a job fails or is cancelled, and 202 if the wait ends first, as after
    `timeout_seconds`. With `clean`, the file has no tracked changes. With `is_json`, or for a dry
    run, the body is JSON with the result and the file in base64.
    """
    context = get_context(request)
    client, max_text_bytes = context.client, context.settings.max_text_bytes
    plan = await cancel_on_disconnect(
        request, plan_docx(client, content, fields, max_text_bytes, clean=clean)
    )
    jobs = await client.submit_many(plan.requests)
    id_fields = {"job_id": fields["job_id"], "job_ids": [job.id for job in jobs]}
    results = await _wait_for_results(context, jobs, timeout_seconds)
    if results is None:
        return JSONResponse(id_fields, 202)
    try:
        edited_content, result = await cancel_on_disconnect(
            request, build_docx(content, plan, jobs, results)
        )
    except JobFailed as error:
        failure = error.result.error
        error_fields = (
            failure.model_dump() if failure else {"code": "cancelled", "message": str(error)}
        )
        return JSONResponse(id_fields | {"error": error_fields}, 422)
    if is_json or result.estimate:
        encoded_file = base64.b64encode(edited_content).decode()
        return JSONResponse(id_fields | {"result": result.model_dump(), "file": encoded_file})
    headers = {
        "Redraft-Job-Id": quote(fields["job_id"], safe=""),
        "Redraft-Unedited": str(len(result.unedited)),
        "Redraft-Doubts": str(len(result.doubts)),
    }
    return Response(edited_content, headers=headers, media_type=DOCX.media_type)


async def _wait_for_results(
    context: ServerContext, jobs: list[Job], timeout_seconds: float | None
) -> list[Result] | None:
    """Return the results of all `jobs`, or None if the wait times out, is interrupted or fails.

    If one job fails during the wait, the others are cancelled, and their results are returned.
    """
    # Finished jobs are read first, so that a timeout of 0 still returns their results.
    results = [result for job in jobs if (result := await job.peek())]
    if len(results) == len(jobs):
        return results
    with suppress(TaskInterruptedError, RedraftError):
        return await context.run_until_stopping(wait_for_parts(jobs), timeout_seconds)
    return None
