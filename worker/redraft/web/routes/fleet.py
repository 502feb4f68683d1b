"""The routes for monitoring: the fleet's status, its pipelines, health checks and metrics."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from redraft.protocol.errors import RedisUnavailable
from redraft.protocol.reports import FleetReport
from redraft.web.context import get_client

_HEALTH_TIMEOUT_SECONDS = 3

router = APIRouter(tags=["fleet"])


@router.get("/v1/status", name="status")
async def read_fleet_status(request: Request) -> FleetReport:
    """Return the state of the workers, the queues and the rate limiters."""
    return await get_client(request).status()


@router.get("/v1/pipelines", name="pipelines")
async def list_pipelines(request: Request) -> dict[str, dict[str, dict[str, Any]]]:
    """Return the fields of each pipeline, by name."""
    return {"pipelines": await get_client(request).pipelines()}


@router.get("/healthz", name="health")
async def check_readiness(request: Request) -> dict[str, str]:
    """Respond with 200, or with 503 while Redis is unavailable."""
    try:
        await asyncio.wait_for(get_client(request).status(), _HEALTH_TIMEOUT_SECONDS)
    except TimeoutError:
        raise RedisUnavailable(
            f"Redis did not respond within {_HEALTH_TIMEOUT_SECONDS} s"
        ) from None
    return {"status": "ok"}


@router.get("/livez", name="alive")
async def check_liveness() -> dict[str, str]:
    """Respond with 200, without using Redis."""
    return {"status": "ok"}


@router.get("/metrics", name="metrics", response_class=Response)
async def export_metrics(request: Request) -> Response:
    """Return the fleet-wide gauges for Prometheus. Each worker serves its own counters."""
    report, registry = await get_client(request).status(), CollectorRegistry()
    waiting_gauge = Gauge(
        "redraft_waiting_jobs", "Jobs that are due", ["priority"], registry=registry
    )
    for priority, job_count in report.waiting.items():
        waiting_gauge.labels(priority).set(job_count)
    paused_worker_count = sum(1 for worker in report.workers if worker.paused)
    failing_message_count = sum(webhook.failing for webhook in report.webhooks.values())
    for name, help_text, value in (
        ("deferred_jobs", "Jobs that are not yet due", report.deferred),
        ("held_jobs", "Jobs held back by a cap or a session", report.held),
        ("running_jobs", "Jobs that a worker holds", report.running),
        ("oldest_wait_seconds", "The wait of the oldest due job", report.oldest_wait),
        ("workers", "Live workers", len(report.workers)),
        ("paused_workers", "Workers in an outage", paused_worker_count),
        ("failing_webhook_messages", "Awaiting another attempt", failing_message_count),
    ):
        Gauge(f"redraft_{name}", help_text, registry=registry).set(value)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
