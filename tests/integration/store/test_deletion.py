"""A delete removes all of its target's text from Redis, and no other job's."""

import pytest

from redraft import NotFound
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.stored import list_keys_containing
from tests.support.waiting import wait_for_failure, wait_for_first_event, wait_until

PRIVATE_TEXT = "a cat named Zebedee"


async def test_done_job_stores_no_reply_and_deleted_job_has_no_keys(worker, client, redis, model):
    job = await client.fold("a cat", ["fix"], job_id="secret", group="g")
    await job.result()
    assert not [field for field in await redis.hkeys("redraft:state:secret") if ":" in field]
    assert not await redis.exists("arq:job:secret")

    await job.delete()
    assert not await redis.keys("*secret*")
    assert not await redis.exists("redraft:index:done", "redraft:expiries")
    with pytest.raises(NotFound):
        await job.delete()


async def test_session_delete_removes_turns_in_every_state(
    worker, client, redis, model, enqueue_raw_job
):
    session = client.session("s", app="document", state={"text": PRIVATE_TEXT})
    await (await session.say(PRIVATE_TEXT)).result()
    other_turn = await client.session("other", app="document", state={"text": "b"}).say("hi")
    await other_turn.result()
    model.queue_replies(build_error_response(400), hang_forever)
    await wait_for_failure(await session.say(PRIVATE_TEXT))
    await wait_for_first_event(await session.say(PRIVATE_TEXT), "started")
    await session.say(PRIVATE_TEXT)
    await enqueue_raw_job(
        "plain", {"session": "s", "message": PRIVATE_TEXT}, kind="agent", score=4e12
    )
    await session.delete()

    assert await list_keys_containing(redis, "Zebedee") == []
    assert [job.job_id for job in (await client.jobs()).jobs] == [other_turn.id]


async def test_deleting_retry_deletes_its_predecessors(worker, client, redis, model):
    model.queue_replies(None, build_error_response(400), build_error_response(400))
    first_job = await client.fold(PRIVATE_TEXT, ["cat -> dog", "dog -> fox"], group="g")
    await wait_for_failure(first_job)
    await wait_for_failure(second_job := await first_job.retry())
    await (third_job := await second_job.retry()).result()
    await third_job.delete()

    assert await list_keys_containing(redis, "Zebedee") == []
    assert not (await client.jobs()).jobs


async def test_delete_keeps_successor_and_job_only_named_in_retry_of(client):
    first_job = await client.fold(PRIVATE_TEXT, ["fix"])
    await first_job.cancel()
    await (await client.fold("other", ["fix"], retry_of=first_job.id)).delete()
    successor = await first_job.retry()
    await first_job.delete()

    assert (await successor.status()).status == "waiting"


@pytest.mark.parametrize("target", ["caching_job", "reusing_job", "group"])
async def test_cached_replies_can_be_deleted_after_their_job_has_expired(
    worker, client, redis, model, target
):
    for job_id in ("first", "second"):
        job = await client.fold(
            PRIVATE_TEXT, ["fix"], cache=True, retention=1, group="g", job_id=job_id
        )
        await job.result()

    async def is_text_only_in_cache():
        keys = await list_keys_containing(redis, "Zebedee")
        return [key.split(":")[1] for key in keys] == ["cache"]

    await wait_until(is_text_only_in_cache)
    handles = {
        "caching_job": client.job("first"),
        "reusing_job": client.job("second"),
        "group": client.group("g"),
    }
    await handles[target].delete()

    assert (await list_keys_containing(redis, "Zebedee"), len(model.calls)) == ([], 1)


async def test_deleting_external_retry_deletes_its_predecessor(client, redis, enqueue_raw_job):
    await (await client.fold(PRIVATE_TEXT, ["fix"], job_id="first")).cancel()
    await enqueue_raw_job("second", {"text": PRIVATE_TEXT, "steps": ["fix"], "retry_of": "first"})
    await client.job("second").delete()

    assert await list_keys_containing(redis, "Zebedee") == []


async def test_group_delete_removes_job_whose_successor_is_in_another_group(client):
    await (first_job := await client.fold(PRIVATE_TEXT, ["fix"], group="g")).cancel()
    successor = await first_job.retry(group="h")
    await client.group("g").delete()

    assert [job.job_id for job in (await client.jobs()).jobs] == [successor.id]


async def test_session_and_group_deletes_keep_job_that_reuses_member_id(client, redis):
    await (await client.session("s", app="document").say("hi", job_id="one", group="g")).cancel()
    await redis.delete(*await redis.keys("*:one"))  # Simulate its expiry.
    await (await client.fold("other", ["fix"], job_id="one")).cancel()
    await client.session("s").delete()

    assert await client.group("g").delete() == 0
    assert (await client.job("one").request())["text"] == "other"
