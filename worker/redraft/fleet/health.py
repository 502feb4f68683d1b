"""The HTTP server for a worker's `/healthz` and `/metrics`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from redraft.fleet.worker import Worker
from redraft.protocol.errors import SetupError

log = structlog.get_logger()


@asynccontextmanager
async def serve_health_endpoints(worker: Worker) -> AsyncIterator[None]:
    """Serve both endpoints until the block exits. Do nothing if `health_port` is not set."""
    host, port = worker.settings.health_host, worker.settings.health_port
    if port is None:
        yield
        return

    async def get_health(_: web.Request) -> web.Response:
        # Always HTTP 200: a restart would not end an outage, and would lose unstored replies.
        report = worker.build_report()
        reason = worker.heartbeat.last_error or "; ".join(report.paused.values()) or None
        if reason:
            status = "waiting"
        elif report.draining:
            status = "draining"
        else:
            status = "ok"
        return web.json_response({"status": status, "reason": reason, **report.model_dump()})

    async def get_metrics(_: web.Request) -> web.Response:
        body = generate_latest(worker.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", get_health), web.get("/metrics", get_metrics)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            message = f"cannot listen on {host}:{port} (REDRAFT_HEALTH_PORT): {error.strerror}"
            raise SetupError(message) from None
        log.info("health.listening", port=runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()
