"""Closes a connection whose peer has stopped reading."""

import asyncio
import math
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class WriteTimeoutProtocol(HttpToolsProtocol):
    """Aborts the connection if its full write buffer does not shrink within `timeout_seconds`.

    uvicorn has no write timeout, and would keep the connection and its unsent data indefinitely.
    """

    timeout_seconds: ClassVar[float]
    _timer: asyncio.TimerHandle | None = None

    @classmethod
    def create_subclass(cls, timeout_seconds: float) -> type[WriteTimeoutProtocol]:
        """Return the protocol class for one timeout. uvicorn passes no options to instances."""
        return type(cls.__name__, (cls,), {"timeout_seconds": timeout_seconds})

    def pause_writing(self) -> None:
        super().pause_writing()
        self._check_progress(math.inf)

    def resume_writing(self) -> None:
        self._cancel_timer()
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_timer()
        super().connection_lost(exc)

    def _check_progress(self, previous_unsent_bytes: float) -> None:
        """Abort unless the buffer has shrunk since the last check, and schedule the next check."""
        unsent_bytes = self.transport.get_write_buffer_size()
        if unsent_bytes >= previous_unsent_bytes:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(
                self.timeout_seconds, self._check_progress, unsent_bytes
            )

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
