"""Reads and describes request bodies and headers. The client validates job requests."""

import codecs
from collections.abc import AsyncGenerator
from typing import Any

from fastapi import HTTPException, Request
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from redraft.formats.word.package import MAX_DOCX_BYTES
from redraft.protocol.errors import InvalidRequest, format_validation_error
from redraft.protocol.field_types import StrictModel
from redraft.protocol.requests import MAX_TRACEPARENT_LENGTH
from redraft.web.context import get_context

FORM_HINT = "send a multipart form with the parts `file` and `request`"


class _InMemoryParser(MultiPartParser):
    """Parses uploads in memory, as the disk may be read-only. The body's limit bounds memory."""

    spool_max_size = 0  # For SpooledTemporaryFile, 0 means no limit.


async def _iter_limited_body(request: Request, max_bytes: int) -> AsyncGenerator[bytes]:
    """Yield the chunks of the body. Raises HTTP 413 once their total exceeds `max_bytes`."""
    too_large_error = HTTPException(413, f"the body is over the limit of {max_bytes} bytes")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large_error
    received_bytes = 0
    async for chunk in request.stream():
        received_bytes += len(chunk)
        if received_bytes > max_bytes:
            raise too_large_error
        yield chunk


async def read_json_body(request: Request) -> dict[str, Any]:
    """Return the JSON object in the body. An empty body is an empty object."""
    chunks = _iter_limited_body(request, get_context(request).max_body_bytes)
    return _parse_json_object(b"".join([chunk async for chunk in chunks]), "the body")


def _parse_json_object(content: bytes, description: str) -> dict[str, Any]:
    """Return the JSON object in `content`, or raise InvalidRequest with its `description`."""
    try:
        fields = from_json(content.removeprefix(codecs.BOM_UTF8) or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise InvalidRequest(f"{description} is not valid JSON in UTF-8: {error}") from None
    if not isinstance(fields, dict):
        raise InvalidRequest(f"{description} must be a JSON object")
    return fields


async def read_form(request: Request) -> tuple[bytes | None, dict[str, Any]]:
    """Return a multipart form's `file` part, or None, and the JSON object in its `request` part.

    Raises InvalidRequest if the form is malformed or has no `request`, and HTTP 413 if too large.
    """
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise InvalidRequest(FORM_HINT)
    max_json_bytes = get_context(request).max_body_bytes
    body = _iter_limited_body(request, MAX_DOCX_BYTES + max_json_bytes)
    try:
        form = await _InMemoryParser(
            request.headers, body, max_files=2, max_fields=2, max_part_size=max_json_bytes
        ).parse()
    except (MultiPartException, ValueError) as error:
        raise InvalidRequest(f"the form cannot be parsed ({error}); {FORM_HINT}") from None
    try:
        file_part, request_part = form.get("file"), form.get("request")
        if isinstance(file_part, str) or not request_part:
            raise InvalidRequest(FORM_HINT)
        if isinstance(request_part, UploadFile):
            request_json = await request_part.read(max_json_bytes)
        else:
            request_json = request_part.encode()
        content = await file_part.read() if file_part else None
        return content, _parse_json_object(request_json, "request")
    finally:
        await form.close()


async def read_model[M: StrictModel](model_class: type[M], request: Request) -> M:
    """Return the JSON body as a `model_class`. Raises InvalidRequest."""
    return validate_model(model_class, await read_json_body(request))


def validate_model[M: StrictModel](model_class: type[M], fields: dict[str, Any]) -> M:
    """Return `fields` as a `model_class`. Raises InvalidRequest."""
    try:
        return model_class.model_validate(fields)
    except ValidationError as error:
        raise InvalidRequest(format_validation_error(error)) from None


def apply_idempotency_key(fields: dict[str, Any], idempotency_key: str | None) -> dict[str, Any]:
    """Return the job request `fields` with `idempotency_key`, if set, as its `job_id`.

    Raises InvalidRequest if `fields` already has a different `job_id`.
    """
    if idempotency_key is None:
        return fields
    # Starlette decodes headers as Latin-1, but clients send UTF-8.
    job_id = idempotency_key.encode("latin-1").decode(errors="surrogateescape")
    if fields.get("job_id") not in (None, job_id):
        raise InvalidRequest(
            "job_id and Idempotency-Key differ; set only job_id or only the header"
        )
    return fields | {"job_id": job_id}


def add_traceparent(fields: Any, request: Request) -> Any:
    """Return the unvalidated job request `fields` with the `traceparent` header as a default."""
    traceparent = request.headers.get("traceparent", "")[:MAX_TRACEPARENT_LENGTH]
    if traceparent and isinstance(fields, dict):
        return {"traceparent": traceparent} | fields
    return fields


def describe_json_body(schema: dict[str, Any] | type[StrictModel]) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that reads its JSON body itself."""
    json_schema = schema if isinstance(schema, dict) else schema.model_json_schema()
    return {"requestBody": {"content": {"application/json": {"schema": json_schema}}}}


def describe_form_body(request_description: str) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that calls `read_form`."""
    properties = {
        "file": {"type": "string", "format": "binary"},
        "request": {"type": "string", "description": f"A JSON object. {request_description}"},
    }
    schema = {"type": "object", "required": ["request"], "properties": properties}
    return {"requestBody": {"content": {"multipart/form-data": {"schema": schema}}}}
