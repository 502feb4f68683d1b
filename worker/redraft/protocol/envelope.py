"""arq's job envelope as JSON. Clients and workers both validate a job through this module."""

import math
import time
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from redraft.protocol.errors import InvalidRequest, format_validation_error
from redraft.protocol.field_types import Metadata, StrictModel, check_name
from redraft.protocol.requests import REQUEST_CLASSES, Request

_METADATA_ADAPTER: TypeAdapter[dict[str, Any]] = TypeAdapter(
    Metadata, config=ConfigDict(defer_build=True)
)
_PICKLE_PREFIX = b"\x80"


class Envelope(StrictModel):
    """A job as it is stored in Redis. The field names are arq's."""

    f: str
    """arq's function name, which is the job's kind."""
    k: Annotated[dict[str, Any], Field(repr=False)]  # arq logs its functions' arguments.
    """The keyword arguments, which are the request's fields."""
    a: Annotated[list[Any], Field(max_length=0)] = Field(default_factory=list)
    """The positional arguments, which must be empty."""
    t: int | None = None
    """arq's try count, which is unused."""
    et: float = 0
    """The enqueue time, in Unix milliseconds."""

    def parse_request(self) -> Request:
        """Validate the fields as a request of the envelope's kind. Raises InvalidRequest."""
        if self.f not in REQUEST_CLASSES:
            raise InvalidRequest(
                f"unknown kind {self.f[:60]!r}; use one of {', '.join(REQUEST_CLASSES)}"
            )
        try:
            return REQUEST_CLASSES[self.f].model_validate(self.k)
        except ValidationError as error:
            raise InvalidRequest(format_validation_error(error)) from None


def encode_envelope(kind: str, fields: Mapping[str, Any]) -> bytes:
    """Return the JSON envelope of a job that is enqueued now, without validating its request.

    Raises InvalidRequest if `fields` cannot be serialized as JSON.
    """
    for name, value in fields.items():
        if type(value) is float and not math.isfinite(value):
            raise InvalidRequest(f"{name}: {value} is not valid JSON; use a finite number")
    try:
        return to_json({"f": kind, "a": [], "k": fields, "t": None, "et": time.time_ns() // 10**6})
    except PydanticSerializationError as error:
        raise InvalidRequest(f"the request cannot be serialized as JSON: {error}") from None


def decode_envelope(payload: str | bytes) -> Envelope:
    """Parse an envelope without validating its request. Raises InvalidRequest."""
    if isinstance(payload, str):
        payload = payload.encode(errors="surrogateescape")
    if payload.startswith(_PICKLE_PREFIX):
        raise InvalidRequest("the job is serialized with pickle, which is unsupported; use JSON")
    try:
        return Envelope.model_validate(from_json(payload, allow_inf_nan=False))
    except ValidationError as error:
        raise InvalidRequest(f"malformed envelope: {format_validation_error(error)}") from None
    except ValueError as error:
        raise InvalidRequest(f"the job is not valid JSON: {error}") from None


def read_unvalidated_field(payload: str | None, name: str) -> Any:
    """Return the request field `name` of an envelope, or None if it is absent or unreadable."""
    if not payload or name not in payload:
        return None
    try:
        return decode_envelope(payload).k.get(name)
    except ValueError:
        return None


def recover_metadata(payload: str | None, inherited_options: str | None) -> dict[str, Any]:
    """Return the metadata of a job that never ran, so that its producer can identify the job.

    `payload` is the envelope, and `inherited_options` is the JSON of a confirmation's
    `InheritedOptions`. Invalid metadata is returned as an empty object.
    """
    try:
        metadata = read_unvalidated_field(payload, "metadata")
        if metadata is None and inherited_options:
            metadata = from_json(inherited_options)["options"].get("metadata")
        return _METADATA_ADAPTER.validate_python(metadata) if metadata else {}
    except ValueError:
        return {}


def validate_name(field: str, name: object) -> str:
    """Return `name` if it is a valid id or name, and otherwise raise InvalidRequest for `field`."""
    try:
        return check_name(name if isinstance(name, str) else "")
    except ValueError as error:
        raise InvalidRequest(f"{field}: {error}") from None
