"""Converts exceptions to HTTP responses with the body `{"error": {"code", "message"}}`."""

from collections.abc import Sequence

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from redraft.protocol.errors import InvalidRequest, JobConflict, NotFound, RedraftError
from redraft.protocol.results import Failure
from redraft.web.event_encoding import EVENT_STREAM_MEDIA_TYPE, RECONNECT_MESSAGE

_STATUS_BY_ERROR_CLASS = {InvalidRequest: 422, JobConflict: 409, NotFound: 404}
_CODE_BY_STATUS = {
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    409: "conflict",
    413: "too_large",
    415: "unknown_encoding",
    503: "unavailable",
}
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_UNAVAILABLE_MESSAGE = "the service is temporarily unavailable; retry the request"


class ErrorBody(BaseModel):
    """The body of an error response."""

    model_config = ConfigDict(title="Problem")

    error: Failure


def build_error_response(
    status: int, message: str, enqueued_job_ids: Sequence[str] = ()
) -> JSONResponse:
    """Return a JSON error. `enqueued_job_ids` are the ids that a failed batch had enqueued."""
    code = _CODE_BY_STATUS.get(status, "invalid_request")
    body: dict[str, object] = {"error": {"code": code, "message": message}}
    if enqueued_job_ids:
        body["job_ids"] = enqueued_job_ids
    return JSONResponse(body, status, _HEADERS_BY_STATUS.get(status))


def add_exception_handlers(app: FastAPI) -> None:
    """Register the handlers that convert exceptions to JSON error responses.

    A RedraftError without a status of its own is a 503, whose details only the operator (an
    authorized caller without a signed link) sees. An event stream is told to reconnect instead.
    """

    @app.exception_handler(RedraftError)
    async def handle_redraft_error(request: Request, error: RedraftError) -> Response:
        status = _STATUS_BY_ERROR_CLASS.get(type(error), 503)
        if status == 503 and EVENT_STREAM_MEDIA_TYPE in request.headers.get("accept", ""):
            # A browser's EventSource reconnects only after status 200.
            return Response(RECONNECT_MESSAGE, media_type=EVENT_STREAM_MEDIA_TYPE)
        if status == 503 and not request.scope["is_operator"]:  # The error may name Redis's host.
            return build_error_response(status, _UNAVAILABLE_MESSAGE)
        return build_error_response(status, str(error), error.sent)

    @app.exception_handler(ClientDisconnect)
    async def handle_disconnect(*_: object) -> Response:
        return build_error_response(400, "the client disconnected before the request was complete")

    @app.exception_handler(HTTPException)
    async def handle_http_error(_: Request, error: HTTPException) -> Response:
        return build_error_response(error.status_code, error.detail)

    @app.exception_handler(RequestValidationError)
    async def handle_invalid_parameters(_: Request, error: RequestValidationError) -> Response:
        messages = (f"{detail['loc'][1]}: {detail['msg']}" for detail in error.errors())
        return build_error_response(422, "; ".join(messages))
