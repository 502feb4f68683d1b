"""Following a job without missing an event: subscribe, replay the log, and drop duplicates."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice

from redraft.protocol.errors import RedraftError
from redraft.protocol.events import Finished, RawEvent
from redraft.protocol.results import Result
from redraft.store.observe.event_buffer import EventBuffer
from redraft.store.observe.job_reader import JobReader
from redraft.store.server.connection import Connection
from redraft.store.server.subscriber import Subscriber

_POLL_INTERVAL_SECONDS = 1
_MAX_JOBS_PER_POLL = 500


class Observer:
    """Follows any number of jobs over one pub/sub connection."""

    def __init__(
        self, connection: Connection, subscriber: Subscriber, job_reader: JobReader
    ) -> None:
        self._connection = connection
        self._subscriber = subscriber
        self._job_reader = job_reader
        self._job_ids_by_buffer: dict[EventBuffer, str] = {}
        self._poll_task: asyncio.Task[None] | None = None

    async def follow_events(self, job_id: str, after_seq: int) -> AsyncGenerator[RawEvent]:
        """Yield the stored events after `after_seq` once each and in order, and live events.

        A live event is not stored, and has no `seq`. The iteration ends when the job has finished.
        Raise NotFound if the job does not exist.
        """
        check_finished = partial(self._job_reader.is_finished, job_id)
        last_seq = after_seq
        with self._subscribe(job_id) as buffer:
            event: RawEvent | None = None
            while True:
                if event is None or (event.seq or 0) > last_seq + 1:  # Events may have been missed.
                    is_finished = await self._connection.retry_until_available(check_finished)
                    async for event in self._job_reader.iter_events(job_id, last_seq):
                        last_seq = event.seq or last_seq
                        yield event
                    if is_finished:
                        return
                elif event.seq is None or event.seq > last_seq:
                    last_seq = event.seq or last_seq
                    yield event
                if event and event.type == "finished":
                    return
                del event  # Free a possibly large event before a possibly long wait.
                event = await buffer.get()

    async def wait_for_result(self, job_id: str) -> Result:
        """Wait until the job finishes, through outages. Raise NotFound if it does not exist."""
        read_result = partial(self._job_reader.read_result, job_id)
        if result := await self._connection.retry_until_available(read_result):
            return result
        with self._subscribe(job_id) as buffer:
            while result is None:
                event = await buffer.get()
                if event is None:
                    result = await self._connection.retry_until_available(read_result)
                elif event.type == "finished":
                    result = Finished.model_validate_json(event.json).result
        return result

    @contextmanager
    def _subscribe(self, job_id: str) -> Iterator[EventBuffer]:
        """Yield a buffer of the job's published events, and poll the job during the block.

        The buffer returns None whenever the caller should read the job's stored state.
        """
        buffer = EventBuffer()
        self._job_ids_by_buffer[buffer] = job_id
        if self._poll_task is None or self._poll_task.done():
            self._poll_task = asyncio.create_task(self._poll_followed_jobs())
        channel = self._connection.keys.events_channel + job_id
        try:
            with self._subscriber.subscribe(channel, buffer.put):
                yield buffer
        finally:
            del self._job_ids_by_buffer[buffer]

    async def _poll_followed_jobs(self) -> None:
        """Poll the jobs in round-robin batches, since no event reports a deleted or evicted job.

        The observer of a job that is finished or missing is made to read the job's stored state.
        """
        while self._job_ids_by_buffer:
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            batch = dict(islice(self._job_ids_by_buffer.items(), _MAX_JOBS_PER_POLL))
            if not batch:
                return
            for buffer in batch:  # Move `buffer` to the end of the round-robin order.
                self._job_ids_by_buffer[buffer] = self._job_ids_by_buffer.pop(buffer)
            with suppress(RedraftError):  # The subscriber handles the same error.
                phases = await self._job_reader.read_phases(list(batch.values()))
                for buffer, phase in zip(batch, phases, strict=True):
                    if phase != "unfinished":
                        buffer.request_log_replay()

    async def close(self) -> None:
        if self._poll_task:
            self._poll_task.cancel()
            await asyncio.wait([self._poll_task])
