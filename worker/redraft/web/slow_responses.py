"""A response that sends bytes until its body is ready, so that no proxy closes it as idle."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from redraft.protocol.errors import RedraftError

JSON_PREFIX = b" " * 600
"""The prefix for a JSON body, in which leading whitespace is insignificant."""
_CHUNK_BYTES = 65_536


class SlowResponse(Response):
    """Sends one byte of `prefix` every `interval_seconds`, until `body_task` is done.

    The task's result starts with `prefix`, or is None on failure. The status has already been
    sent, so a failure or an exhausted `prefix` closes the connection with the body incomplete. An
    HTTP client reports an incomplete body as an error.
    """

    def __init__(
        self,
        prefix: bytes,
        body_task: asyncio.Task[bytes | None],
        interval_seconds: float,
        *,
        headers: Mapping[str, str],
        media_type: str,
    ) -> None:
        self._prefix = prefix
        self._body_task = body_task
        self._interval_seconds = interval_seconds
        self.status_code = 200
        self.media_type = media_type
        self.background = None
        self.init_headers({**headers, "X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_chunk(chunk: bytes) -> None:
            await send({"type": "http.response.body", "body": chunk, "more_body": bool(chunk)})

        # The request's body has been read, so the next message can only be a disconnect.
        disconnect_task = asyncio.ensure_future(receive())
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            sent_bytes = 0
            while sent_bytes < len(self._prefix) and not (
                self._body_task.done() or disconnect_task.done()
            ):
                await send_chunk(self._prefix[sent_bytes : sent_bytes + 1])
                sent_bytes += 1
                await asyncio.wait(
                    [self._body_task, disconnect_task],
                    timeout=self._interval_seconds,
                    return_when=asyncio.FIRST_COMPLETED,
                )
            with suppress(RedraftError):  # A repeated request receives the error with its status.
                if self._body_task.done() and (body := self._body_task.result()) is not None:
                    for offset in range(sent_bytes, len(body), _CHUNK_BYTES):
                        await send_chunk(body[offset : offset + _CHUNK_BYTES])
                    await send_chunk(b"")
        finally:
            disconnect_task.cancel()
            self._body_task.cancel()
