"""Keys expire as documented, and jobs tolerate the eviction of any key that has a TTL."""

import itertools

import pytest

from tests.support.expiry import advance_expiries, get_days_until_expiry, list_unexpected_ttl_keys
from tests.support.stored import APPS
from tests.support.waiting import wait_until

STEPS = ["cat -> dog"]
FINISHED_JOB_PREFIXES = ("arq:result:", "redraft:log:", "redraft:state:")


async def test_every_key_of_a_job_expires_with_its_retention(worker, client, redis):
    await (await client.fold("a cat", ["fix"], job_id="brief", retention=1, group="g")).result()

    async def are_keys_deleted():
        return not await redis.keys("*brief*") and not await redis.exists("redraft:index:done")

    await wait_until(are_keys_deleted)
    counts = await client.group("g").counts()
    assert (counts.done, counts.expired) == (1, 1)


async def test_running_worker_sets_no_unexpected_ttl(worker, client, redis):
    await (await client.fold("a cat", STEPS, group="g", cache=True)).result()

    assert await redis.keys("redraft:worker:*") and await redis.keys("redraft:receipt:*")
    assert await list_unexpected_ttl_keys(redis) == []


async def test_group_expires_30_days_after_its_cap_is_removed(client, redis):
    await client.group("g").set_cap(5)
    await advance_expiries(redis, days=400)
    assert (await client.group("g").counts()).token_cap == 5

    await client.group("g").set_cap(None)

    assert await get_days_until_expiry(redis, "redraft:group:g") == pytest.approx(30, abs=0.01)


@pytest.mark.parametrize("target", ["job", "group", "session"])
async def test_delete_removes_text_whichever_keys_were_evicted(start_worker, client, redis, target):
    await start_worker(REDRAFT_APPS=APPS)
    for evicted_prefixes in (
        prefixes
        for prefix_count in (1, 2)
        for prefixes in itertools.combinations(FINISHED_JOB_PREFIXES, prefix_count)
    ):
        session = client.session("chat", app="tally")
        job = await session.say("hi", group="g", metadata={"name": "Zebedee"})
        await job.result()
        await redis.delete(*(prefix + job.id for prefix in evicted_prefixes))

        await {"job": job, "group": client.group("g"), "session": session}[target].delete()

        assert await redis.keys(f"*:{job.id}") == [], evicted_prefixes


@pytest.mark.parametrize("is_external_job", [False, True])
@pytest.mark.parametrize("other_evicted_keys", [[], ["redraft:log:a"], ["redraft:state:a"]])
async def test_job_with_evicted_result_runs_when_resubmitted(
    worker, client, redis, enqueue_raw_job, is_external_job, other_evicted_keys
):
    request = {"text": "a cat", "steps": STEPS, "group": "g"}
    await (await client.submit(request | {"job_id": "a"})).result()
    await redis.delete("arq:result:a", *other_evicted_keys)

    if is_external_job:
        await enqueue_raw_job("a", request)
    else:
        await client.submit(request | {"job_id": "a"})
    await wait_until(lambda: redis.exists("arq:result:a"))

    assert (await client.job("a").result()).text == "a dog"
    assert [event.seq for event in await client.job("a").log()] == [1, 2, 3]
    assert (await client.group("g").counts()).total == 1
