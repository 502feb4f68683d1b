"""Reporting the status of jobs and of the fleet."""

from collections.abc import Sequence
from typing import get_args

from redraft.protocol.reports import FleetReport, JobSummary
from redraft.protocol.results import Status
from redraft.store.reports import scripts
from redraft.store.server.connection import Connection

FINISHED_STATUSES: tuple[Status, ...] = get_args(Status)


class Reporter:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def read_job_summaries(self, job_ids: Sequence[str]) -> list[JobSummary | None]:
        """Return the summary of each job, or None for a job that does not exist."""
        return await scripts.read_job_summaries(self._connection, job_ids=job_ids)

    async def read_fleet_report(self) -> FleetReport:
        return await scripts.read_fleet_report(self._connection)

    async def publish_wait_reasons(self) -> int:
        """Publish a `waiting` event for each queued job that an outage or a rate limit delays.

        Only jobs whose event channel has a subscriber are considered. Return the number of events.
        """
        return await scripts.publish_wait_reasons(self._connection)
