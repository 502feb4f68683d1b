"""Parses an error body in each provider's layout, including errors that a gateway has wrapped."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from redraft.protocol.field_types import replace_lone_surrogates

_MAX_MESSAGE_LENGTH = 300
_MAX_NESTING_DEPTH = 3
_LABEL_FIELDS = ("type", "code")
_METADATA_LABEL_FIELDS = ("error_type", "reason", "limit_source")


class ErrorBody(NamedTuple):
    """The fields that describe an error. Fields that echo the request or reply are omitted."""

    status: int
    """The HTTP status or, under HTTP 200, the numeric code in the body."""
    message: str
    labels: str
    """The machine-readable types and codes, separated by spaces."""
    rejected_field_text: str
    """The untruncated message and `param`, which may name a rejected request field."""
    retry_after: str
    """The retry delay in the body, such as "34s", or ""."""
    has_failed_generation: bool
    """Whether the server rejected the model's own output, such as a malformed tool call."""

    @property
    def full_text(self) -> str:
        return f"{self.labels} {self.message}"


def parse_error_body(status: int, body: Any) -> ErrorBody:
    """Parse `body`. If a gateway wrapped an upstream error, the upstream message is used."""
    errors = list(_iter_nested_errors(body))
    codes = (error["code"] for error in errors if isinstance(error.get("code"), int))
    upstream_error = next((error for error in reversed(errors) if error.get("message")), errors[-1])
    full_message, parameter_name = upstream_error.get("message"), upstream_error.get("param")
    message = " ".join(str(full_message or "no message").split())
    message = replace_lone_surrogates(message[:_MAX_MESSAGE_LENGTH])  # JSON can encode a surrogate.
    return ErrorBody(
        status=next(codes, status) if status == 200 else status,
        message=message,
        labels=" ".join(label for error in errors for label in _iter_labels(error)),
        rejected_field_text=f"{parameter_name or ''} {full_message or upstream_error}",
        retry_after=next((delay for error in errors for delay in _iter_retry_delays(error)), ""),
        has_failed_generation=any("failed_generation" in error for error in errors),
    )


def _iter_nested_errors(body: Any) -> Iterator[dict[str, Any]]:
    """Yield the error object, and then each upstream error that it wraps."""
    for _ in range(_MAX_NESTING_DEPTH):
        if isinstance(body, list) and body:  # Gemini
            body = body[0]
        if isinstance(body, dict) and isinstance(body.get("error"), dict):
            body = body["error"]
        error = body if isinstance(body, dict) else {"message": body}
        yield error | {"message": error["error"]} if error.get("error") else error
        # OpenRouter uses `metadata.raw`, and some of its upstream providers use `details`.
        body = _get_object(error, "metadata").get("raw")
        if not body and isinstance(error.get("details"), str) and error["details"][:1] == "{":
            body = error["details"]
        if not body:
            return
        if isinstance(body, str):
            with suppress(ValueError):
                body = from_json(replace_lone_surrogates(body))


def _iter_labels(error: dict[str, Any]) -> Iterator[str]:
    metadata = _get_object(error, "metadata")
    values = [*map(error.get, _LABEL_FIELDS), *map(metadata.get, _METADATA_LABEL_FIELDS)]
    return (value for value in values if isinstance(value, str))


def _iter_retry_delays(error: dict[str, Any]) -> Iterator[str]:
    """Yield Google's `RetryInfo.retryDelay`, and a `Retry-After` that OpenRouter relays."""
    details = error.get("details")
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict) and "retryDelay" in detail:
            yield str(detail["retryDelay"])
    for name, value in _get_object(_get_object(error, "metadata"), "headers").items():
        if name.lower() == "retry-after":
            yield str(value)


def _get_object(parent: dict[str, Any], name: str) -> dict[str, Any]:
    value = parent.get(name)
    return value if isinstance(value, dict) else {}
