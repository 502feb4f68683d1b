"""A Redis connection that all tasks share. Concurrent commands are pipelined in batches."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from typing import Any, NamedTuple

from hiredis import pack_command
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import NoScriptError, ReadOnlyError, ResponseError

from redraft.protocol.errors import RedisUnavailable, SetupError
from redraft.store.keys import Keys
from redraft.store.server.redis_server import REDIS_ERRORS, RedisServer
from redraft.store.server.requirements import check_server_requirements
from redraft.store.server.script_loader import load_script

Argument = str | bytes | int | float
Command = tuple[Argument, ...]

RECONNECT_DELAY_SECONDS = 0.2
_MAX_BATCH_REQUESTS, _MAX_BATCH_BYTES = 500, 256_000
_DEFAULT_TIMEOUT_SECONDS, _MAX_TIMEOUT_SECONDS = 15, 32
_MIN_CONNECT_TIMEOUT_SECONDS, _MAX_CONNECT_TIMEOUT_SECONDS = 1, 6
_MIN_UPLOAD_BYTES_PER_SECOND = 100_000
_FAILOVER_CHECK_INTERVAL_SECONDS = 0.1


class _Request(NamedTuple):
    """One command or transaction."""

    packed_commands: bytes
    reply_count: int
    """The number of replies that Redis sends for the request. The last reply is the result."""
    future: asyncio.Future[Any]


class Connection:
    """A pipelined Redis connection that reconnects automatically.

    After a disconnect, commands without a reply are resent, so every command must be idempotent.
    `timeout_seconds` without any data counts as a disconnect. `on_disconnect` receives the reason.
    """

    def __init__(
        self,
        server: RedisServer,
        keys: Keys,
        timeout_seconds: float = _DEFAULT_TIMEOUT_SECONDS,
        on_disconnect: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.server = server
        self.keys = keys
        self.outage_error: str | None = None
        """The latest error, while a caller is waiting in `retry_until_available`."""
        self.pending_request_bytes = 0
        """The size of the requests that have no reply yet."""
        self._timeout_seconds = timeout_seconds
        self._on_disconnect = on_disconnect
        self._socket: AbstractConnection | None = None
        self._small_requests: deque[_Request] = deque()
        self._large_requests: deque[_Request] = deque()
        self._batch: deque[_Request] = deque()
        self._send_task: asyncio.Task[None] | None = None
        self._has_ever_connected = False
        self._is_server_checked = False
        self._failover_checked_at = 0.0
        self._batch_timeout: asyncio.Timeout | None = None
        self._batch_timeout_seconds = 0.0
        self._batch_timeout_reset_at = 0.0

    def execute(self, *command: Argument) -> asyncio.Future[Any]:
        """Queue `command`, which is sent even if it is not awaited. Return its reply's future."""
        return self._enqueue_request(_encode_command(command), 1)

    def execute_transaction(self, commands: Sequence[Command]) -> asyncio.Future[list[Any]]:
        """Run `commands` atomically. Return each command's reply, which may be an error."""
        packed_commands = b"".join(map(_encode_command, [(b"MULTI",), *commands, (b"EXEC",)]))
        return self._enqueue_request(packed_commands, len(commands) + 2)

    async def run_script(self, script_name: str, *arguments: Argument) -> Any:
        """Run a Lua script and return its raw reply. Only a package's `scripts.py` calls this."""
        script = load_script(script_name, self.keys.prefix)
        try:
            return await self.execute(b"EVALSHA", script.sha, b"0", *arguments)
        except NoScriptError:
            return await self.execute(b"EVAL", script.source, b"0", *arguments)

    async def retry_until_available[T](self, operation: Callable[[], Awaitable[T]]) -> T:
        """Call `operation` until it does not raise RedisUnavailable, and return its result.

        There is no timeout. But if Redis has never been reached, the URL is probably wrong, so the
        error is raised.
        """
        has_retried = False
        try:
            while True:
                try:
                    return await operation()
                except RedisUnavailable as error:
                    if not self._has_ever_connected:
                        raise
                    self.outage_error, has_retried = str(error), True
                    await asyncio.sleep(RECONNECT_DELAY_SECONDS)
        finally:
            if has_retried:
                self.outage_error = None

    def _enqueue_request(self, packed_commands: bytes, reply_count: int) -> asyncio.Future[Any]:
        """Queue a request, start the send task if it is idle, and return the result's future."""
        loop = asyncio.get_running_loop()
        request = _Request(packed_commands, reply_count, loop.create_future())
        if len(packed_commands) > _MAX_BATCH_BYTES:
            self._large_requests.append(request)
        else:
            self._small_requests.append(request)
        self.pending_request_bytes += len(packed_commands)
        if self._send_task is None or self._send_task.done():
            # Use an empty context, or the task's log lines would have the first caller's job id.
            self._send_task = loop.create_task(self._send_queued_requests(), context=Context())
        return request.future

    async def _send_queued_requests(self) -> None:
        """Send batches until no request is queued. An error fails only its batch's requests."""
        while self._small_requests or self._large_requests:
            # Send small requests first, so that none waits behind more than one large request.
            batch_bytes = 0
            while (
                self._small_requests
                and batch_bytes < _MAX_BATCH_BYTES
                and len(self._batch) < _MAX_BATCH_REQUESTS
            ):
                request = self._small_requests.popleft()
                batch_bytes += len(request.packed_commands)
                self._batch.append(request)
            if self._large_requests:
                self._batch.append(self._large_requests.popleft())
            try:
                await self._send_batch_with_retries()
            except Exception as error:  # Any error must reach the callers, or they would hang.
                while self._batch:
                    self._complete_request(self._batch.popleft(), error)

    async def _send_batch_with_retries(self) -> None:
        """Send the batch. After a disconnect, resend the requests that have no reply.

        Each failure doubles the timeout. Raise if connecting fails, if the timeout would exceed
        `_MAX_TIMEOUT_SECONDS`, or if a new socket fails other than by a timeout.
        """
        timeout_seconds = self._timeout_seconds
        while self._batch:
            is_reused_socket = self._socket is not None
            socket = await self._ensure_connected()
            try:
                await self._send_batch(socket, timeout_seconds)
            except REDIS_ERRORS as error:
                await self._disconnect()
                is_timeout = isinstance(error, TimeoutError)
                self._on_disconnect(
                    f"no response for {timeout_seconds:g} s" if is_timeout else str(error)
                )
                # Only a longer timeout can distinguish a slow network or server from an outage.
                timeout_seconds *= 2
                should_retry = (
                    timeout_seconds <= _MAX_TIMEOUT_SECONDS if is_timeout else is_reused_socket
                )
                if not should_retry:
                    raise

    async def _send_batch(self, socket: AbstractConnection, timeout_seconds: float) -> None:
        """Send the batch once, and complete each request as its replies arrive."""
        packed_requests = [request.packed_commands for request in self._batch]
        # The kernel's progress in sending is not observable, so the timeout grows with the size.
        upload_seconds = sum(map(len, packed_requests)) / _MIN_UPLOAD_BYTES_PER_SECOND
        self._batch_timeout_seconds = timeout_seconds + upload_seconds
        self._batch_timeout_reset_at = time.monotonic()
        try:
            async with asyncio.timeout(self._batch_timeout_seconds) as self._batch_timeout:
                if not self._is_server_checked:
                    self._is_server_checked = await check_server_requirements(
                        socket, self.server, self.keys
                    )
                await socket.send_packed_command(packed_requests, check_health=False)
                while self._batch:
                    replies = [await _read_reply(socket) for _ in range(self._batch[0].reply_count)]
                    # Use the first error, because EXEC's error does not include the cause.
                    errors = (reply for reply in replies if isinstance(reply, Exception))
                    self._complete_request(self._batch.popleft(), next(errors, replies[-1]))
        finally:
            self._batch_timeout = None

    def _reset_batch_timeout(self) -> None:
        """Restart the timeout because data has arrived, at most ten times per timeout."""
        now, timeout = time.monotonic(), self._batch_timeout
        is_due = now - self._batch_timeout_reset_at > self._timeout_seconds / 10
        if timeout and is_due and not timeout.expired():
            timeout.reschedule(asyncio.get_running_loop().time() + self._batch_timeout_seconds)
            self._batch_timeout_reset_at = now

    def _complete_request(self, request: _Request, reply: object) -> None:
        """Resolve `request.future` with `reply`, translating a Redis error to a `RedraftError`."""
        self.pending_request_bytes -= len(request.packed_commands)
        if request.future.done():
            return
        if not isinstance(reply, Exception):
            request.future.set_result(reply)
        elif isinstance(reply, REDIS_ERRORS) and not isinstance(reply, NoScriptError):
            request.future.set_exception(self.server.translate_error(reply))
        else:
            request.future.set_exception(reply)

    async def _ensure_connected(self) -> AbstractConnection:
        """Return the open socket. Connect first if there is none, or if the primary has changed."""
        seconds_since_check = time.monotonic() - self._failover_checked_at
        if self._socket and seconds_since_check > _FAILOVER_CHECK_INTERVAL_SECONDS:
            self._failover_checked_at = time.monotonic()
            if await self.server.has_primary_changed(self._socket):
                await self._disconnect()
        if self._socket is None:
            timeout_seconds = min(
                max(self._timeout_seconds, _MIN_CONNECT_TIMEOUT_SECONDS),
                _MAX_CONNECT_TIMEOUT_SECONDS,
            )
            self._socket = await self.server.connect(timeout_seconds, self._reset_batch_timeout)
            self._has_ever_connected = True
        return self._socket

    async def _disconnect(self) -> None:
        socket, self._socket = self._socket, None
        if socket:
            await socket.disconnect(nowait=True)

    async def close(self) -> None:
        """Fail every pending request with SetupError, and disconnect."""
        if self._send_task:
            self._send_task.cancel()
            await asyncio.wait([self._send_task])
        error = SetupError("the client was closed while a Redis command was pending")
        for requests in (self._batch, self._small_requests, self._large_requests):
            while requests:
                self._complete_request(requests.popleft(), error)
        await self._disconnect()


def _encode_command(command: Command) -> bytes:
    # The id of an external job may be any bytes, and must be sent back unchanged.
    arguments = [
        argument.encode(errors="surrogateescape") if type(argument) is str else argument
        for argument in command
    ]
    # The type stub of `pack_command` allows only a tuple of length 1.
    return bytes(pack_command(tuple(arguments)))  # type: ignore[arg-type]


async def _read_reply(socket: AbstractConnection) -> object:
    """Return the next reply. An error reply is returned, unless it requires a new connection."""
    try:
        return await socket.read_response()
    except ReadOnlyError:
        raise  # The primary was demoted, and only reconnecting finds the new primary.
    except ResponseError as error:
        return error


def pairs_to_dict(names_and_values: list[str]) -> dict[str, str]:
    """Convert a reply of alternating names and values."""
    return dict(zip(names_and_values[::2], names_and_values[1::2], strict=True))
