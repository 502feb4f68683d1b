"""The periodic maintenance that the fleet's leader performs on the queue."""

from collections.abc import AsyncIterator

from redraft.store.queue import scripts
from redraft.store.server.connection import Connection
from redraft.store.webhooks import scripts as webhook_scripts


class QueueMaintenance:
    def __init__(self, connection: Connection, lease_seconds: float) -> None:
        self._connection = connection
        self._lease_ms = round(lease_seconds * 1000)

    async def rescue_jobs(self) -> AsyncIterator[scripts.RescuedJob]:
        """Requeue the jobs whose leases have expired, at their original positions, and yield each.

        A lease is a worker's expiring right to run a job. No job is requeued in the grace period
        after a Redis outage.
        """
        has_more = True
        while has_more:
            batch = await scripts.rescue_jobs(self._connection, lease_ms=self._lease_ms)
            has_more = batch.has_more
            for job in batch.jobs:
                yield job

    async def drop_unroutable_messages(self) -> int:
        """Drop a batch of day-old messages of webhooks that no live worker defines.

        Return their number.
        """
        return await webhook_scripts.drop_unroutable_messages(self._connection)

    async def remove_expired_jobs(self) -> int:
        """Remove expired jobs from the indexes, and delete expired keys. Return the job count."""
        removed_count, has_more = 0, True
        while has_more:
            progress = await scripts.remove_expired_entries(self._connection)
            removed_count += progress.removed_job_count
            has_more = progress.has_more
        return removed_count
