"""The sync client, connection errors and key prefixes."""

import asyncio

import pytest

from redraft import Client, NotFound, RedisUnavailable, SyncClient
from tests.support.processes import find_free_port

REQUEST = {"text": "a cat", "steps": ["cat -> dog"]}


async def test_sync_client_submits_and_follows_a_job(worker, redis_server):
    def run_job_synchronously():
        with SyncClient(redis_server.url) as client:
            job = client.fold("a cat", ("cat -> dog",))
            event_types = [event.type for event in job.events()]
            with pytest.raises(NotFound):
                client.job("unknown").result()
            return event_types, client.job(job.id).result().text

    event_types, text = await asyncio.to_thread(run_job_synchronously)
    assert (event_types, text) == (["started", "revision", "finished"], "a dog")


async def test_connection_error_omits_the_redis_password():
    async with Client(f"redis://:hunter2@127.0.0.1:{find_free_port()}") as client:
        job = client.job("a")
        for operation in (client.submit(REQUEST), job.result(), anext(job.events())):
            with pytest.raises(RedisUnavailable, match="cannot reach Redis") as error_info:
                await operation
            assert "hunter2" not in str(error_info.value)


async def test_fleets_with_different_prefixes_are_isolated_in_one_redis(
    start_worker, redis_server, redis, client
):
    await start_worker(REDRAFT_PREFIX="blue:")
    unprefixed_job = await client.submit(REQUEST | {"job_id": "one"})
    initial_keys = set(await redis.keys())
    async with Client(redis_server.url, prefix="blue:") as prefixed_client:
        prefixed_job = await prefixed_client.submit(REQUEST | {"job_id": "one"})
        assert (await prefixed_job.result()).text == "a dog"

    assert all(key.startswith("blue:") for key in set(await redis.keys()) - initial_keys)
    assert await unprefixed_job.peek() is None
