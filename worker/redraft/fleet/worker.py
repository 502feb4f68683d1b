"""Builds, starts and stops a worker's job loop and background services.

The job loop itself is in `arq_worker.py`.

The fleet is the set of workers that share one Redis. A lease is a worker's expiring right to run a
job, and a job that is stopped as "lost" writes nothing more. To drain is to stop claiming jobs, and
to requeue each running job when its model calls have ended.
"""

import asyncio
import os
import secrets
import socket
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import structlog

from redraft.agent.app import App
from redraft.config.settings import WorkerSettings
from redraft.fleet.arq_worker import ArqWorker
from redraft.fleet.background.heartbeat import Heartbeat
from redraft.fleet.background.job_poller import JobPoller
from redraft.fleet.background.leader import LeaderTasks
from redraft.fleet.background.watchdog import EventLoopWatchdog
from redraft.fleet.calls.model_registry import ModelRegistry
from redraft.fleet.definitions import Definitions
from redraft.fleet.execution.job_execution import JobExecution
from redraft.fleet.job.reply_storage import RedisReplyStorage, ReplyStorage
from redraft.fleet.job.runner import JobRunner
from redraft.fleet.metrics import Metrics
from redraft.fleet.telemetry import enable_worker_tracing
from redraft.fleet.webhooks.dispatcher import WebhookDispatcher
from redraft.fleet.webhooks.endpoint import build_webhook_endpoints
from redraft.fleet.worker_config import WorkerConfig
from redraft.plugins.plugin import Plugin
from redraft.protocol.errors import RedraftError
from redraft.protocol.reports import WorkerReport
from redraft.store.keys import Keys
from redraft.store.queue.consumer import QueueConsumer
from redraft.store.queue.maintenance import QueueMaintenance
from redraft.store.server.connection import Connection
from redraft.store.server.redis_server import RedisServer
from redraft.store.store import Store

log = structlog.get_logger()

_REDIS_TIMEOUTS_PER_LEASE = 5
"""An unresponsive connection is replaced well within a lease, so that the worker keeps its jobs."""
_MAX_REDIS_TIMEOUT_SECONDS = 15
_FINAL_WRITES_TIMEOUT_SECONDS = 3
_DEREGISTER_TIMEOUT_SECONDS = 1


class Worker:
    """One member of the fleet. `serve` runs it until `stop` is called.

    `apps` and `plugins` are loaded in addition to `settings.apps` and `settings.plugins`.
    Replies are cached in `reply_storage`, which defaults to Redis.
    """

    def __init__(
        self,
        settings: WorkerSettings,
        redis_url: str | None,
        *,
        apps: Sequence[str | App[Any]] = (),
        plugins: Sequence[str | Plugin] = (),
        config: WorkerConfig | None = None,
        reply_storage: ReplyStorage | None = None,
    ) -> None:
        config = config or WorkerConfig()
        self.id = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"
        self.settings = settings
        self.executions: dict[str, JobExecution] = {}
        """The jobs that occupy a slot, by job id."""
        self.metrics = Metrics(settings.concurrency, self.executions.__len__)
        self.started_event = asyncio.Event()
        """Set once the worker has registered with the fleet and is about to claim jobs."""

        # Claims and leases have their own connection, so that jobs' writes cannot delay them.
        server, keys, lease_seconds = RedisServer(redis_url), Keys(settings.prefix), settings.lease
        timeout_seconds = min(lease_seconds / _REDIS_TIMEOUTS_PER_LEASE, _MAX_REDIS_TIMEOUT_SECONDS)
        self._control_connection = Connection(server, keys, timeout_seconds, self._on_disconnect)
        self._store = Store(Connection(server, keys, timeout_seconds, self._on_disconnect))
        self._consumer = QueueConsumer(self._control_connection, self.id, lease_seconds)

        self._poller = JobPoller(self._consumer, config.poller)
        self.models = ModelRegistry(
            settings,
            self._control_connection,
            self.metrics,
            self._poller.on_call_capacity,
            self._on_outage_change,
            pauses_on_outage=config.pauses_on_outage,
            breaker_config=config.circuit_breaker,
        )
        self._definitions = Definitions(
            settings, self._store, self.models, apps, plugins, has_peers=config.has_peers
        )
        webhook_endpoints = build_webhook_endpoints(settings) if config.posts_webhooks else {}
        if config.checks_pipelines:
            self._definitions.check_pipelines()
        self._reply_storage = reply_storage or RedisReplyStorage(self._store, settings.cache_ttl)

        self.heartbeat = Heartbeat(
            self._consumer,
            self.executions,
            self.build_report,
            self._definitions.publish_definitions,
            lease_seconds,
        )
        self._leader_tasks = LeaderTasks(
            self.heartbeat.leader_event,
            QueueMaintenance(self._control_connection, lease_seconds),
            self._store,
            self.metrics,
            lease_seconds,
            config.leader,
        )
        self._webhook_dispatcher = WebhookDispatcher(
            webhook_endpoints, self._store.connection, self.metrics, lease_seconds
        )
        self._watchdog = EventLoopWatchdog(redis_url, keys, self.executions, lease_seconds)
        self.job_loop = ArqWorker(
            slot_count=settings.concurrency,
            executions=self.executions,
            connection=self._store.connection,
            definitions=self._definitions,
            poller=self._poller,
            heartbeat=self.heartbeat,
            runner=JobRunner(settings, self._store, self._definitions, self._reply_storage),
            metrics=self.metrics,
            on_startup=self._start_services,
        )

        self._resources = AsyncExitStack()
        self._task_group = asyncio.TaskGroup()
        self._background_tasks: list[asyncio.Task[None]] = []
        self._stop_event = asyncio.Event()

    @property
    def is_draining(self) -> bool:
        return self._stop_event.is_set()

    def build_report(self) -> WorkerReport:
        """Return the state that each heartbeat publishes and `/healthz` shows."""
        definitions = self._definitions
        return WorkerReport(
            id=self.id,
            slots=self.settings.concurrency,
            running=len(self.executions),
            draining=self.is_draining,
            models=list(self.models.configs),
            paused=self.models.get_outage_reasons(),
            at_limit=self.models.list_saturated_models(),
            stand_ins=self.models.get_active_fallbacks(),
            unpriced=self.models.list_unpriced_models(),
            waiting=self._store.connection.outage_error if self.executions else None,
            pipelines={name: pipeline.version for name, pipeline in definitions.pipelines.items()},
            webhooks=list(self.settings.config_file.webhooks),
            apps=list(definitions.apps),
            steps=list(definitions.plugins.steps),
            checks=list(definitions.plugins.checks),
            validation_hash=definitions.validation_hash,
            config_hash=definitions.config_hash,
        )

    async def serve(self) -> None:
        """Run jobs until `stop` is called, and then drain. Raise the first error of any service."""
        try:
            # Some libraries require that the task which opens a resource also closes it.
            await self._resources.enter_async_context(self._definitions.plugins.open_resources())
            await self._resources.enter_async_context(enable_worker_tracing())
            async with self._task_group:
                self._start_task(self.job_loop.async_run())
                await self._stop_event.wait()
                await self._drain_jobs()
        except ExceptionGroup as error_group:
            raise error_group.exceptions[0] from None
        finally:
            await self._close_resources()

    def stop(self) -> None:
        """Begin to drain. A second call also abandons the model calls in flight."""
        self.job_loop.requeue_jobs()
        self._stop_event.set()

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._background_tasks.append(self._task_group.create_task(coroutine))

    async def _start_services(self, ctx: dict[Any, Any]) -> None:
        """Register with the fleet, and start the background services, as arq's start-up hook."""
        if self._definitions.has_user_code:
            self._resources.enter_context(self._watchdog.run_in_thread())
        # The first heartbeat lists the pipelines to clients, so store the pipelines first.
        await self._definitions.publish_definitions()
        await self.heartbeat.send_heartbeat()
        with suppress(RedraftError):  # If Redis is full, the leader syncs the pipelines later.
            await self._store.pipelines.sync_pipelines()

        keys, subscribe = self._control_connection.keys, self._store.subscriber.subscribe
        self._resources.enter_context(subscribe(keys.job_ready_channel, self._poller.request_poll))
        self._resources.enter_context(subscribe(keys.cancel_channel, self._on_cancel))
        self._start_task(self.heartbeat.run_forever())
        self._start_task(self._leader_tasks.run_forever())
        self._start_task(self.models.monitor_silence())
        self._start_task(self._reply_storage.raise_on_failure())
        if self._webhook_dispatcher.has_endpoints:
            self._resources.enter_context(
                subscribe(keys.outbox_channel, self._webhook_dispatcher.request_claim)
            )
            self._start_task(self._webhook_dispatcher.run_forever())
        log.info("worker.started", worker=self.id, slots=self.settings.concurrency)
        self.started_event.set()

    async def _drain_jobs(self) -> None:
        """Requeue every job, cancel the background tasks, and deregister the worker.

        Model calls and webhook posts in flight have `settings.grace` seconds to end.
        """
        log.info("worker.draining", jobs=len(self.executions))
        self.heartbeat.request_heartbeat()
        with suppress(TimeoutError):
            async with asyncio.timeout(self.settings.grace):
                await asyncio.gather(
                    self.job_loop.wait_until_idle(), self._webhook_dispatcher.drain_attempts()
                )
        self.stop()  # A repeated call of `stop` abandons the remaining model calls.
        # If Redis is unavailable, the leases expire and other workers claim the jobs.
        with suppress(TimeoutError):
            async with asyncio.timeout(_FINAL_WRITES_TIMEOUT_SECONDS):
                await self.job_loop.wait_until_idle()
        for task in self._background_tasks:
            task.cancel()
        with suppress(TimeoutError, RedraftError):
            async with asyncio.timeout(_DEREGISTER_TIMEOUT_SECONDS):
                await self._consumer.deregister_worker()
        log.info("worker.stopped", worker=self.id, jobs_left=len(self.executions))

    async def _close_resources(self) -> None:
        """Stop any remaining job, and close the plugins' resources and all connections.

        `arq.Worker.close` is not used, because it requires Redis to be available.
        """
        for execution in self.executions.values():
            execution.stop_immediately("lost")
        try:
            await self._resources.aclose()
        except Exception:
            log.exception("plugin.not_closed")
        for resource in (self.models, self._control_connection, self._store):
            await resource.close()

    def _on_cancel(self, job_id: object) -> None:
        """Stop a cancelled job. After a gap in the subscription, `job_id` is not a string."""
        if not isinstance(job_id, str):  # A cancellation may have been missed, so check each lease.
            self.heartbeat.request_lease_renewal()
        elif execution := self.executions.get(job_id):
            execution.stop_immediately("lost")

    def _on_disconnect(self, reason: str) -> None:
        log.warning("redis.reconnecting", reason=reason)
        self.metrics.redis_reconnect_counter.inc()

    def _on_outage_change(self) -> None:
        """Publish the start or end of a model's outage, and claim with the new capacity."""
        self.heartbeat.request_heartbeat()
        self._poller.request_poll()


@asynccontextmanager
async def run_worker_in_background(worker: Worker) -> AsyncIterator[None]:
    """Run `worker` until the block exits. A worker error cancels the block and propagates."""
    try:
        async with asyncio.TaskGroup() as task_group:
            task_group.create_task(worker.serve())
            yield
            if not worker.is_draining:
                worker.stop()
    except ExceptionGroup as error_group:
        raise error_group.exceptions[0] from None
