"""The uvicorn server behind `redraft serve`."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
import uvicorn

from redraft.client.client import Client
from redraft.config.settings import WebSettings
from redraft.protocol.errors import SetupError
from redraft.web.app import create_app
from redraft.web.auth import AuthMiddleware, is_loopback
from redraft.web.context import ServerContext, WebServerConfig
from redraft.web.write_timeout import WriteTimeoutProtocol

log = structlog.get_logger()

_LISTEN_BACKLOG = 4096
_MAX_KERNEL_UNSENT_BYTES = 65_536
# Portable builds of Python for Linux, such as uv's, do not define this constant.
_TCP_NOTSENT_LOWAT = getattr(socket, "TCP_NOTSENT_LOWAT", 25)


class WebServer(uvicorn.Server):
    """The HTTP server. The constructor binds the socket, so that an invalid address fails early."""

    def __init__(
        self, client: Client, settings: WebSettings, config: WebServerConfig | None = None
    ) -> None:
        self._context = context = ServerContext(client, settings, config or WebServerConfig())
        if not (context.token or is_loopback(settings.host)):
            raise SetupError(
                f"set REDRAFT_TOKEN to serve on {settings.host}, which is not a loopback address"
            )
        self._socket = _create_listening_socket(settings.host, settings.port)
        host, self.port = self._socket.getsockname()[:2]
        self.url = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        uvicorn_config = uvicorn.Config(
            AuthMiddleware(create_app(context), context.token, context.link_signer),
            log_config=None,
            access_log=False,  # A link in a URL is a secret.
            lifespan="off",
            http=WriteTimeoutProtocol.create_subclass(context.config.write_timeout_seconds),
            ws="none",
            proxy_headers=False,
            backlog=_LISTEN_BACKLOG,
            timeout_graceful_shutdown=5,
        )
        super().__init__(uvicorn_config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Disable uvicorn's signal handlers."""
        yield  # The command handles signals itself, because it may also have a worker to drain.

    async def serve_until_stopped(self) -> None:
        log.info("web.started", url=self.url, port=self.port)
        await self.serve([self._socket])

    def stop(self) -> None:
        """Start a graceful shutdown, which also ends event streams and long polls."""
        self.should_exit = True
        self._context.stop_event.set()


def _create_listening_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise SetupError(f"cannot serve on {host}:{port}: {error}") from None
    # With megabytes queued in the kernel, the write timeout would not detect a reader's progress.
    listener.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, _MAX_KERNEL_UNSENT_BYTES)
    return listener
