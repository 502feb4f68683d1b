"""Redis connections that drop or are slow, and values that are large."""

import asyncio

import pytest
from redis.asyncio import Redis

from redraft import Client
from redraft.store.keys import Keys
from redraft.store.server.connection import Connection
from redraft.store.server.redis_server import RedisServer
from tests.support.job_queue import collect_seqs
from tests.support.processes import RedisProcess
from tests.support.redis_proxy import RedisProxy
from tests.support.scripted_model import hang_forever
from tests.support.waiting import collect_event_types, wait_for_failure

REQUEST = {"text": "a cat", "steps": ["cat -> dog"]}
STEPS = ["cat -> dog", "dog -> fox"]
MEGABYTE_TEXT = "A cat.\n\n```\n" + "code " * 200_000 + "\n```\n"


@pytest.fixture
async def proxy(redis_server):
    async with RedisProxy(redis_server.port) as running_proxy:
        yield running_proxy


def drop_replies_containing(proxy, marker, max_count):
    """Make `proxy` drop the first `max_count` replies with `marker`. Return the dropped replies."""
    dropped_replies = []

    def should_drop_reply(reply):
        should_drop = marker in reply and len(dropped_replies) < max_count
        if should_drop:
            dropped_replies.append(reply)
        return should_drop

    proxy.should_drop_reply = should_drop_reply
    return dropped_replies


@pytest.mark.parametrize("drop_count", [1, 3])
async def test_claim_with_lost_reply_is_repeated_with_same_jobs(
    start_worker, client, model, proxy, drop_count
):
    dropped_replies = drop_replies_containing(proxy, b"job-0", drop_count)
    jobs = await client.submit_many(REQUEST | {"job_id": f"job-{index}"} for index in range(5))
    await start_worker(REDIS_URL=proxy.url, REDRAFT_LEASE=600)
    await asyncio.gather(*(job.result() for job in jobs))

    assert (len(dropped_replies), len(model.calls)) == (drop_count, 5)


async def test_permit_with_lost_reply_is_reserved_once(start_worker, client, proxy):
    dropped_replies = drop_replies_containing(proxy, b"\r\ngranted\r\n", 1)
    await start_worker(REDIS_URL=proxy.url)
    result = await (await client.submit(REQUEST | {"group": "g"})).result()

    assert (len(dropped_replies), (await client.group("g").counts()).tokens) == (
        1,
        result.usage.tokens,
    )


async def test_job_completes_after_dropped_connections_and_flushed_script_cache(
    worker, client, model, redis
):
    async def flush_scripts_and_disconnect(_):
        await redis.script_flush()
        await redis.client_kill_filter(_type="normal", skipme=True)

    model.script = flush_scripts_and_disconnect
    job = await client.fold("a cat", STEPS)

    assert await collect_seqs(job) == [1, 2, 3, 4]
    assert len(model.calls) == 2


async def test_small_command_is_sent_before_large_commands_and_nothing_is_resent(
    redis_server, redis
):
    async with RedisProxy(redis_server.port, bytes_per_second=5e6) as proxy:
        connection = Connection(RedisServer(proxy.url), Keys(""), timeout_seconds=1)
        large_writes = [connection.execute("SET", index, b"x" * 2_000_000) for index in range(6)]
        await large_writes[0]
        await connection.execute("PING")
        assert not large_writes[3].done()
        await asyncio.gather(*large_writes)
        await connection.close()

    assert proxy.sent_bytes < 12_100_000


async def test_large_reply_on_slow_link_does_not_time_out(redis_server, redis):
    await redis.set("large", "x" * 2_000_000)
    async with RedisProxy(redis_server.port, bytes_per_second=1e6) as proxy:
        disconnect_reasons = []
        connection = Connection(
            RedisServer(proxy.url),
            Keys(""),
            timeout_seconds=1,
            on_disconnect=disconnect_reasons.append,
        )
        assert (len(await connection.execute("GET", "large")), disconnect_reasons) == (
            2_000_000,
            [],
        )
        await connection.close()


async def test_worker_on_slow_link_limits_bytes_claimed(start_worker, client, model, redis_server):
    model.script = hang_forever
    await client.submit_many([REQUEST | {"text": MEGABYTE_TEXT}] * 40)
    async with RedisProxy(redis_server.port, bytes_per_second=5e6) as proxy:
        # The proxy closes first, so at shutdown the worker waits for its whole grace period.
        worker = await start_worker(REDIS_URL=proxy.url, REDRAFT_RPM=10**7, REDRAFT_GRACE=1)
        await model.wait_until(lambda: model.calls)
        assert len(worker.executions) <= 10
        await client.submit(REQUEST | {"text": "urgent", "priority": "high"})
        await model.wait_until(lambda: model.calls[-1].passage == "urgent")
        assert len(model.calls) < 15


async def test_claim_byte_limit_includes_stored_replies(start_worker, client, model, redis, proxy):
    jobs = await client.submit_many([REQUEST] * 20)
    for job in jobs:
        await redis.hset(f"redraft:state:{job.id}", "stored_bytes", 2_000_000)
    job_counts_per_reply = []

    def record_job_count(reply):
        job_counts_per_reply.append(sum(job.id.encode() in reply for job in jobs))
        return False

    proxy.should_drop_reply = record_job_count
    await start_worker(REDIS_URL=proxy.url)
    await asyncio.gather(*(job.result() for job in jobs))

    assert max(job_counts_per_reply) == 2


async def test_bulk_operations_on_large_jobs_use_bounded_redis_memory(tmp_path):
    async def measure_peak_growth_bytes(operation):
        peak_bytes_before = (await admin_redis.info("memory"))["used_memory_peak"]
        await operation
        return (await admin_redis.info("memory"))["used_memory_peak"] - peak_bytes_before

    with RedisProcess(tmp_path) as server:
        async with Client(server.url) as client, Redis.from_url(server.url) as admin_redis:
            request = REQUEST | {"text": MEGABYTE_TEXT, "group": "g", "metadata": {"row": []}}
            jobs = await client.submit_many([request] * 100)

            assert await measure_peak_growth_bytes(client.group("g").cancel()) < 20e6
            assert (
                await measure_peak_growth_bytes(asyncio.gather(*(job.request() for job in jobs)))
                < 20e6
            )
            assert (await jobs[-1].peek()).metadata == {"row": []}


async def test_arq_runs_each_job_kind_with_prefixed_keys(start_worker, redis, redis_server):
    worker = await start_worker(REDRAFT_PREFIX="app:")
    async with Client(redis_server.url, prefix="app:") as client, redis.monitor() as monitor:
        job = await client.submit(REQUEST | {"job_id": "one"})
        async for command in monitor.listen():
            if command["command"] == "INCRBY app:arq:retry:one 1":
                break
        await job.result()
        await (await client.refine("a cat")).result()
        await (await client.agent("hi", state={"text": "a"})).result()
        await redis.set("app:arq:job:bad", "{")
        await redis.zadd("app:redraft:queue", {"bad": 1})

        assert (await wait_for_failure(client.job("bad"))).code == "invalid_request"
        assert await collect_event_types(client.job("bad")) == ["finished"]
    assert set(worker.job_loop.functions) == {"fold", "refine", "agent"}
    assert (worker.job_loop.jobs_complete, worker.job_loop.jobs_failed) == (3, 1)
    assert [key for key in await redis.keys() if "retry" in key or not key.startswith("app:")] == []
