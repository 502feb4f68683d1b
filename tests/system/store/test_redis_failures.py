"""Worker and server processes whose Redis restarts, stops responding or is unsupported."""

import asyncio

import pytest

from redraft import Client, RedisUnavailable
from tests.support.job_queue import collect_seqs
from tests.support.processes import RedisProcess, find_free_port
from tests.support.providers import ReplyGate
from tests.support.redis_proxy import RedisProxy

REQUEST = {"text": "a cat", "steps": ["cat -> dog"]}
STEPS = ["cat -> dog", "dog -> fox"]


async def test_reply_is_stored_after_redis_restart_longer_than_lease(
    tmp_path, start_worker_process, model
):
    with RedisProcess(
        tmp_path / "redis", "--appendonly", "yes", "--appendfsync", "always"
    ) as server:
        workers = [
            await start_worker_process(REDIS_URL=server.url, REDRAFT_LEASE=4) for _ in range(2)
        ]
        model.script = reply_gate = ReplyGate()
        async with Client(server.url) as client:
            job = await client.fold("a cat", STEPS, timeout=4)
            seqs_task = asyncio.create_task(collect_seqs(job))
            await model.wait_until(lambda: model.calls)
            server.kill()
            reply_gate.release()
            await workers[0].wait_for_log("redis.unavailable")
            with pytest.raises(RedisUnavailable):
                await client.fold("a cat", STEPS)
            await asyncio.sleep(4.2)  # The outage must last longer than the lease and the timeout.
            server.start()

            assert await seqs_task == [1, 2, 3, 4]
    assert len(model.calls) == 2


@pytest.fixture
async def proxy(redis_server):
    async with RedisProxy(redis_server.port) as running_proxy:
        yield running_proxy


@pytest.mark.parametrize("failing_reconnect_count", [0, 2])
async def test_worker_retains_its_leases_when_connections_stop_responding(
    start_worker_process, client, model, proxy, failing_reconnect_count
):
    model.script = reply_gate = ReplyGate()
    worker = await start_worker_process(REDIS_URL=proxy.url, REDRAFT_LEASE=5)
    jobs = await client.submit_many([REQUEST] * 20)
    await model.wait_until(lambda: model.in_flight_count == 20)
    second_worker = await start_worker_process(REDRAFT_LEASE=5)
    proxy.blackhole_connections(future_connection_count=failing_reconnect_count)
    reply_gate.release()
    await asyncio.gather(*(job.result() for job in jobs))

    assert len(model.calls) == 20
    assert "no response" in (await worker.wait_for_log("redis.reconnecting"))["reason"]
    assert not [line for line in second_worker.log_lines if "job.rescued" in line]


@pytest.mark.parametrize("command", ["worker", "serve"])
async def test_unsupported_server_fails_at_startup(tmp_path, run_cli, command):
    cluster_options = ("--cluster-enabled", "yes", "--cluster-port", find_free_port())
    with RedisProcess(tmp_path / "redis", *cluster_options) as server:
        command_result = await run_cli(command, REDIS_URL=server.url, PORT=0)

    assert command_result.exit_code == 2
    assert "Cluster" in command_result.stderr
