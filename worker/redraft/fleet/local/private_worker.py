"""A private run: the production `Worker` in the command's own process, with a dedicated Redis."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from redraft.config.settings import WorkerSettings
from redraft.fleet.local.disk_cache import DiskCache
from redraft.fleet.local.disk_storage import DiskReplyStorage
from redraft.fleet.local.private_redis import run_private_redis
from redraft.fleet.worker import Worker, run_worker_in_background
from redraft.fleet.worker_config import WorkerConfig
from redraft.store.keys import Keys


@asynccontextmanager
async def run_private_worker(
    settings: WorkerSettings,
    *,
    cache_directory: Path | None = None,
    session_directory: Path | None = None,
    apps: Sequence[str] = (),
    plugins: Sequence[str] = (),
) -> AsyncIterator[str]:
    """Run a Redis and one worker until the block exits, and yield the URL of that Redis.

    Replies are persisted in `cache_directory`, and chat sessions in `session_directory`.
    """
    # On exit, the command does not wait for the model calls in flight.
    settings = settings.model_copy(update={"grace": 0})
    async with AsyncExitStack() as stack:
        reply_storage = None
        if cache_directory:
            disk_cache = DiskCache(cache_directory)
            await stack.enter_async_context(disk_cache.open())
            reply_storage = DiskReplyStorage(disk_cache)
        private_redis = run_private_redis(Keys(settings.prefix), session_directory)
        redis_url = await stack.enter_async_context(private_redis)
        # An interactive command fails on an outage, and starts even if a pipeline is invalid.
        config = WorkerConfig(
            pauses_on_outage=False, posts_webhooks=False, checks_pipelines=False, has_peers=False
        )
        worker = Worker(
            settings,
            redis_url,
            apps=apps,
            plugins=plugins,
            config=config,
            reply_storage=reply_storage,
        )
        await stack.enter_async_context(run_worker_in_background(worker))
        yield redis_url
