"""The routes that add turns to an agent's session, read it and delete it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from redraft.protocol.messages import Message
from redraft.protocol.reports import SessionReport
from redraft.web.context import get_client
from redraft.web.inputs import (
    add_traceparent,
    apply_idempotency_key,
    describe_json_body,
    read_json_body,
)
from redraft.web.routes.jobs import SubmissionResponse
from redraft.web.routes.parameters import IdempotencyKey, PathName

router = APIRouter(prefix="/v1/sessions/{session}", tags=["sessions"])

_MessageIndex = Annotated[int, Query(ge=-(10**9), le=10**9)]


@router.post(
    "/turns",
    status_code=202,
    openapi_extra=describe_json_body({"$ref": "#/components/schemas/AgentRequest"}),
)
async def add_turn(
    request: Request, session: PathName, idempotency_key: IdempotencyKey = None
) -> SubmissionResponse:
    """Enqueue a turn with a `message`, a `set_state`, or a `confirm` for the pending action."""
    fields = add_traceparent(await read_json_body(request), request)
    fields |= {"kind": "agent", "session": session}
    job = await get_client(request).submit(apply_idempotency_key(fields, idempotency_key))
    return SubmissionResponse(job_id=job.id)


@router.get("")
async def read_session(request: Request, session: PathName) -> SessionReport:
    """Return the session's app, state, pending action and message count."""
    return await get_client(request).session(session).read()


@router.get("/history")
async def read_history(
    request: Request, session: PathName, start: _MessageIndex = 0, end: _MessageIndex | None = None
) -> list[Message]:
    """Return the slice `[start:end]` of the session's messages. Indexes may be negative."""
    return await get_client(request).session(session).history(start, end)


@router.delete("", status_code=204)
async def delete_session(request: Request, session: PathName) -> None:
    """Delete the session's state and history, and the jobs of all its turns."""
    await get_client(request).session(session).delete()
