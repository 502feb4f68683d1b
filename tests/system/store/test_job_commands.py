"""Submitting, inspecting, retrying and deleting jobs and groups with the CLI and over HTTP."""

import aiohttp
import pytest

from redraft import NotFound
from tests.support.job_queue import build_requests
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.stored import list_keys_containing
from tests.support.waiting import wait_for_failure, wait_for_first_event

PRIVATE_TEXT = "a cat named Zebedee"


async def test_partly_failed_bulk_submit_prints_submitted_ids(client, run_cli):
    await client.fold("a cat", ["fix"], job_id="taken")
    request_lines = (
        '{"text": "a", "steps": ["fix"]}\n{"text": "b", "steps": ["fix"], "job_id": "taken"}'
    )
    command_result = await run_cli("submit", stdin=request_lines)

    first_id, second_id = command_result.stdout.split()
    assert (command_result.exit_code, second_id) == (2, "taken")
    assert "Already submitted" in command_result.stderr
    assert (await client.job(first_id).request())["text"] == "a"


async def test_group_is_counted_exported_and_retried_by_error_code(
    start_worker, client, enqueue_raw_job, model, run_cli
):
    await client.submit_many(build_requests(3, group="night"))
    await enqueue_raw_job("plain", {"text": "cat bad", "steps": ["fix"], "group": "night"})
    await enqueue_raw_job("invalid", {"group": "night"})
    group = client.group("night")
    assert (await group.counts()).unfinished == 5
    model.script = lambda call: build_error_response(400) if "bad" in call.passage else None
    await start_worker()

    (counts,) = (await run_cli("group", "status", "night", "--follow", "--json")).json_lines
    assert (counts["done"], counts["failed"]) == (3, 2)
    model.queue_replies()
    assert await group.retry("timeout") == 0
    retry_result = await run_cli("group", "retry", "night", "--code", "model_error")
    assert retry_result.stdout == "Retried 1 jobs.\n"
    await (await client.job("plain").retry()).result()
    rows = (await run_cli("group", "export", "night")).json_lines
    assert [row["text"] for row in rows] == ["dog 0", "dog 1", "dog 2", "cat bad", None]


async def test_status_cancel_jobs_retry_and_delete_commands(worker, run_cli, client, model):
    model.queue_replies(hang_forever)
    await wait_for_first_event(await client.fold("a cat", ["fix"], job_id="one"), "started")

    assert "of 200 slots in use" in (await run_cli("status")).stdout
    assert (await run_cli("cancel", "one")).stdout == "Cancelled one.\n"
    assert (await run_cli("jobs", "--status", "cancelled")).stdout.startswith("one  cancelled")
    successor_id = (await run_cli("retry", "one", "--timeout", "9")).stdout.strip()
    assert (await wait_for_first_event(client.job(successor_id), "started")).request["timeout"] == 9
    assert (await run_cli("delete", "one", "--json")).json_lines == [
        {"job_id": "one", "deleted": True}
    ]


@pytest.mark.parametrize("interface", ["client", "command", "http"])
async def test_group_delete_removes_jobs_in_every_state(
    start_worker, client, redis, model, enqueue_raw_job, run_cli, start_web_server, interface
):
    request = {"text": PRIVATE_TEXT, "steps": ["fix"], "group": "g"}
    await start_worker(REDRAFT_CONCURRENCY=1)
    await (other_job := await client.fold("a cat", ["fix"], group="h")).result()
    model.queue_replies(None, build_error_response(400), hang_forever)
    await (await client.submit(request | {"cache": True})).result()
    await wait_for_failure(failed_job := await client.submit(request))
    await wait_for_first_event(await failed_job.retry(), "started")
    await client.submit_many([request] * 450)
    await enqueue_raw_job("plain", request, score=4e12)
    await client.group("g").set_cap(10**6)

    if interface == "client":
        assert await client.group("g").delete() == 453
    elif interface == "command":
        assert (await run_cli("group", "delete", "g")).stdout == "Deleted 453 jobs.\n"
    else:
        async with aiohttp.ClientSession((await start_web_server()).url) as http_session:
            assert await (await http_session.delete("/v1/groups/g")).json() == {"deleted": 453}
    assert await list_keys_containing(redis, "Zebedee") == []
    assert await redis.keys("*:g") == []
    assert [job.job_id for job in (await client.jobs()).jobs] == [other_job.id]
    with pytest.raises(NotFound):
        await failed_job.status()
