"""The configuration and the shared objects of one HTTP server."""

import asyncio
from collections.abc import Awaitable

from pydantic import PositiveFloat, PositiveInt
from starlette.requests import Request

from redraft.client.client import Client
from redraft.config.settings import WebSettings
from redraft.protocol.field_types import StrictModel
from redraft.web.cancellation import run_until_interrupted
from redraft.web.large_events import LargeEventCache
from redraft.web.links import LinkSigner


class WebServerConfig(StrictModel):
    """The server's limits and intervals that have no environment variable."""

    write_timeout_seconds: PositiveFloat = 30
    """The time after which a connection is closed if its peer has read nothing."""
    event_keep_alive_seconds: PositiveFloat = 15
    """The interval between keep-alive comments in an event stream."""
    large_event_cache_bytes: PositiveInt = 32_000_000
    """The maximum total size of the large events that are cached for all event streams."""


class ServerContext:
    """The objects that the routes of one server share. `get_context` returns the instance."""

    def __init__(self, client: Client, settings: WebSettings, config: WebServerConfig) -> None:
        self.client = client
        self.settings = settings
        self.config = config
        self.token = settings.token.get_secret_value() if settings.token else None
        self.link_signer = LinkSigner(self.token)
        self.large_event_cache = LargeEventCache(config.large_event_cache_bytes)
        self.max_body_bytes = 4 * settings.max_text_bytes  # JSON escapes can triple a text's size.
        self.stop_event = asyncio.Event()
        """Set when the server starts to shut down."""

    async def run_until_stopping[T](self, work: Awaitable[T], timeout_seconds: float | None) -> T:
        """Await `work`. Raises TaskInterruptedError at the timeout, or at the server's shutdown."""
        return await run_until_interrupted(work, self.stop_event.wait(), timeout_seconds)


def get_context(request: Request) -> ServerContext:
    context: ServerContext = request.app.state.context
    return context


def get_client(request: Request) -> Client:
    return get_context(request).client
