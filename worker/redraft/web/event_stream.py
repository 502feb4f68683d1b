"""The response that streams a job's events as server-sent events.

sse-starlette encodes the messages, but its `EventSourceResponse` is not used. That class opens an
anyio cancel scope for each write, and two task groups for each stream. With the wrappers that a
link's expiry and chunked events need, it took twice the CPU per event and 65% more memory.
"""

import asyncio
import math
import time
from collections.abc import Awaitable
from contextlib import aclosing, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from redraft.protocol.errors import RedraftError
from redraft.web.cancellation import wait_for_disconnect
from redraft.web.context import ServerContext
from redraft.web.event_encoding import (
    EVENT_STREAM_MEDIA_TYPE,
    KEEP_ALIVE_MESSAGE,
    RECONNECT_MESSAGE,
    encode_event,
)
from redraft.web.large_events import CHUNK_BYTES, LargeEventKey
from redraft.web.link_access import VisibleJob


class EventStream(Response):
    """Streams the events after `after_seq` until the job, connection, link or server ends.

    `seq` numbers a job's stored events. Without `follow`, the stream ends after the events that are
    already stored. A link is a signed, expiring credential for reading one job.

    A slow reader blocks only its own stream, which buffers at most one chunk of a stored event.
    Events that are stored while the stream is blocked are read from the job's log.
    """

    media_type = EVENT_STREAM_MEDIA_TYPE

    def __init__(
        self,
        context: ServerContext,
        job: VisibleJob,
        after_seq: int,
        *,
        follow: bool,
        status_code: int = 200,  # FastAPI reads this default for the OpenAPI document.
    ) -> None:
        self._context = context
        self._job = job
        self._after_seq = after_seq
        self._follow = follow
        self._large_event_lock = asyncio.Lock()
        """Prevents a keep-alive from being written between the chunks of a large event."""
        self.status_code = status_code
        self.background = None
        self.init_headers({"X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send(
            {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers}
        )
        expires_at = scope.get("link_expires_at", math.inf)
        keep_alive_seconds = self._context.config.event_keep_alive_seconds
        tasks = [
            asyncio.create_task(self._send_events(send)),
            asyncio.create_task(wait_for_disconnect(receive)),
            asyncio.create_task(self._context.stop_event.wait()),
        ]
        try:
            while (remaining_seconds := expires_at - time.time()) > 0:
                done_tasks, _ = await asyncio.wait(
                    tasks,
                    timeout=min(remaining_seconds, keep_alive_seconds),
                    return_when=asyncio.FIRST_COMPLETED,
                )
                if done_tasks:
                    await asyncio.gather(*done_tasks)  # Raises any unexpected exception.
                    break
                # Waiting for the lock would let a slow reader continue after its link has expired.
                if not self._large_event_lock.locked():
                    async with self._large_event_lock:
                        await _send_chunk(send, KEEP_ALIVE_MESSAGE)
        finally:
            for task in tasks:
                task.cancel()
        await send({"type": "http.response.body", "body": b"", "more_body": False})

    async def _send_events(self, send: Send) -> None:
        """Send the reconnect interval and then the events, each large event in chunks.

        A RedraftError ends the stream silently.
        """
        await _send_chunk(send, RECONNECT_MESSAGE)
        after_seq = self._after_seq
        with suppress(RedraftError):  # The reader reconnects, and receives an error response.
            while key := await self._send_until_large_event(send, after_seq):
                async with self._large_event_lock:
                    async for chunk in self._context.large_event_cache.iter_chunks(self._job, key):
                        await _send_chunk(send, chunk)
                if key.is_last:
                    return
                after_seq = key.seq

    async def _send_until_large_event(self, send: Send, after_seq: int) -> LargeEventKey | None:
        """Send events until a large event, and return its cache key, or None if the events end.

        A large event is a stored event over `CHUNK_BYTES`. It is added to the cache, and not sent.
        Returning unsubscribes, so that no events are buffered while the large event is sent.
        """
        async with aclosing(self._job.raw_events(after_seq, follow=self._follow)) as events:
            async for event in events:
                if event.seq and len(event.json) > CHUNK_BYTES:
                    return self._context.large_event_cache.add_event(event)
                await _send_chunk(send, encode_event(event))
        return None


def _send_chunk(send: Send, chunk: bytes) -> Awaitable[None]:
    return send({"type": "http.response.body", "body": chunk, "more_body": True})
