"""A bounded buffer between a job's pub/sub channel and one observer."""

import asyncio
from collections import deque

from redraft.protocol.errors import SetupError
from redraft.protocol.events import RawEvent

_MAX_BUFFERED_CHARS = 128_000


class EventBuffer:
    """A queue of one observer's pub/sub messages, limited to `_MAX_BUFFERED_CHARS`.

    On overflow the buffer discards its events, and the observer reads them from the job's log.
    """

    def __init__(self) -> None:
        self._messages: deque[str | SetupError | None] = deque()
        self._buffered_char_count = 0
        self._message_arrived = asyncio.Event()
        self._is_observer_waiting = False

    def put(self, message: str | SetupError | None) -> None:
        """Buffer `message`, or on overflow replace all buffered messages by None.

        None means that events may have been missed, and an error is raised later by `get`. This
        method is a `Listener` (see server/subscriber.py).
        """
        if isinstance(message, str):
            self._buffered_char_count += len(message)
            # A waiting observer consumes a message of any size immediately.
            is_consumed_immediately = self._is_observer_waiting and not self._messages
            if self._buffered_char_count > _MAX_BUFFERED_CHARS and not is_consumed_immediately:
                self._messages.clear()
                self._buffered_char_count, message = 0, None
        self._messages.append(message)
        self._message_arrived.set()

    def request_log_replay(self) -> None:
        """Make the observer read the job's log, unless it has buffered messages to read."""
        if not self._messages:
            self.put(None)

    async def get(self) -> RawEvent | None:
        """Wait for the next event. Return None if events may have been missed.

        A message of another protocol version also gives None. Raise a buffered SetupError.
        """
        while not self._messages:
            self._message_arrived.clear()
            self._is_observer_waiting = True
            await self._message_arrived.wait()
        self._is_observer_waiting = False
        message = self._messages.popleft()
        if isinstance(message, SetupError):
            raise message
        if message is None:
            return None
        self._buffered_char_count -= len(message)
        return RawEvent.from_json(message)
