"""Runs a private Redis and a worker in a separate thread, for both sync and async tests."""

import asyncio
import base64
import os
import queue
import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from urllib.parse import quote

import pytest
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from redraft.agent.app import App
from redraft.client.sync import SyncClient
from redraft.config.config_file import (
    DEFAULT_CONFIG_PATH,
    ConfigFile,
    ModelTable,
    Price,
    read_config_file,
)
from redraft.config.settings import WorkerSettings
from redraft.fleet.local.redis_process import run_redis_server
from redraft.fleet.worker import Worker, run_worker_in_background
from redraft.fleet.worker_config import WorkerConfig
from redraft.plugins.plugin import Plugin
from redraft.testing.calls import Call, Posted
from redraft.testing.mock_server import MockServer

_DEFAULT_PRICE = Price(input=1, output=1)
_PRESERVED_MODEL_KEYS = {"model", "fallback", "escalate", "price"}
_SOCKET_FILE_NAME = "redis.sock"


class Fleet:
    """A worker whose models are the test's functions. docs/testing.md describes its use.

    `model` returns the edited passage or, in an agent's turn, a reply text or an `Act`. `review`
    returns feedback, or None to approve. `permits` lists the permission questions to which the
    model replies true. `settings` are worker settings, in lower case and without `REDRAFT_`.
    """

    url: str
    """The URL of the fleet's Redis, once it is running."""
    client: SyncClient
    """A client that is connected to `url`."""

    def __init__(
        self,
        model: Callable[[Call], Any] = lambda call: call.passage or "OK",
        *,
        review: Callable[[Call], Any] = lambda _: None,
        permits: Collection[str] | bool = (),
        config: str | Path | None = None,
        plugins: Sequence[str | Plugin] = (),
        apps: Sequence[str | App[Any]] = (),
        **settings: Any,
    ) -> None:
        self._server = MockServer(model, review, permits)
        self.calls = self._server.calls
        """The calls that were passed to `model` and `review`."""
        self.webhooks = self._server.forwarding_urls
        """The forwarding URL of each webhook, by webhook name. A test may add entries."""
        self._config_path = Path(config or DEFAULT_CONFIG_PATH)
        has_config_file = config or self._config_path.exists()
        self._config_file = read_config_file(self._config_path) if has_config_file else ConfigFile()
        self._plugins = plugins
        self._apps = apps
        self._settings = settings

    def next_webhook(self, timeout: float = 60) -> Posted:
        """Return the next webhook message. Raise `AssertionError` after `timeout` seconds."""
        try:
            return self._server.webhook_posts.get(timeout=timeout)
        except queue.Empty:
            raise AssertionError(f"no webhook message arrived within {timeout:g} s") from None

    @contextmanager
    def run_in_thread(self, monkeypatch: pytest.MonkeyPatch) -> Iterator[Self]:
        """Run the fleet until the block exits, with `REDIS_URL` set to its URL.

        On exit, raise the first exception that `model` or `review` raised.

        `monkeypatch` also sets `REDRAFT_PREFIX`, `no_proxy` and any unset webhook secret, until the
        test ends.
        """
        started_future: Future[None] = Future()
        stop_future: Future[None] = Future()
        with TemporaryDirectory(prefix="redraft-") as directory, ThreadPoolExecutor(1) as executor:
            self.url = f"unix://{directory}/{_SOCKET_FILE_NAME}"
            for name, value in self._build_environment().items():
                monkeypatch.setenv(name, value)
            coroutine = self._run_services(directory, started_future, stop_future)
            services_future = executor.submit(asyncio.run, coroutine)
            try:
                wait([started_future, services_future], return_when=FIRST_COMPLETED)
                if not services_future.done():
                    with SyncClient(self.url, prefix="") as self.client:
                        yield self
            finally:
                stop_future.set_result(None)
                services_future.result()
        if self._server.errors:
            raise self._server.errors[0]

    def _build_environment(self) -> dict[str, str]:
        """Return the variables for clients, and a random value for each unset webhook secret."""
        random_secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        secret_names = (table.secret_env for table in self._config_file.webhooks.values())
        return {name: os.environ.get(name) or random_secret for name in secret_names} | {
            "REDIS_URL": self.url,
            "REDRAFT_PREFIX": "",
            "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}",
        }

    async def _run_services(
        self, directory: str, started_future: Future[None], stop_future: Future[None]
    ) -> None:
        """Run Redis, the mock server and the worker until `stop_future` is resolved."""
        redis_server = run_redis_server(
            *("--port", "0", "--unixsocket", f"{directory}/{_SOCKET_FILE_NAME}"),
            *("--dir", directory, "--save", ""),
            temporary_directory=directory,
        )
        async with redis_server, self._server.serve_requests() as server_url:
            settings_class = _create_isolated_settings_class(self._redirect_config(server_url))
            settings = settings_class(
                **{"grace": 0, **self._settings},
                base_url=f"{server_url}/v1",
                config=self._config_path,
            )
            worker = Worker(
                settings,
                self.url,
                apps=self._apps,
                plugins=self._plugins,
                config=WorkerConfig(pauses_on_outage=False),
            )
            async with run_worker_in_background(worker):
                await worker.started_event.wait()
                started_future.set_result(None)
                await asyncio.shield(asyncio.wrap_future(stop_future))

    def _redirect_config(self, server_url: str) -> ConfigFile:
        """Return the config file with its webhooks at `server_url`, and its models made local.

        Each model keeps only `_PRESERVED_MODEL_KEYS`, so it has no API key and uses the worker's
        base URL. A model without a price gets `_DEFAULT_PRICE`. A file without models gets one,
        "test".
        """
        models = {}
        for name, table in (self._config_file.models or {"test": ModelTable()}).items():
            preserved_values = {
                key: value for key, value in table if value and key in _PRESERVED_MODEL_KEYS
            }
            models[name] = ModelTable.model_validate({"price": _DEFAULT_PRICE} | preserved_values)
        webhooks = {
            name: table.model_copy(update={"url": f"{server_url}/webhooks?name={quote(name)}"})
            for name, table in self._config_file.webhooks.items()
        }
        return self._config_file.model_copy(update={"models": models, "webhooks": webhooks})


def _create_isolated_settings_class(config_file: ConfigFile) -> type[WorkerSettings]:
    class IsolatedSettings(WorkerSettings):
        """Uses only its arguments and `config_file`, and ignores the environment and `.env`."""

        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *_: Any, **sources: PydanticBaseSettingsSource
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return (sources["init_settings"],)

        def _load_config_file(self) -> ConfigFile:
            return config_file

    return IsolatedSettings
