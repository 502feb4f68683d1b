"""The periodic maintenance that the leader does for the whole fleet.

Every task is idempotent, so it is safe for two workers to act as the leader at the same time.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog
from pydantic import PositiveFloat

from redraft.fleet.background.heartbeat import HEARTBEATS_PER_LEASE
from redraft.fleet.metrics import Metrics, ModelMetrics
from redraft.protocol.errors import RedraftError
from redraft.protocol.field_types import StrictModel
from redraft.runtime.logs import format_job_id
from redraft.store.migrations.migrator import Migrator
from redraft.store.queue.maintenance import QueueMaintenance
from redraft.store.store import Store

log = structlog.get_logger()


class LeaderConfig(StrictModel):
    """The interval between two runs of each maintenance task."""

    deadline_interval_seconds: PositiveFloat = 0.25
    expiry_interval_seconds: PositiveFloat = 1
    pipeline_sync_interval_seconds: PositiveFloat = 1
    wait_reason_interval_seconds: PositiveFloat = 2
    unroutable_message_interval_seconds: PositiveFloat = 10
    migration_interval_seconds: PositiveFloat = 10


class LeaderTasks:
    """Runs the maintenance tasks while `leader_event` is set."""

    def __init__(
        self,
        leader_event: asyncio.Event,
        maintenance: QueueMaintenance,
        store: Store,
        metrics: Metrics,
        lease_seconds: float,
        config: LeaderConfig,
    ) -> None:
        self._leader_event = leader_event
        self._maintenance = maintenance
        self._store = store
        self._metrics = metrics
        self._lease_seconds = lease_seconds
        self._config = config

    async def run_forever(self) -> None:
        config, store = self._config, self._store
        schedule: list[tuple[float, Callable[[], Awaitable[object]]]] = [
            (self._lease_seconds / HEARTBEATS_PER_LEASE, self._rescue_jobs),
            (config.deadline_interval_seconds, self._fail_overdue_jobs),
            (config.expiry_interval_seconds, self._remove_expired_jobs),
            (config.pipeline_sync_interval_seconds, store.pipelines.sync_pipelines),
            (config.wait_reason_interval_seconds, store.reports.publish_wait_reasons),
            (config.unroutable_message_interval_seconds, self._drop_unroutable_messages),
            (config.migration_interval_seconds, Migrator(store.connection).run_if_due),
        ]
        async with asyncio.TaskGroup() as task_group:
            for interval_seconds, operation in schedule:
                task_group.create_task(self._run_periodically(interval_seconds, operation))

    async def _run_periodically(
        self, interval_seconds: float, operation: Callable[[], Awaitable[object]]
    ) -> None:
        """Call `operation` every `interval_seconds` while this worker is the leader."""
        while True:
            await self._leader_event.wait()
            with suppress(RedraftError):  # The heartbeat logs a Redis outage.
                await operation()
            await asyncio.sleep(interval_seconds)

    async def _rescue_jobs(self) -> None:
        """Requeue the jobs whose leases have expired, and record their abandoned model calls."""
        job_counts_by_worker: Counter[str] = Counter()
        async for job_id, worker_id, abandoned_calls in self._maintenance.rescue_jobs():
            log.info("job.rescued", job_id=format_job_id(job_id), worker=worker_id)
            self._metrics.rescued_job_counter.inc()
            job_counts_by_worker[worker_id] += 1
            for model_name, usage in abandoned_calls:
                model_metrics = ModelMetrics(self._metrics, model_name)
                model_metrics.record_abandoned_call()
                model_metrics.record_usage(usage)
        for worker_id, job_count in job_counts_by_worker.items():
            log.warning("worker.lost", worker=worker_id, jobs_rescued=job_count)

    async def _fail_overdue_jobs(self) -> None:
        """Fail the jobs whose deadline has passed, and count them in the log and the metrics."""
        if job_count := await self._store.jobs.fail_overdue_jobs():
            log.info("jobs.overdue", jobs=job_count)
            self._metrics.finished_job_counter.labels("failed", "deadline").inc(job_count)

    async def _remove_expired_jobs(self) -> None:
        """Remove the jobs whose retention has ended from the indexes, and delete expired keys."""
        if job_count := await self._maintenance.remove_expired_jobs():
            log.debug("jobs.expired", jobs=job_count)

    async def _drop_unroutable_messages(self) -> None:
        """Drop the old messages of webhooks that no worker defines, and log their number."""
        if message_count := await self._maintenance.drop_unroutable_messages():
            log.error(
                "webhook.given_up", messages=message_count, reason="no worker defines the webhook"
            )
