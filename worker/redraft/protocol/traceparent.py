"""Propagates a producer's trace context to the worker, as a W3C `traceparent`."""

import sys

lazy from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


def get_current_traceparent() -> str | None:
    """Return the `traceparent` of the active OpenTelemetry span, or None without a span."""
    # A program that has not imported OpenTelemetry has no span, so avoid the cost of importing it.
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not trace.get_current_span().get_span_context().is_valid:
        return None
    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return carrier.get("traceparent")
