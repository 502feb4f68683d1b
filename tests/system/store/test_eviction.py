"""Caps, sessions and webhook messages are never evicted, and expire only as documented."""

import itertools

import pytest

from redraft import NotFound
from tests.support.expiry import advance_expiries, list_unexpected_ttl_keys, wait_until_deleted
from tests.support.processes import REPOSITORY_ROOT, RedisProcess
from tests.support.stored import APPS, list_keys_containing
from tests.support.waiting import wait_until

STEPS = ["cat -> dog"]


@pytest.fixture(scope="module")
def redis_server(tmp_path_factory):
    options = ("--maxmemory", "8mb", "--maxmemory-policy", "volatile-lru")
    with RedisProcess(tmp_path_factory.mktemp("redis"), *options) as server:
        yield server


async def evict_volatile_keys(redis):
    """Write other keys with a TTL until Redis has evicted every redraft key with a TTL."""
    volatile_keys = [key for key in await redis.keys() if await redis.pttl(key) > 0]
    assert volatile_keys
    for index in itertools.count():
        await redis.set(f"filler:{index}", "x" * 100_000, ex=3600)
        if set(volatile_keys).isdisjoint(await redis.keys()):
            break
    await redis.delete(*await redis.keys("filler:*"))


@pytest.fixture
async def idle_fleet(webhook_receiver, start_worker_process, client):
    """Store a capped group, a session and two undelivered messages, with no worker running."""
    webhook_receiver.responses = [500] * 100
    worker = await start_worker_process(REDRAFT_APPS=APPS, PYTHONPATH=REPOSITORY_ROOT)
    await client.group("capped").set_cap(100_000)
    job = await client.fold("Zebedee's cat", STEPS, group="capped", webhook="a", cache=True)
    await job.result()
    await (await client.fold("a cat", STEPS, group="uncapped")).result()
    session = client.session("chat", app="tally", state={"seen": [7]})
    await (await session.say("I am Ermintrude", webhook="a")).result()
    await webhook_receiver.wait_until(
        lambda: len({message["id"] for message in webhook_receiver.messages}) == 2
    )
    assert await worker.stop() == 0
    webhook_receiver.responses.clear()
    webhook_receiver.messages.clear()


async def test_memory_pressure_evicts_no_cap_session_or_message(
    idle_fleet, webhook_receiver, client, redis, start_worker
):
    counts = await client.group("capped").counts()
    assert await list_unexpected_ttl_keys(redis) == []

    await evict_volatile_keys(redis)

    assert await client.group("capped").counts() == counts
    assert (counts.token_cap, counts.done) == (100_000, 1) and counts.tokens > 0
    assert await client.session("chat").state() == {"seen": [7]}
    assert len(await client.session("chat").history()) == 2
    assert (await client.status()).webhooks["a"].last_error == "HTTP 500"
    await start_worker()
    texts = {
        message["data"]["result"]["text"] for message in await webhook_receiver.wait_for_messages(2)
    }
    assert texts == {"Zebedee's dog", "Hello."}


async def test_deletes_find_all_text_after_eviction(idle_fleet, client, redis):
    await evict_volatile_keys(redis)
    assert await list_keys_containing(redis, "Zebedee") and await list_keys_containing(
        redis, "Hello."
    )

    await client.group("capped").delete()
    await client.session("chat").delete()

    assert (
        await list_keys_containing(redis, "Zebedee")
        == await list_keys_containing(redis, "Hello.")
        == []
    )
    assert (await client.group("capped").counts()).total == 0
    assert await redis.zcard("redraft:member-expiries") == 1


@pytest.mark.parametrize("has_worker", [False, True])
async def test_idle_group_and_session_expire_but_cap_does_not(
    idle_fleet, client, redis, start_worker, has_worker
):
    counts = await client.group("capped").counts()
    await advance_expiries(redis, days=29)
    assert (await client.group("uncapped").counts()).tokens > 0
    assert len(await client.session("chat").history()) == 2

    await advance_expiries(redis, days=2)
    if has_worker:
        await start_worker()
        expired_keys = ("group:uncapped", "session:chat", "history:chat", "remains:capped")
        await wait_until_deleted(redis, *(f"redraft:{key}" for key in expired_keys))

    assert await client.group("capped").counts() == counts
    assert (await client.group("uncapped").counts()).tokens == 0
    assert await client.session("chat").history() == []
    with pytest.raises(NotFound):
        await client.session("chat").state()


async def test_new_job_does_not_restore_expired_group_or_session(idle_fleet, client, redis):
    await advance_expiries(redis, days=31)

    await client.session("chat", app="tally").say("hi", group="uncapped")

    assert await client.session("chat").history() == []
    assert (await client.group("uncapped").counts()).tokens == 0


async def test_group_and_session_with_unfinished_job_do_not_expire(idle_fleet, client, redis):
    await client.session("chat").say("hi", group="uncapped")

    await advance_expiries(redis, days=31)

    assert len(await client.session("chat").history()) == 2
    assert (await client.group("uncapped").counts()).tokens > 0


async def test_only_fleet_keys_remain_after_expiry(
    idle_fleet, webhook_receiver, client, redis, start_worker
):
    await client.group("capped").set_cap(None)
    await start_worker()
    await webhook_receiver.wait_for_messages(2)
    await wait_until_deleted(redis, "redraft:outbox:a")
    await evict_volatile_keys(redis)
    for key in ("redraft:expiries", "redraft:member-expiries"):
        await redis.zunionstore(key, {key: 0.5})
    await advance_expiries(redis, days=40)

    async def has_only_fleet_keys():
        names = {key.split(":")[1] for key in await redis.keys()}
        definition_names = {"pipelines", "pipeline-versions", "outlines", "model-targets"}
        worker_names = {"fleet", "workers", "worker", "receipt", "webhooks"}
        return names <= {"finished", "key-expiries", *definition_names, *worker_names}

    await wait_until(has_only_fleet_keys)


async def test_message_older_than_30_days_is_dropped(
    idle_fleet, webhook_receiver, client, redis, start_worker
):
    await advance_expiries(redis, days=31)

    await start_worker()
    await wait_until_deleted(redis, "redraft:outbox:a")

    assert webhook_receiver.messages == []
    assert (await client.status()).webhooks["a"].given_up == 2
