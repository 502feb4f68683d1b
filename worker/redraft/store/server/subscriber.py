"""One pub/sub connection that all the listeners of a client or a worker share."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redis.asyncio.connection import AbstractConnection

from redraft.protocol.errors import SetupError
from redraft.store.server.connection import RECONNECT_DELAY_SECONDS
from redraft.store.server.redis_server import REDIS_ERRORS, RedisServer

Listener = Callable[[str | SetupError | None], None]
"""Called with each message. None means that the subscription has just started or resumed, so
messages may have been missed. An error means that the subscription has ended."""

_PING_INTERVAL_SECONDS = 5


class Subscriber:
    """Connects at the first subscription, and then reconnects and resubscribes as needed."""

    def __init__(self, server: RedisServer) -> None:
        self._server = server
        self._listeners_by_channel: dict[str, set[Listener]] = {}
        self._changed_channels: set[str] = set()
        self._channels_changed = asyncio.Event()
        self._connection_task: asyncio.Task[None] | None = None

    @contextmanager
    def subscribe(self, channel: str, listener: Listener) -> Iterator[None]:
        """Pass the messages of `channel` to `listener` for the duration of the block."""
        if channel in self._listeners_by_channel:
            listener(None)
        else:
            self._mark_channel_changed(channel)
        self._listeners_by_channel.setdefault(channel, set()).add(listener)
        if self._connection_task is None or self._connection_task.done():
            self._connection_task = asyncio.create_task(self._maintain_connection())
        try:
            yield
        finally:
            self._listeners_by_channel[channel].discard(listener)
            if not self._listeners_by_channel[channel]:
                del self._listeners_by_channel[channel]
                self._mark_channel_changed(channel)

    def _mark_channel_changed(self, channel: str) -> None:
        """Schedule a SUBSCRIBE for `channel`, or an UNSUBSCRIBE if it then has no listeners."""
        self._changed_channels.add(channel)
        self._channels_changed.set()

    async def _maintain_connection(self) -> None:
        """Connect and dispatch messages, and reconnect after each transient failure.

        A SetupError is passed to every listener, and ends the task.
        """
        while True:
            try:
                await self._dispatch_messages(await self._server.connect())
            except REDIS_ERRORS as redis_error:
                error = self._server.translate_error(redis_error)
                if isinstance(error, SetupError):
                    self._fail_listeners(error)
                    return
            await asyncio.sleep(RECONNECT_DELAY_SECONDS)

    async def _dispatch_messages(self, connection: AbstractConnection) -> None:
        """Subscribe to every channel, and call listeners until `connection` must be replaced."""
        self._changed_channels = set(self._listeners_by_channel)
        self._channels_changed.set()
        send_task = asyncio.create_task(self._send_subscription_changes(connection))
        try:
            is_ping_pending = False
            while not send_task.done():
                reply = await connection.read_response(timeout=_PING_INTERVAL_SECONDS)
                if reply is None:
                    if is_ping_pending or await self._server.has_primary_changed(connection):
                        return
                    await connection.send_command("PING")
                elif reply[0] in ("message", "subscribe"):
                    reply_type, channel, payload = reply
                    for listener in self._listeners_by_channel.get(channel, ()):
                        listener(payload if reply_type == "message" else None)
                is_ping_pending = reply is None
        finally:
            send_task.cancel()
            await connection.disconnect(nowait=True)

    async def _send_subscription_changes(self, connection: AbstractConnection) -> None:
        """Send a SUBSCRIBE or UNSUBSCRIBE for each changed channel, until `connection` fails."""
        with suppress(*REDIS_ERRORS):  # `_dispatch_messages` handles the same error.
            while await self._channels_changed.wait() and connection.is_connected:
                self._channels_changed.clear()
                channels, self._changed_channels = self._changed_channels, set()
                commands = []
                for channel in channels:
                    has_listeners = channel in self._listeners_by_channel
                    commands.append((b"SUBSCRIBE" if has_listeners else b"UNSUBSCRIBE", channel))
                if commands:
                    await connection.send_packed_command(connection.pack_commands(commands))

    def _fail_listeners(self, error: SetupError) -> None:
        for listeners in self._listeners_by_channel.values():
            for listener in listeners:
                listener(error)

    async def close(self) -> None:
        """Pass a SetupError to every listener, and disconnect."""
        self._fail_listeners(SetupError("the client was closed while a job was being followed"))
        if self._connection_task:
            self._connection_task.cancel()
            await asyncio.wait([self._connection_task])
