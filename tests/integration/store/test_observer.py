"""Every kind of observer receives each event once and in order."""

import asyncio
import json

from tests.support.waiting import wait_for_first_event, wait_until


def gate_each_reply(model):
    """Make each model call wait for one release of the returned semaphore."""
    reply_permits = asyncio.Semaphore(0)

    async def wait_for_permit(_):
        await reply_permits.acquire()

    model.script = wait_for_permit
    return reply_permits


async def test_redis_subscriber_receives_each_revision_as_it_is_stored(
    worker, client, redis, model
):
    reply_permits = gate_each_reply(model)
    async with redis.pubsub() as subscription:
        await subscription.subscribe("redraft:revisions:one")
        messages = subscription.listen()
        await anext(messages)
        await client.fold("a cat", ["cat -> dog", "dog -> fox"], job_id="one")
        received_events = [(await anext(messages))["data"]]
        for _ in range(2):
            reply_permits.release()
            received_events.append((await anext(messages))["data"])
        received_events.append((await anext(messages))["data"])

    assert received_events == [
        fields["event"] for _, fields in await redis.xrange("redraft:log:one")
    ]
    revision = json.loads(received_events[1])
    assert set(revision) == {
        "v",
        "job_id",
        "type",
        "at",
        "seq",
        "n",
        "text",
        "instruction",
        "models",
        "usage",
    }
    ((_, finished_entry),) = await redis.xrange("redraft:finished")
    assert finished_entry == {"job_id": "one", "status": "done", "group": "", "error": ""}


async def test_observer_misses_no_event_across_reconnects(worker, client, redis, model):
    reply_permits = gate_each_reply(model)
    job = await client.fold("a cat", ["one", "two", "three"])
    result_task = asyncio.create_task(job.result())
    received_seqs = []
    async for event in job.events():
        received_seqs.append(event.seq)
        await redis.client_kill_filter(_type="pubsub")
        reply_permits.release()

    assert received_seqs == [1, 2, 3, 4, 5]
    assert (await result_task).status == "done"
    assert [event.seq async for event in job.events(after=3)] == [4, 5]
    assert [event async for event in job.events(after=5)] == []


async def test_slow_observer_reads_missed_events_from_the_log(worker, client):
    step = {"instruction": "keep", "scope": "document"}
    job = await client.fold("word " * 60_000, [step] * 8, delay=0.2)
    events = job.events()
    first_event = await anext(events)
    await job.result()

    assert [first_event.seq] + [event.seq async for event in events] == list(range(1, 11))


async def test_waiting_for_results_uses_one_connection_and_no_polling(start_worker, client, redis):
    jobs = await client.submit_many([{"text": "a cat", "steps": ["fix"]}] * 50)
    results = asyncio.gather(*(job.result() for job in jobs))

    async def are_all_subscribed():
        return len(await redis.pubsub_channels("redraft:revisions:*")) == 50

    await wait_until(are_all_subscribed)
    assert len(await redis.client_list("pubsub")) == 1
    await start_worker()
    assert len(await results) == 50
    assert await wait_for_first_event(jobs[0], "finished")
    await redis.config_resetstat()
    deferred_job = await client.fold("a cat", ["fix"], delay=1.5)
    await deferred_job.result()
    assert (await redis.info("commandstats"))["cmdstat_exists"]["calls"] < 8


async def test_blocked_xread_receives_last_event_and_log_is_compacted(client, redis):
    job, log_key = await client.fold("a cat", ["fix"], job_id="j"), "redraft:log:j"
    read_task = asyncio.create_task(redis.xread({log_key: "0-0"}, block=0))

    async def is_blocked():
        return (await redis.info("clients"))["blocked_clients"]

    await wait_until(is_blocked)
    await job.cancel()
    [(_, [(entry_id, fields)])] = await read_task

    assert (entry_id, json.loads(fields["event"])["type"]) == ("0-1", "finished")
    assert await redis.memory_usage(log_key) < 2000
