"""A job's wait reason as workers start and stop, and observers of a job that Redis has lost."""

import asyncio

import aiohttp
import pytest

from redraft import NotFound
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.waiting import (
    collect_event_types,
    wait_for_reason,
    wait_until,
)


async def test_status_reports_each_wait_reason(start_worker_process, client, model):
    job = await client.fold("a cat", ["fix"])
    assert "no worker is running" in (await wait_for_reason(job, "worker")).detail
    delayed_job = await client.fold("a cat", ["fix"], delay=600)
    assert (await wait_for_reason(delayed_job, "delay")).until == (await delayed_job.status()).at
    await client.group("g").set_cap(0)
    await wait_for_reason(await client.fold("a cat", ["fix"], group="g"), "cap")

    model.script = lambda _: build_error_response(503)
    worker = await start_worker_process(REDRAFT_CONCURRENCY=1, REDRAFT_LEASE=2)
    assert "HTTP 503" in (await wait_for_reason(job, "outage", worker=None)).detail

    model.script = lambda call: hang_forever() if call.kind == "edit" else None
    await model.wait_until(lambda: model.in_flight_count and model.calls[-1].kind == "edit")
    status = await job.status()
    assert (status.status, status.reason) == ("running", None)
    assert status.worker == (await worker.wait_for_log("worker.started"))["worker"]
    queued_job = await client.fold("a cat", ["fix"])
    await wait_for_reason(queued_job, "worker", detail="every slot of the fleet is in use")

    await worker.kill()
    assert "heartbeats" in (await wait_for_reason(job, "worker", worker=None)).detail
    assert not (await client.jobs("running")).jobs


@pytest.mark.parametrize("interface", ["result", "events", "http"])
async def test_observer_of_a_deleted_job_raises_not_found(
    client, redis, start_web_server, interface
):
    job = await client.fold("a cat", ["fix"], job_id="one")

    async def follow_over_http():
        async with aiohttp.ClientSession((await start_web_server()).url) as http:
            await (await http.get("/v1/jobs/one/events")).read()
        await job.status()

    observers = {
        "result": job.result,
        "events": lambda: collect_event_types(job),
        "http": follow_over_http,
    }
    observer_task = asyncio.create_task(observers[interface]())
    await wait_until(lambda: redis.pubsub_channels("redraft:revisions:*"))
    await redis.flushall()

    with pytest.raises(NotFound):
        await observer_task
