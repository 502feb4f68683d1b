"""`redraft serve` and `redraft dev` as processes: startup, shutdown, restarts and memory use."""

import asyncio

import aiohttp
import psutil

from redraft import Client
from tests.support.processes import REDRAFT_COMMAND, ServiceProcess, find_free_port, run_process
from tests.support.providers import ReplyGate
from tests.support.waiting import wait_until
from tests.support.web_server import (
    LARGE_TEXT,
    format_stream_messages,
    iter_stream_events,
    open_stalled_reader,
    read_json,
    read_text,
    run_web_server,
)

REQUEST = {"kind": "fold", "text": "a cat", "steps": ["cat -> dog", "dog -> fox"]}


async def test_event_stream_resumes_after_a_server_restart(
    start_web_server, worker, client, model, redis, redis_server
):
    model.script = reply_gate = ReplyGate(lambda call: call.instruction == "dog -> fox")
    first_server, job = await start_web_server(), await client.submit(REQUEST)
    path = f"/v1/jobs/{job.id}/events"
    async with aiohttp.ClientSession() as http:
        streams = [iter_stream_events(await http.get(first_server.url + path)) for _ in range(20)]
        for stream in streams:
            assert [(await anext(stream))["seq"] for _ in range(2)] == [1, 2]
        assert len(await redis.client_list("pubsub")) == 2, "one worker and one server"
        assert await first_server.stop() == 0
        assert [event async for event in streams[0]] == []
        reply_gate.release()

        async with run_web_server(redis_server.url) as url:
            response = await http.get(url + path, headers={"Last-Event-ID": "2"})
            assert [event["seq"] async for event in iter_stream_events(response)] == [3, 4]
            assert (await http.get(url + path, headers={"Last-Event-ID": "4"})).status == 204


async def test_stalled_event_readers_use_bounded_memory(worker, client, start_web_server):
    jobs = await client.submit_many([{"text": LARGE_TEXT, "steps": ["cat -> dog"] * 2}] * 3)
    await asyncio.gather(*(job.result() for job in jobs))
    server = await start_web_server()
    port, process = int(server.url.rpartition(":")[2]), psutil.Process(server.process.pid)
    initial_rss_bytes = process.memory_info().rss
    readers = [await open_stalled_reader(port, job.id) for job in jobs * 30]

    async with aiohttp.ClientSession(server.url) as http:
        body = await read_text(http.get(f"/v1/jobs/{jobs[0].id}/events"))
    assert process.memory_info().rss - initial_rss_bytes < 80e6
    assert body.split("\n\n")[1:-1] == await format_stream_messages(jobs[0])
    for reader in readers:
        reader.close()


async def test_non_loopback_address_requires_a_token(run_cli):
    command = await run_cli("serve", "--host", "0.0.0.0")

    assert (command.exit_code, "REDRAFT_TOKEN" in command.stderr) == (2, True)


async def test_stopping_server_responds_to_long_polls(start_web_server, client, redis):
    server, job = await start_web_server(), await client.submit(REQUEST)
    async with aiohttp.ClientSession(server.url) as http:
        long_poll = asyncio.create_task(read_json(http.get(f"/v1/jobs/{job.id}?wait=60")))
        await wait_until(redis.pubsub_channels)

        assert await server.stop() == 0
        assert (await long_poll)["status"] == "waiting"


async def test_dev_command_persists_jobs_across_runs(environment_variables, tmp_path):
    redis_port = find_free_port()
    command = (*REDRAFT_COMMAND, "dev", "--port", "0")
    options = {"cwd": tmp_path, **environment_variables}
    for is_first_run in (True, False):
        dev_process = await ServiceProcess.start(
            *command, "--redis-port", str(redis_port), ready_event="web.started", **options
        )
        try:
            async with Client(f"redis://127.0.0.1:{redis_port}") as client:
                if is_first_run:
                    await client.submit(REQUEST | {"job_id": "one"})
                assert (await client.job("one").result()).text == "a fox"
            assert "Pass --fleet" in "".join(dev_process.log_lines)
            second_command = await run_process(*command, **options)
            assert (second_command.exit_code, "another `redraft dev`" in second_command.stderr) == (
                2,
                True,
            )
        finally:
            assert await asyncio.wait_for(dev_process.stop(), 20) == 0


async def test_dev_command_can_use_the_fleets_redis(environment_variables, client, tmp_path):
    command = (*REDRAFT_COMMAND, "dev", "--port", "0", "--fleet")
    dev_process = await ServiceProcess.start(
        *command, ready_event="web.started", cwd=tmp_path, **environment_variables
    )
    try:
        assert (await (await client.submit(REQUEST)).result()).text == "a fox"
    finally:
        assert await dev_process.stop() == 0
    assert not list(tmp_path.iterdir())
