"""Opens a command's client: for the fleet at `REDIS_URL`, or for a private Redis and worker.

The fleet is the set of separately started workers that share a Redis. A private Redis and worker
are started by the command itself, and stop when its client is closed.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import ContextVar
from pathlib import Path

from redraft.cli.trust import check_user_code, load_client_settings, load_model_settings
from redraft.client.client import Client
from redraft.config.settings import Settings, WorkerSettings
from redraft.protocol.errors import InvalidRequest
from redraft.runtime.logs import configure_logs
from redraft.runtime.process import tune_process
lazy from redraft.fleet.local.private_worker import run_private_worker

has_private_worker = ContextVar("has_private_worker", default=False)
"""Whether the command runs its own worker, in which case a wait for a worker is not reported."""


def load_settings(use_fleet: bool) -> Settings:
    """Return the settings for `open_client`: `WorkerSettings` unless `use_fleet` is set."""
    return load_client_settings() if use_fleet else load_model_settings()


def create_client(settings: Settings | None = None, redis_url: str | None = None) -> Client:
    """Return a client for `redis_url`, which defaults to the `REDIS_URL` of `settings`."""
    settings = settings or load_client_settings()
    return Client(redis_url or settings.url, prefix=settings.prefix, ceilings=settings)


def open_client(
    settings: Settings,
    *,
    cache_directory: Path | None = None,
    session_directory: Path | None = None,
    apps: Sequence[str] = (),
    plugins: Sequence[str] = (),
) -> AbstractAsyncContextManager[Client]:
    """Return a context manager for a client: of a private worker, or of the fleet.

    A private worker is used if `settings` are `WorkerSettings`. The keyword arguments apply only to
    that worker: `cache_directory` stores model replies and `session_directory` stores a chat
    session across commands, and `apps` and `plugins` name the Python code to load.

    Raises InvalidRequest for `plugins` with the fleet, and UntrustedDirectoryError if an untrusted
    `.env` would load code.
    """
    if not isinstance(settings, WorkerSettings):
        if plugins:
            raise InvalidRequest(
                "--plugin cannot be combined with --fleet; pass --plugin to `redraft worker`"
            )
        return create_client(settings)
    check_user_code(settings, [*apps, *plugins])
    private_worker = run_private_worker(
        settings,
        cache_directory=cache_directory,
        session_directory=session_directory,
        apps=apps,
        plugins=plugins,
    )
    return _open_private_client(settings, private_worker)


@asynccontextmanager
async def _open_private_client(
    settings: WorkerSettings, private_worker: AbstractAsyncContextManager[str]
) -> AsyncIterator[Client]:
    """Enter `private_worker`, and yield a client for the worker's Redis URL.

    Also sets the log level to "error", tunes the process's file limit and GC, and sets
    `has_private_worker` for the duration of the block.
    """
    configure_logs("error")
    async with private_worker as redis_url:
        tune_process()
        with has_private_worker.set(True):
            async with create_client(settings, redis_url) as client:
                yield client
