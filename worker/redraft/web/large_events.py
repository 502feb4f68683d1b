"""Caches the large events that streams are sending, within one memory bound for the server."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import NamedTuple

from redraft.protocol.errors import NotFound
from redraft.protocol.events import RawEvent
from redraft.web.event_encoding import encode_event
from redraft.web.link_access import VisibleJob

CHUNK_BYTES = 32_000
"""The chunk size. A stored event that exceeds one chunk is sent in several writes."""


class LargeEventKey(NamedTuple):
    """Identifies an encoded event without referencing its data. Equal events have equal keys.

    `seq` is the event's number in its job's log. `is_last` is whether it is the `finished` event.
    """

    seq: int
    is_last: bool
    size_bytes: int
    content_hash: int


class LargeEventCache:
    """An LRU cache of encoded events. A stream reloads an evicted event from Redis."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._messages: dict[LargeEventKey, bytes] = {}
        self._total_bytes = 0

    def add_event(self, event: RawEvent) -> LargeEventKey:
        """Encode and cache `event`, evicting least recently used events to stay within bounds."""
        message = encode_event(event)
        key = LargeEventKey(event.seq or 0, event.type == "finished", len(message), hash(message))
        self._remove_event(key)
        while self._messages and self._total_bytes + key.size_bytes > self._max_bytes:
            self._remove_event(next(iter(self._messages)))
        self._messages[key] = message
        self._total_bytes += key.size_bytes
        return key

    async def iter_chunks(self, job: VisibleJob, key: LargeEventKey) -> AsyncIterator[bytes]:
        """Yield the message of the event `key` of `job` in chunks, and then evict the event."""
        for offset in range(0, key.size_bytes, CHUNK_BYTES):
            if key not in self._messages:
                await self._reload_event(job, key)
            self._messages[key] = self._messages.pop(key)  # Mark it as the most recently used.
            yield self._messages[key][offset : offset + CHUNK_BYTES]
        self._remove_event(key)

    async def _reload_event(self, job: VisibleJob, key: LargeEventKey) -> None:
        """Read the event `key` from Redis into the cache. Raises NotFound if absent or changed."""
        async with aclosing(job.raw_events(key.seq - 1)) as events:
            event = await anext(events, None)
        if event is None or self.add_event(event) != key:
            raise NotFound(f"job {job.id!r} was deleted while its event was being sent")

    def _remove_event(self, key: LargeEventKey) -> None:
        if self._messages.pop(key, None):
            self._total_bytes -= key.size_bytes
