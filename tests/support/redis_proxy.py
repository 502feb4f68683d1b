"""A TCP proxy in front of a local Redis, which can drop data or limit the bandwidth."""

import asyncio
from contextlib import suppress


class RedisProxy:
    """Listens at `url`, and forwards each connection to `redis_port` on 127.0.0.1."""

    def __init__(self, redis_port, bytes_per_second=None):
        self.sent_bytes = 0
        """The number of bytes forwarded to Redis."""
        self.should_drop_reply = lambda _: False
        """A predicate on data from Redis. If true, the connection is closed before forwarding."""
        self._redis_port = redis_port
        self._bytes_per_second = bytes_per_second
        self._writers = set()
        self._blackholed_writers = set()
        self._pending_blackhole_count = 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._handle_connection, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    def blackhole_connections(self, future_connection_count=0):
        """Discard all data of the open connections, and of the next `future_connection_count`."""
        self._pending_blackhole_count = future_connection_count
        self._blackholed_writers |= self._writers

    async def _handle_connection(self, reader, writer):
        redis_reader, redis_writer = await asyncio.open_connection("127.0.0.1", self._redis_port)
        self._writers |= {writer, redis_writer}
        if self._pending_blackhole_count:
            self._pending_blackhole_count -= 1
            self._blackholed_writers |= {writer, redis_writer}
        await asyncio.gather(
            self._forward_data(reader, redis_writer, is_reply=False),
            self._forward_data(redis_reader, writer, is_reply=True),
        )

    async def _forward_data(self, reader, writer, is_reply):
        with suppress(OSError):
            while data := await reader.read(65_536):
                if is_reply and self.should_drop_reply(data):
                    break
                if writer not in self._blackholed_writers:
                    if not is_reply:
                        self.sent_bytes += len(data)
                    writer.write(data)
                    await writer.drain()
                if self._bytes_per_second:
                    await asyncio.sleep(len(data) / self._bytes_per_second)
        writer.close()
