"""Redis servers that are full, fail over, require credentials or are unsupported."""

import asyncio
from contextlib import ExitStack

import pytest
from redis.asyncio import Redis

from redraft import (
    Client,
    RedisFull,
    SetupError,
    SyncClient,
)
from tests.support.job_queue import collect_seqs
from tests.support.processes import RedisProcess, find_free_port
from tests.support.providers import ReplyGate
from tests.support.waiting import (
    wait_until,
)

STEPS = ["cat -> dog", "dog -> fox"]
CLUSTER_OPTIONS = "--cluster-enabled yes --cluster-port {cluster_port}"
DEFAULT_USER_OPTIONS = "--user default on nopass ~* &* +@all"


@pytest.fixture
def start_redis(tmp_path):
    """Start a Redis server with its own directory `name`, and stop it after the test."""
    with ExitStack() as stack:

        def start_server(name, *options, **keyword_options):
            return stack.enter_context(RedisProcess(tmp_path / name, *options, **keyword_options))

        yield start_server


async def test_full_redis_rejects_submissions_and_loses_no_reply(start_redis, start_worker, model):
    server = start_redis("one")
    await start_worker(REDIS_URL=server.url)
    model.script = reply_gate = ReplyGate()
    async with Client(server.url) as client, Redis.from_url(server.url) as admin_redis:
        job = await client.fold("a cat", STEPS)
        deferred_job = await client.fold("a cat", STEPS, delay=600)
        await model.wait_until(lambda: model.calls)
        await admin_redis.config_set("maxmemory", 1)
        with pytest.raises(RedisFull, match="maxmemory"):
            await client.fold("a cat", STEPS)
        await deferred_job.delete()
        reply_gate.release()

        async def is_full_redis_reported():
            return any(
                "full" in (worker.waiting or "") for worker in (await client.status()).workers
            )

        await wait_until(is_full_redis_reported)
        await admin_redis.config_set("maxmemory", 0)
        assert (await job.result()).text == "a fox"
    assert len(model.calls) == 2


async def test_job_completes_after_sentinel_failover(start_redis, start_worker, model, tmp_path):
    primary = start_redis("primary", "--repl-diskless-sync-delay", 0)
    start_redis(
        "replica", "--replicaof", "127.0.0.1", primary.port, ready_message="Finished with success"
    )
    config_path = tmp_path / "sentinel.conf"
    config_path.write_text(
        f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
        "sentinel down-after-milliseconds main 500\nsentinel failover-timeout main 2000\n"
    )
    sentinel = start_redis(
        "sentinel", leading_arguments=(config_path, "--sentinel"), ready_message="+slave"
    )
    url = f"redis+sentinel://127.0.0.1:1,127.0.0.1:{sentinel.port}/main"
    await start_worker(REDIS_URL=url)
    model.script = reply_gate = ReplyGate()
    async with Client(url) as client, Redis.from_url(primary.url) as admin_redis:
        job = await client.fold("a cat", STEPS)
        seqs_task = asyncio.create_task(collect_seqs(job))
        await model.wait_until(lambda: model.calls)
        await admin_redis.set("replicated", 1)
        assert await admin_redis.wait(1, 10_000) == 1
        primary.kill()
        reply_gate.release()

        assert await seqs_task == [1, 2, 3, 4]
    assert len(model.calls) == 2


async def test_documented_acl_suffices_and_worker_uses_three_connections(start_redis, start_worker):
    acl_rules = "on >p@ss ~arq:* ~redraft:* &redraft:* +@all -@dangerous +info"
    server = start_redis("one", "--requirepass", "root", "--user", "fleet", *acl_rules.split())
    url = f"redis://fleet:p%40ss@127.0.0.1:{server.port}/3"
    await start_worker(REDIS_URL=url)
    async with Client(url) as client:
        assert (await (await client.fold("a cat", STEPS)).result()).text == "a fox"

    async with Redis(port=server.port, password="root") as admin_redis:

        async def has_only_worker_connections():
            return (
                sum(connection["user"] == "fleet" for connection in await admin_redis.client_list())
                == 3
            )

        await wait_until(has_only_worker_connections)
    async with Client(f"redis://fleet:wrong@127.0.0.1:{server.port}") as client:
        with pytest.raises(SetupError, match="rejected the credentials"):
            await client.status()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (CLUSTER_OPTIONS, "is a Redis Cluster"),
        # Like a cluster behind a proxy that hides it: only the probe script detects it.
        (f"{CLUSTER_OPTIONS} {DEFAULT_USER_OPTIONS} -info", "rejected a Lua script"),
        (f"{DEFAULT_USER_OPTIONS} -@scripting", "rejected a Lua script"),
        ("--rename-command XADD hidden", r"is missing required commands \(XADD\)"),
        ("--maxmemory-policy allkeys-lru", "allkeys-lru"),
    ],
)
async def test_client_stores_nothing_in_unsupported_server(start_redis, options, reason):
    server = start_redis("one", *options.format(cluster_port=find_free_port()).split())
    async with Client(server.url) as client, Redis.from_url(server.url) as admin_redis:
        for _ in range(2):
            with pytest.raises(SetupError, match=reason):
                await client.fold("a cat", STEPS)
        with SyncClient(server.url) as sync_client, pytest.raises(SetupError, match=reason):
            sync_client.fold("a cat", STEPS)

        assert await admin_redis.dbsize() == 0


async def test_server_check_passes_without_info_command_or_free_memory(start_redis):
    server = start_redis("one", *f"{DEFAULT_USER_OPTIONS} -info -command".split())
    async with Client(server.url) as client, Redis.from_url(server.url) as admin_redis:
        job = await client.fold("a cat", STEPS)
        await admin_redis.config_set("maxmemory", 1)
        async with Client(server.url) as new_client:
            await new_client.job(job.id).delete()

        assert not await admin_redis.exists(f"arq:job:{job.id}")
