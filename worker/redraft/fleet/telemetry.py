"""Enables OpenTelemetry tracing in a worker, and records the root span of each job execution."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import structlog
lazy from opentelemetry.sdk.trace import TracerProvider
lazy from opentelemetry.trace import SpanKind, get_tracer
lazy from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from redraft.fleet.execution.job_execution import JobExecution
from redraft.protocol.envelope import Envelope
from redraft.protocol.requests import MAX_RETENTION_SECONDS
from redraft.protocol.traceparent import get_current_traceparent
from redraft.runtime import tracing

log = structlog.get_logger()

_FINAL_EXPORT_TIMEOUT_SECONDS = 3
_MAX_TRACEPARENT_LENGTH = 512
_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


@asynccontextmanager
async def enable_worker_tracing() -> AsyncIterator[None]:
    """Trace with the process's tracer provider, or create a provider if an OTLP endpoint is set.

    A provider that was created here is flushed when the block exits.
    """
    created_provider = None
    if not _has_tracer_provider() and any(map(os.environ.get, _ENDPOINT_VARIABLES)):
        created_provider = _install_otlp_provider()
    if _has_tracer_provider():
        tracing.set_tracer(get_tracer("redraft"))
    try:
        yield
    finally:
        if created_provider:
            # An unreachable collector must not delay a deploy, so the thread may be abandoned.
            flush_thread = threading.Thread(target=created_provider.force_flush, daemon=True)
            flush_thread.start()
            await asyncio.to_thread(flush_thread.join, _FINAL_EXPORT_TIMEOUT_SECONDS)


def _has_tracer_provider() -> bool:
    """Return whether a tracer provider is installed, without importing OpenTelemetry."""
    trace_module = sys.modules.get("opentelemetry.trace")
    return trace_module is not None and not isinstance(
        trace_module.get_tracer_provider(),
        trace_module.ProxyTracerProvider | trace_module.NoOpTracerProvider,
    )


def _install_otlp_provider() -> TracerProvider | None:
    """Install a global provider that exports spans. Return None if the SDK is not installed."""
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace import set_tracer_provider
    except ImportError:
        log.warning("tracing.off", reason="an OTLP endpoint is set; tracing requires redraft[otel]")
        return None
    resource = Resource.create({"service.name": "redraft"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    set_tracer_provider(provider)
    return provider


@contextmanager
def trace_job(execution: JobExecution, envelope: Envelope) -> Iterator[None]:
    """Record the block as the root span of one job execution.

    The span of the first execution is a child of the producer's span, and starts at the job's due
    time. The spans of later executions are children of that first span.

    The first execution also stores its span's traceparent with the job, and records a "queue wait"
    span. On exit, the span receives the job's status and any error code.
    """
    if not tracing.is_tracing_enabled():
        yield
        return
    claim, first_traceparent = execution.claim, execution.state.traceparent
    traceparent = first_traceparent or str(envelope.k.get("traceparent"))[:_MAX_TRACEPARENT_LENGTH]
    parent_context = TraceContextTextMapPropagator().extract({"traceparent": traceparent})
    start_option = {} if first_traceparent else {"start_time": _get_start_time_ns(claim.due_at_ms)}
    span_options = {"context": parent_context, "kind": SpanKind.CONSUMER, **start_option}
    with tracing.start_span(
        envelope.f, span_options, job_id=claim.job_id, group=claim.group or None
    ):
        if not first_traceparent:
            execution.journal.save_traceparent(get_current_traceparent() or "")
            with tracing.start_span("queue wait", start_option):
                pass
        yield
        result = execution.result
        tracing.set_span_attributes({"redraft.status": result.status if result else "interrupted"})
        if result and result.error:
            tracing.record_span_error(result.error.code)


def _get_start_time_ns(due_at_ms: float) -> int:
    """Return `due_at_ms` in nanoseconds, or the current time if it is not a plausible past time.

    A producer on plain Redis may use a queue score that is not a timestamp.
    """
    now_ns, due_at_ns = time.time_ns(), due_at_ms * 1e6
    if due_at_ns > now_ns - MAX_RETENTION_SECONDS * 1e9:
        return min(now_ns, int(due_at_ns))
    return now_ns
