"""Reading a job's stored events and its result.

A job's *phase* is "unfinished", "finished" or "missing". It is "overdue" only while the job is past
its deadline and has not been failed yet.
"""

import sys
from collections.abc import AsyncGenerator, Sequence
from functools import partial

from pydantic_core import from_json

from redraft.protocol.events import RawEvent
from redraft.protocol.results import Result
from redraft.store.jobs.job_store import JobStore, build_job_not_found_error
from redraft.store.observe import scripts
from redraft.store.observe.scripts import JobPhase
from redraft.store.server.batch_reader import BatchReader
from redraft.store.server.connection import Connection

_EVENTS_PER_PAGE = 100


class JobReader:
    def __init__(self, connection: Connection, batch_reader: BatchReader, jobs: JobStore) -> None:
        self._connection = connection
        self._batch_reader = batch_reader
        self._jobs = jobs

    async def read_phases(self, job_ids: Sequence[str]) -> list[JobPhase]:
        """Return each job's phase. Overdue jobs are failed first, even if no worker is running."""
        while True:
            phases = await scripts.read_job_phases(self._connection, job_ids=job_ids)
            if "overdue" not in phases:
                return phases
            await self._jobs.fail_overdue_jobs()

    async def is_finished(self, job_id: str) -> bool:
        """Return whether the job has finished. Raise NotFound if it does not exist."""
        (phase,) = await self.read_phases([job_id])
        if phase == "missing":
            raise build_job_not_found_error(job_id)
        return phase == "finished"

    async def iter_events(
        self, job_id: str, after_seq: int = 0, limit: int = sys.maxsize
    ) -> AsyncGenerator[RawEvent]:
        """Yield up to `limit` stored events after `after_seq`, reading them in small pages."""
        has_more = True
        while has_more and limit > 0:
            page_size = min(limit, _EVENTS_PER_PAGE)
            read_page = partial(self._batch_reader.read_log_page, job_id, after_seq, page_size)
            events_json, has_more = await self._connection.retry_until_available(read_page)
            after_seq, limit = after_seq + len(events_json), limit - len(events_json)
            for event_json in events_json:
                if event := RawEvent.from_json(event_json):
                    yield event

    async def read_result(self, job_id: str) -> Result | None:
        """Return the result, or None if the job is unfinished. Raise NotFound if it is missing."""
        result_key = self._connection.keys.result + job_id
        while (arq_record := await self._batch_reader.read_value(result_key)) is None:
            if not await self.is_finished(job_id):
                return None
        return _parse_result(arq_record)

    async def iter_results(self, job_ids: Sequence[str]) -> AsyncGenerator[tuple[str, Result]]:
        """Yield the id and the result of each job in `job_ids` that has a result."""
        result_keys = [self._connection.keys.result + job_id for job_id in job_ids]
        remaining_ids = iter(job_ids)
        async for arq_record in self._batch_reader.iter_values(result_keys):
            job_id = next(remaining_ids)
            if arq_record is not None:
                yield job_id, _parse_result(arq_record)


def _parse_result(arq_record: str) -> Result:
    return Result.model_validate(from_json(arq_record.encode(errors="replace"))["r"])
