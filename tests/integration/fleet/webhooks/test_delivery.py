"""Signing, posting, retrying and deleting webhook messages."""

import pytest

from redraft import SetupError
from tests.support.scripted_model import hang_forever
from tests.support.stored import list_keys_containing
from tests.support.waiting import wait_until
from tests.support.webhooks import wait_for_empty_outboxes, wait_for_failing_message

STEPS = ["cat -> dog"]


async def test_done_failed_and_cancelled_jobs_each_post_a_signed_message(
    webhook_receiver, start_worker, client, enqueue_raw_job, redis
):
    await (await client.fold("a cat", STEPS, webhook="a", job_id="cancelled")).cancel()
    await enqueue_raw_job("rejected", {"text": "a cat", "webhook": "a", "metadata": {"n": 1}})
    await client.fold("a 猫 cat", pipeline="pets", job_id="done", group="g")
    await client.fold("a cat", pipeline="pets", dry_run=True)
    await start_worker()
    await webhook_receiver.wait_for_messages(3)
    await wait_for_empty_outboxes(client)

    data_by_job = {
        message["data"]["job_id"]: message["data"] for message in webhook_receiver.messages
    }
    assert {job_id: data["result"]["status"] for job_id, data in data_by_job.items()} == {
        "cancelled": "cancelled",
        "rejected": "failed",
        "done": "done",
    }
    assert (data_by_job["done"]["result"]["text"], data_by_job["done"]["group"]) == (
        "a 猫 dog",
        "g",
    )
    assert data_by_job["rejected"]["result"]["metadata"] == {"n": 1}
    assert {message["type"] for message in webhook_receiver.messages} == {"job.finished"}
    assert not await redis.keys("redraft:message*")


async def test_failing_message_is_abandoned_after_a_day(
    webhook_receiver, start_worker, client, redis
):
    webhook_receiver.responses = [500] * 100
    await start_worker()
    await client.fold("a cat", STEPS, webhook="a")
    await wait_for_failing_message(client, "a")
    (key,) = await redis.keys("redraft:message:*")
    await redis.hincrby(key, "failing_since", -86_400_000)
    await wait_for_empty_outboxes(client)

    report = (await client.status()).webhooks["a"]
    assert (report.failing, report.given_up, report.last_error) == (0, 1, "HTTP 500")
    assert not await redis.keys("redraft:message*")


async def test_slow_receiver_delays_no_job_and_no_other_webhook(
    webhook_receiver, start_worker, client
):
    webhook_receiver.responses = [hang_forever] * 16
    await start_worker(REDRAFT_CONCURRENCY=1, REDRAFT_GRACE=0)
    for _ in range(20):
        await (await client.fold("a cat", STEPS, webhook="a")).result()
    await webhook_receiver.wait_for_messages(16)
    await client.fold("a cat", STEPS, webhook="b")

    assert (await webhook_receiver.wait_for_messages(17))[16]["path"] == "/v1/b"


async def test_group_posts_to_each_registered_webhook(webhook_receiver, start_worker, client):
    for name in "ab":
        await client.group("night").notify(name)
    await client.fold("a cat", STEPS, group="night")
    await start_worker()

    assert {message["path"] for message in await webhook_receiver.wait_for_messages(2)} == {
        "/v1/a",
        "/v1/b",
    }


async def test_unreachable_receiver_is_reported_and_retried(webhook_receiver, start_worker, client):
    await webhook_receiver.stop()
    await start_worker()
    await client.fold("a cat", STEPS, webhook="a")

    assert (
        await wait_for_failing_message(client, "a")
    ).last_error == "the request failed (ClientConnectorError)"
    await webhook_receiver.start(webhook_receiver.port)
    await webhook_receiver.wait_for_messages(1)


@pytest.mark.parametrize("deletes_group", [False, True])
@pytest.mark.parametrize("has_expired", [False, True])
async def test_delete_removes_the_text_from_an_undelivered_message(
    webhook_receiver, start_worker, client, redis, deletes_group, has_expired
):
    webhook_receiver.responses = [500] * 100
    await start_worker()
    job = await client.fold(
        "a cat", STEPS, webhook="a", group="g", retention=1 if has_expired else 99
    )
    await wait_for_failing_message(client, "a")

    async def is_ready_to_delete():
        return not has_expired or not await redis.exists(f"redraft:state:{job.id}")

    await wait_until(is_ready_to_delete)
    await (client.group("g") if deletes_group else job).delete()

    assert not await list_keys_containing(redis, "a dog")
    assert not (await client.status()).webhooks


@pytest.mark.parametrize(
    ("secret", "expected_message"),
    [("", "SECRET is not set"), ("whsec_hunter222", "the secret is not base64")],
)
async def test_missing_or_malformed_secret_prevents_the_worker_from_starting(
    webhook_receiver, start_worker, secret, expected_message
):
    with pytest.raises(SetupError, match=f"webhooks.a.secret_env: {expected_message}") as raised:
        await start_worker(SECRET=secret)
    assert "hunter" not in str(raised.value)
