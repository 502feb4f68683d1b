"""`redraft worker`, `serve` and `dev`, which run until SIGTERM or SIGINT."""

import fcntl
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from redraft.cli.connection import create_client
from redraft.cli.inputs.request_options import omit_none
from redraft.cli.terminal.output import print_info
from redraft.config.settings import WebSettings, WorkerSettings
from redraft.fleet.local.redis_process import run_redis_server
from redraft.protocol.errors import SetupError
from redraft.runtime.imports import import_openai_client
from redraft.runtime.logs import configure_logs
from redraft.runtime.process import add_stop_signal_handlers, tune_process
from redraft.runtime.user_code import prefers_working_directory
from redraft.store.server.redis_server import RedisServer
lazy from redraft.fleet.health import serve_health_endpoints
lazy from redraft.fleet.worker import Worker, run_worker_in_background
lazy from redraft.web.server import WebServer

_DEFAULT_REDIS_PORT = 6379


async def run_worker(apps: list[str] | None, plugins: list[str] | None) -> None:
    """Run a worker and its health endpoints. `apps` and `plugins` are MODULE:NAME values."""
    settings = _prepare_worker_process()
    worker = Worker(settings, settings.url, apps=apps or (), plugins=plugins or ())
    tune_process()
    add_stop_signal_handlers(worker.stop)
    async with serve_health_endpoints(worker):
        await worker.serve()


async def run_web_server(host: str | None, port: int | None) -> None:
    """Serve the HTTP API and the page. A `host` or `port` of None uses the configured value."""
    settings = _prepare_web_process(host, port)
    async with create_client(settings) as client:
        await client.status()  # Fails at startup if Redis is unreachable.
        server = WebServer(client, settings)
        tune_process()
        add_stop_signal_handlers(server.stop)
        await server.serve_until_stopped()


async def run_dev_stack(
    apps: list[str] | None,
    plugins: list[str] | None,
    port: int | None,
    redis_port: int | None,
    data_directory: Path,
    use_fleet: bool,
) -> None:
    """Run a worker and the web server in this process and, without `use_fleet`, a local Redis.

    With `use_fleet`, the Redis at `REDIS_URL` is used, and `redis_port` and `data_directory` are
    ignored. `port` is the web server's port.
    """
    settings, web_settings = _prepare_worker_process(), _prepare_web_process(None, port)
    async with AsyncExitStack() as stack:
        redis_url = settings.url
        if not use_fleet:
            redis_url = await stack.enter_async_context(_run_dev_redis(redis_port, data_directory))
        if settings.url and settings.url != redis_url:
            print_info(
                f"REDIS_URL ({RedisServer(settings.url).display_url}) is set, but `dev` starts a "
                "separate Redis. Pass --fleet to use REDIS_URL."
            )
        client = await stack.enter_async_context(create_client(settings, redis_url))
        server = WebServer(client, web_settings)
        worker = Worker(settings, redis_url, apps=apps or (), plugins=plugins or ())
        tune_process()
        add_stop_signal_handlers(server.stop, worker.stop)
        async with run_worker_in_background(worker):
            await server.serve_until_stopped()


def _prepare_worker_process() -> WorkerSettings:
    """Load and return the settings, and configure logging and imports for a worker."""
    settings = WorkerSettings()
    configure_logs(settings.log_level)
    import_openai_client()
    prefers_working_directory.set(True)
    return settings


def _prepare_web_process(host: str | None, port: int | None) -> WebSettings:
    """Load and return the settings, which `host` and `port` override, and configure logging."""
    settings = WebSettings(**omit_none(host=host, port=port))
    configure_logs(settings.log_level)
    return settings


@asynccontextmanager
async def _run_dev_redis(port: int | None, data_directory: Path) -> AsyncIterator[str]:
    """Run a Redis that persists every write in `data_directory`, and yield its URL.

    If `port` is None, 6379 or an ephemeral port is used. `data_directory` is created and locked.
    Raises SetupError if another process has the lock.
    """
    port = port or _choose_redis_port()
    url = f"redis://127.0.0.1:{port}"
    data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (data_directory / "lock").open("w") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(
                f"--data: {data_directory} is locked by another `redraft dev` process"
            ) from None
        async with run_redis_server(
            *("--bind", "127.0.0.1", "--port", str(port), "--dir", str(data_directory)),
            *("--appendonly", "yes", "--appendfsync", "always", "--save", ""),
        ):
            print_info(f"Redis keeps its data in {data_directory}. Reach it with REDIS_URL={url}")
            yield url


def _choose_redis_port() -> int:
    """Return Redis's default port if available, and otherwise an ephemeral port."""
    try:
        listener = socket.create_server(("127.0.0.1", _DEFAULT_REDIS_PORT))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])
