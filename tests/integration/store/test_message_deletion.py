"""A delete removes undelivered webhook messages, even after their jobs have expired."""

import pytest

from tests.support.expiry import wait_until_deleted, wait_until_expired
from tests.support.stored import APPS, list_keys_containing

REQUEST = {"text": "a cat", "steps": ["cat -> dog"], "webhook": "a", "retention": 1}


@pytest.mark.parametrize("target", ["job", "group", "session"])
async def test_delete_removes_message_of_expired_turn(
    webhook_receiver, start_worker, client, redis, target
):
    webhook_receiver.responses = [500] * 100
    await start_worker(REDRAFT_APPS=APPS)
    session = client.session("chat", app="tally")
    options = {"webhook": "a", "group": "g", "retention": 1, "metadata": {"name": "Zebedee"}}
    job = await session.say("hi", **options)
    await job.result()
    await wait_until_expired(redis, job.id)
    await (await session.say("hi again")).result()
    assert await list_keys_containing(redis, "Zebedee")

    await {"job": job, "group": client.group("g"), "session": session}[target].delete()

    assert await list_keys_containing(redis, "Zebedee") == []
    assert not (await client.status()).webhooks


async def test_delete_removes_messages_of_expired_retry_chain(client, redis):
    job = await client.submit(REQUEST | {"metadata": {"name": "Zebedee"}})
    for _ in range(2):
        await job.cancel()
        job = await job.retry()
    await job.cancel()
    await wait_until_expired(redis, job.id)
    assert len(await list_keys_containing(redis, "Zebedee")) == 3

    await job.delete()

    assert await list_keys_containing(redis, "Zebedee") == []


@pytest.mark.parametrize(("deleted_group", "other_group"), [("old", "new"), ("new", "old")])
async def test_group_delete_keeps_message_of_same_id_in_another_group(
    webhook_receiver, start_worker, client, redis, deleted_group, other_group
):
    await (await client.submit(REQUEST | {"job_id": "sku", "group": "old"})).cancel()
    await wait_until_expired(redis, "sku")
    await (await client.submit(REQUEST | {"job_id": "sku", "group": "new"})).cancel()

    await client.group(deleted_group).delete()
    await start_worker()
    await wait_until_deleted(redis, "redraft:outbox:a")

    assert [message["data"]["group"] for message in webhook_receiver.messages] == [other_group]
