"""Webhook delivery across worker processes, and as the CLI and the HTTP server show it."""

import aiohttp
import pytest

from redraft import InvalidRequest
from tests.support.receivers import ResponseGate
from tests.support.scripted_model import hang_forever
from tests.support.waiting import wait_for_failure
from tests.support.webhooks import wait_for_empty_outboxes

STEPS = ["cat -> dog"]


async def test_redirect_is_retried_and_shown_as_a_failure(
    webhook_receiver, start_worker, client, run_cli
):
    gate = ResponseGate()
    webhook_receiver.responses = [307, gate]
    await start_worker()
    await client.fold("a cat", STEPS, webhook="a", retention=1)
    first_message, second_message = await webhook_receiver.wait_for_messages(2)
    status_output = (await run_cli("status")).stdout
    gate.release()
    await wait_for_empty_outboxes(client)

    assert first_message == second_message and first_message["path"] == "/v1/a"
    assert "webhook   a: 1 to deliver, 1 failing, 0 given up; HTTP 307, a redirect" in status_output
    assert not (await client.status()).webhooks


async def test_message_of_a_killed_worker_is_delivered_by_another(
    webhook_receiver, start_worker_process, client
):
    webhook_receiver.responses = [hang_forever]
    worker = await start_worker_process(REDRAFT_LEASE=1)
    await client.fold("a cat", STEPS, webhook="a")
    await webhook_receiver.wait_for_messages(1)
    await worker.kill()
    await start_worker_process(REDRAFT_LEASE=1)

    first_message, second_message = await webhook_receiver.wait_for_messages(2)
    assert first_message == second_message


async def test_group_message_is_posted_once_when_the_last_job_finishes(
    webhook_receiver, start_worker, client, start_web_server, run_cli
):
    group = client.group("night")
    jobs = [await client.fold("a cat", STEPS, group="night") for _ in range(3)]
    for _ in range(2):
        await group.notify("a")
    await jobs[0].cancel()
    assert not (await client.status()).webhooks
    await start_worker()
    (message,) = await webhook_receiver.wait_for_messages(1)
    await (await client.fold("a cat", STEPS, group="night")).result()
    await wait_for_empty_outboxes(client)

    assert (message["type"], message["data"]["group"]) == ("group.finished", "night")
    counts = message["data"]["counts"]
    assert (counts["done"], counts["cancelled"], counts["unfinished"]) == (2, 1, 0)
    assert len(webhook_receiver.messages) == 1

    await run_cli("group", "notify", "night", "b")
    async with aiohttp.ClientSession((await start_web_server()).url, raise_for_status=True) as http:
        await http.post("/v1/groups/night/notify", json={"webhook": "b"})
    assert [
        later_message["data"]["counts"]["done"]
        for later_message in (await webhook_receiver.wait_for_messages(3))[1:]
    ] == [3, 3]


async def test_unknown_webhook_is_rejected_and_its_messages_are_dropped(
    webhook_receiver, start_worker, client, redis, run_cli
):
    early_job = await client.fold("a cat", STEPS, webhook="c")
    await (await client.fold("a cat", STEPS, webhook="d")).cancel()
    worker = await start_worker()
    assert (
        "webhook: 'c' is not defined (available: a, b)"
        in (await wait_for_failure(early_job)).message
    )
    for submission in (client.fold("a cat", STEPS, webhook="c"), client.group("g").notify("c")):
        with pytest.raises(InvalidRequest, match=r"\(available: a, b\)"):
            await submission
    assert "no worker has this webhook" in (await run_cli("status")).stdout

    (message_id,) = await redis.zrange("redraft:outbox:d", 0, -1)
    await redis.zincrby("redraft:outbox:d", -86_400_000, message_id)
    worker.stop()
    await start_worker()
    await wait_for_empty_outboxes(client)
    assert {name: report.given_up for name, report in (await client.status()).webhooks.items()} == {
        "d": 1
    }
