"""OpenTelemetry spans. Until `set_tracer` is called, spans are no-ops and import nothing.

No span contains user text, an instruction or an error message.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

lazy from opentelemetry.trace import StatusCode, Tracer

from redraft.protocol.usage_counters import NANODOLLARS_PER_DOLLAR, UsageCounters

if TYPE_CHECKING:  # A lazy import would be resolved when the dataclass reads its annotations.
    from opentelemetry.trace import Span

AttributeValue = str | int | float | bool | None


@dataclass(slots=True)
class _ActiveSpan:
    span: Span
    parent: _ActiveSpan | None
    usage: UsageCounters = UsageCounters()  # noqa: RUF009
    """The total usage of the model calls in this span and its descendants."""


_NO_OP_SPAN = nullcontext()
_tracer: Tracer | None = None
_current_span: ContextVar[_ActiveSpan | None] = ContextVar("span", default=None)


def set_tracer(tracer: Tracer | None) -> None:
    global _tracer
    _tracer = tracer


def is_tracing_enabled() -> bool:
    return _tracer is not None


def start_span(
    name: str, span_options: Mapping[str, Any] | None = None, /, **attributes: AttributeValue
) -> AbstractContextManager[None]:
    """Return a context manager for the span `redraft <name>`, with `redraft.<key>` attributes.

    `span_options` are keyword arguments of OpenTelemetry's `Tracer.start_span`.
    """
    return _record_span(_tracer, name, span_options or {}, attributes) if _tracer else _NO_OP_SPAN


@contextmanager
def _record_span(
    tracer: Tracer,
    name: str,
    span_options: Mapping[str, Any],
    attributes: Mapping[str, AttributeValue],
) -> Iterator[None]:
    """Run the block in a new current span, and record its total usage and any error's code."""
    # OpenTelemetry's own exception handling would record the message, which may quote user text.
    with tracer.start_as_current_span(
        f"redraft {name}", record_exception=False, set_status_on_exception=False, **span_options
    ) as span:
        active_span = _ActiveSpan(span, _current_span.get())
        token = _current_span.set(active_span)
        set_span_attributes({f"redraft.{key}": value for key, value in attributes.items()})
        try:
            yield
        except Exception as error:
            record_span_error(getattr(error, "code", type(error).__name__))
            raise
        finally:
            set_span_attributes(_build_usage_attributes(active_span.usage))
            _current_span.reset(token)


def set_span_attributes(attributes: Mapping[str, AttributeValue]) -> None:
    """Set `attributes` on the current span, omitting None values."""
    if active_span := _current_span.get():
        active_span.span.set_attributes(
            {key: value for key, value in attributes.items() if value is not None}
        )


def record_span_error(error_code: str) -> None:
    """Set the current span's status to ERROR, and its `error.type` to `error_code`."""
    if active_span := _current_span.get():
        active_span.span.set_attribute("error.type", error_code)
        active_span.span.set_status(StatusCode.ERROR)


def record_span_usage(usage: UsageCounters) -> None:
    """Add a model call's `usage` to the current span and to each of its ancestors."""
    active_span = _current_span.get()
    if active_span:
        # Only the call's own span has the `gen_ai` attributes, because tracing tools sum them.
        set_span_attributes(
            {
                "gen_ai.usage.input_tokens": usage.input_tokens,
                "gen_ai.usage.output_tokens": usage.output_tokens,
            }
        )
    while active_span:
        active_span.usage = active_span.usage.add(usage)
        active_span = active_span.parent


def _build_usage_attributes(usage: UsageCounters) -> dict[str, AttributeValue]:
    """Return the span attributes for `usage`, with the cost in dollars, or {} without calls."""
    if not usage.call_count:
        return {}
    return {
        "redraft.input_tokens": usage.input_tokens,
        "redraft.output_tokens": usage.output_tokens,
        "redraft.cached_tokens": usage.cached_tokens,
        "redraft.cost": usage.cost_nanodollars / NANODOLLARS_PER_DOLLAR
        if usage.is_priced
        else None,
    }
