"""Publishes the text of a streamed reply as `delta` events, in batches."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from redraft.llm.completion import CompletionRequest
from redraft.model import ReplyRejectedError, strip_reasoning
from redraft.protocol.events import Delta
from redraft.protocol.field_types import replace_lone_surrogates
from redraft.store.journal.journal import Journal

_BATCH_INTERVAL_SECONDS = 0.05


class _DeltaPublisher:
    """Publishes one call's text. Its first delta has offset 0, which replaces any earlier text."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._received_text = ""
        self._published_length = 0
        self._flush_timer: asyncio.TimerHandle | None = None

    def append_text(self, text: str) -> None:
        """Buffer `text`, and schedule a flush if none is scheduled."""
        self._received_text += replace_lone_surrogates(text)
        if self._flush_timer is None:
            loop = asyncio.get_running_loop()
            self._flush_timer = loop.call_later(_BATCH_INTERVAL_SECONDS, self.flush)

    def flush(self) -> None:
        """Publish the text that has arrived since the last flush, without any reasoning block."""
        if self._flush_timer:
            self._flush_timer.cancel()
            self._flush_timer = None
        try:
            visible_text = strip_reasoning(self._received_text).strip()
        except ReplyRejectedError:  # The reasoning block is still open.
            return
        offset = self._published_length
        may_be_partial_tag = "<think>".startswith(visible_text)
        if len(visible_text) > offset and not may_be_partial_tag:
            self._journal.publish_event(Delta(text=visible_text[offset:], offset=offset))
            self._published_length = len(visible_text)


@contextmanager
def publish_deltas(request: CompletionRequest, journal: Journal) -> Iterator[None]:
    """Make `request` a streamed request, and publish its text until the `with` block ends."""
    publisher = _DeltaPublisher(journal)
    request.on_text = publisher.append_text
    try:
        yield
    finally:
        publisher.flush()
