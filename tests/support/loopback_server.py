"""The base class of the mock HTTP servers."""

import asyncio
from abc import ABC, abstractmethod

from aiohttp import web


class LoopbackServer(ABC):
    """An HTTP server on 127.0.0.1, whose state a test can wait for without polling."""

    def __init__(self):
        self._state_changed = asyncio.Event()

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *_):
        await self.stop()

    async def start(self, port=0):
        """Listen on `port`, or on a free port if it is 0, and set `port` and `url`."""
        server = web.Server(self._handle_request, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=8192).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        return self

    async def stop(self):
        await self._runner.cleanup()

    async def wait_until(self, condition):
        """Return once `condition()` is true, evaluating `condition` after each state change."""
        while not condition():
            self._state_changed.clear()
            await self._state_changed.wait()

    @abstractmethod
    async def _handle_request(self, request):
        """Return the response to any request, and set `_state_changed` after each change."""
