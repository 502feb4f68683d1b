"""The shared fixtures. unit/conftest.py and integration/conftest.py restrict their use."""

import asyncio
import json
import signal
import time
from contextlib import AsyncExitStack

import pytest
from hypothesis import settings as hypothesis_settings
from redis.asyncio import Redis

from redraft import Client
from redraft.config.settings import WorkerSettings
from redraft.fleet.worker import Worker
from tests.support.processes import (
    FORKED_COMMAND,
    RedisProcess,
    ServiceProcess,
    build_environment,
    fork_worker,
    run_process,
)
from tests.support.receivers import WEBHOOK_SECRET, WebhookReceiver
from tests.support.scripted_model import ScriptedModel
from tests.support.toml import format_toml

JOB_KEY_PREFIXES = (
    b"arq:result:",
    b"arq:job:",
    b"arq:in-progress:",
    b"redraft:log:",
    b"redraft:state:",
)

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
# A background job ignores SIGINT and `nohup` ignores SIGHUP. Child processes must not inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisProcess(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
async def redis(redis_server):
    """A connection to an empty Redis. After the test, every finished job's keys must have a TTL."""
    async with Redis.from_url(redis_server.url, decode_responses=True) as connection:
        await connection.flushall()
        yield connection
    await assert_finished_jobs_expire(redis_server.url)


async def assert_finished_jobs_expire(redis_url):
    async with Redis.from_url(redis_url) as redis:  # Not decoded: a job id may be any bytes.
        finished_ids = {key.split(b":", 2)[2] for key in await redis.keys("arq:result:*")}
        finished_ids -= set(await redis.zrange("redraft:queue", 0, -1))
        keys = [prefix + job_id for job_id in finished_ids for prefix in JOB_KEY_PREFIXES]
        pipeline = redis.pipeline(transaction=False)
        for key in keys:
            pipeline.pttl(key)
        ttls_ms = await pipeline.execute()
    assert not [key for key, ttl_ms in zip(keys, ttls_ms, strict=True) if ttl_ms == -1]


@pytest.fixture
async def model():
    """The mock provider that workers call by default."""
    async with ScriptedModel() as server:
        yield server


@pytest.fixture
async def second_model():
    """A second mock provider, which a test can reference in its configuration."""
    async with ScriptedModel() as server:
        yield server


@pytest.fixture
def write_config_file(tmp_path):
    """Return a function that writes the redraft.toml of `start_worker` and `run_cli`.

    Each keyword argument other than `pipelines` and `webhooks` is the table of one model. The
    function returns the file's path.
    """

    def write_tables(pipelines=None, webhooks=None, **models):
        tables = {"models": models, "pipelines": pipelines or {}, "webhooks": webhooks or {}}
        path = tmp_path / "redraft.toml"
        path.write_text(format_toml(tables))
        return path

    return write_tables


@pytest.fixture
def environment_variables(redis_server, redis, model):
    """The environment of every worker, server and command in a test. Fixtures may extend it."""
    return {
        "REDIS_URL": redis_server.url,
        "OPENAI_BASE_URL": model.url,
        "REDRAFT_MODEL": "scripted",
    }


@pytest.fixture
async def webhook_receiver(write_config_file, environment_variables):
    """The receiver of the webhooks `a` and `b`. The pipeline `pets` posts to `a`."""
    async with WebhookReceiver() as server:
        webhooks = {name: {"url": f"{server.url}/{name}", "secret_env": "SECRET"} for name in "ab"}
        config_path = write_config_file(
            webhooks=webhooks, pipelines={"pets": {"steps": ["cat -> dog"], "webhook": "a"}}
        )
        environment_variables |= {"SECRET": WEBHOOK_SECRET, "REDRAFT_CONFIG": config_path}
        yield server


@pytest.fixture
async def client(redis_server, redis):
    async with Client(redis_server.url, prefix="") as connected_client:
        yield connected_client


@pytest.fixture
async def start_worker(environment_variables, monkeypatch, tmp_path):
    """Start a `Worker` in this process. Other keyword arguments are environment variables."""
    running_workers = []

    async def start_in_process(*plugins, apps=(), config=None, **extra_variables):
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path)
            patch.setattr(
                "os.environ", build_environment(**environment_variables | extra_variables)
            )
            settings = WorkerSettings()
            worker = Worker(settings, settings.url, apps=apps, plugins=plugins, config=config)
        running_workers.append((worker, asyncio.create_task(worker.serve())))
        return worker

    yield start_in_process
    for worker, serve_task in running_workers:
        worker.stop()
        worker.stop()  # The second call abandons the model calls in flight.
        await serve_task


@pytest.fixture
async def worker(start_worker):
    """One in-process worker with the default settings."""
    return await start_worker()


@pytest.fixture
async def start_worker_process(environment_variables):
    """Start `redraft worker` as a `ServiceProcess`. Keyword arguments are environment variables."""
    async with AsyncExitStack() as stack:

        async def start_process(*arguments, **extra_variables):
            process = await fork_worker(*arguments, **environment_variables | extra_variables)
            stack.push_async_callback(process.kill)
            return process

        yield start_process


@pytest.fixture
async def start_web_server(environment_variables):
    """Start `redraft serve` on a free port, as a `ServiceProcess` with a `url` attribute."""
    async with AsyncExitStack() as stack:

        async def start_process(**extra_variables):
            variables = environment_variables | extra_variables
            server = await ServiceProcess.start(
                *FORKED_COMMAND, "serve", ready_event="web.started", PORT=0, **variables
            )
            stack.push_async_callback(server.kill)
            server.url = (await server.wait_for_log("web.started"))["url"]
            return server

        yield start_process


@pytest.fixture
def run_cli(environment_variables, tmp_path):
    """Run a `redraft` command in `tmp_path`. Keyword arguments are `stdin` and variables."""

    async def run_command(*arguments, **options):
        options = environment_variables | options
        return await run_process(*FORKED_COMMAND, *arguments, cwd=tmp_path, **options)

    return run_command


@pytest.fixture
def enqueue_raw_job(redis):
    """Enqueue a job with the plain Redis commands of docs/protocol.md.

    `envelope` is stored unchanged, instead of the JSON that is built from `kind` and `request`.
    `score` is the job's score in `queue`: its due time in Unix milliseconds, which defaults to now.
    """

    async def enqueue_job(
        job_id, request=None, *, kind="fold", envelope=None, queue="redraft:queue", score=None
    ):
        now_ms = int(time.time() * 1000)
        if envelope is None:
            envelope = json.dumps({"f": kind, "a": [], "k": request, "t": None, "et": now_ms})
        async with redis.pipeline() as pipeline:
            pipeline.set(f"arq:job:{job_id}", envelope, nx=True)
            pipeline.zadd(queue, {job_id: score or now_ms}, nx=True)
            await pipeline.execute()

    return enqueue_job
