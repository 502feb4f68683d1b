"""One group's slow or queued messages delay no other group, and priority determines the order."""

from collections import Counter

import pytest

from tests.support.expiry import wait_until_deleted
from tests.support.receivers import ResponseGate
from tests.support.scripted_model import hang_forever

REQUEST = {"text": "a cat", "steps": ["cat -> dog"], "webhook": "a"}


async def enqueue_messages(client, requests):
    """Cancel delayed jobs, so that their messages are due together and need no worker."""
    jobs = await client.submit_many(REQUEST | {"delay": 600} | request for request in requests)
    assert await client.cancel_many([job.id for job in jobs]) == len(jobs)


def list_groups(receiver):
    return [message["data"]["group"] for message in receiver.messages]


@pytest.mark.parametrize(
    ("hanging_requests", "priority", "max_hanging_count"),
    [
        pytest.param([{"group": "slow"}] * 64, "normal", 16, id="one group"),
        pytest.param([{}] * 64, "normal", 16, id="no group"),
        pytest.param([{"group": "slow", "priority": "high"}] * 64, "low", 16, id="higher priority"),
        pytest.param([{"group": "quick"}] * 64, "high", 16, id="same group"),
        pytest.param(
            [{"group": f"slow {index % 40}"} for index in range(200)], "normal", 40, id="40 groups"
        ),
        pytest.param(
            [{"group": f"slow {index}"} for index in range(300)], "high", 256, id="300 groups"
        ),
    ],
)
async def test_hanging_messages_do_not_block_another_group_or_priority(
    webhook_receiver, start_worker, client, hanging_requests, priority, max_hanging_count
):
    webhook_receiver.responses = [hang_forever] * max_hanging_count
    await enqueue_messages(client, hanging_requests)
    await start_worker(REDRAFT_GRACE=0)
    await webhook_receiver.wait_for_messages(max_hanging_count)

    await enqueue_messages(client, [{"group": "quick", "priority": priority}] * 20)
    await webhook_receiver.wait_for_messages(max_hanging_count + 20)

    assert list_groups(webhook_receiver)[max_hanging_count:] == ["quick"] * 20
    assert (await client.status()).webhooks["a"].failing == 0  # No attempt has timed out yet.


async def test_backlog_is_delivered_by_priority_and_round_robin(
    webhook_receiver, start_worker, client, redis
):
    await enqueue_messages(client, [{"group": "low", "priority": "low"}] * 40)
    await enqueue_messages(client, [{"group": "large"}] * 200)
    await enqueue_messages(client, [{"group": "small"}] * 8)
    await enqueue_messages(client, [{"group": "high", "priority": "high"}] * 16)
    gate = ResponseGate()
    webhook_receiver.responses = [gate] * 16
    await start_worker()
    await webhook_receiver.wait_for_messages(16)
    gate.release()
    await wait_until_deleted(redis, "redraft:outbox:a")

    groups = list_groups(webhook_receiver)
    assert groups[:16] == ["high"] * 16
    assert groups[:100].count("small") == 8
    assert Counter(groups) == {"low": 40, "large": 200, "small": 8, "high": 16}
    assert await redis.keys("redraft:message*") == []


async def test_deleted_messages_are_not_delivered_from_a_queue(
    webhook_receiver, start_worker, client, redis
):
    gate = ResponseGate()
    webhook_receiver.responses = [gate] * 16
    await enqueue_messages(client, [{"group": "g"}] * 40)
    await start_worker()
    await webhook_receiver.wait_for_messages(16)

    await client.group("g").delete()
    gate.release()
    await wait_until_deleted(redis, "redraft:message-queues:2:a")

    assert len(webhook_receiver.messages) == 16
    assert await redis.keys("redraft:message*") == []
