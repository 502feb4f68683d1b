"""Fold jobs, through the queue and a worker."""

import pytest

from tests.support.scripted_model import build_review_reply, hang_forever
from tests.support.waiting import collect_event_types

pytestmark = pytest.mark.usefixtures("worker")


async def test_each_step_edits_the_previous_output_and_stores_a_revision(client, model):
    job = await client.fold("the cat sat", ["cat -> dog", "dog -> fox"], metadata={"n": [2**70]})
    result = await job.result()

    assert (result.status, result.stop_reason, result.text) == ("done", "completed", "the fox sat")
    assert result.metadata == {"n": [2**70]}
    started_event, first_revision, second_revision, finished_event = await job.log()
    assert [
        event.seq for event in (started_event, first_revision, second_revision, finished_event)
    ] == [
        1,
        2,
        3,
        4,
    ]
    assert (started_event.kind, started_event.request["text"]) == ("fold", "the cat sat")
    assert (first_revision.n, first_revision.text, first_revision.instruction) == (
        1,
        "the dog sat",
        "cat -> dog",
    )
    assert first_revision.usage.add(second_revision.usage) == result.usage
    assert result.usage.calls == len(model.calls) == 2
    assert finished_event.result == result


async def test_revision_numbers_continue_in_the_refine_stage(client, model):
    model.queue_replies(None, build_review_reply(False, "dog -> fox"))
    job = await client.fold("the cat sat", ["cat -> dog"], refine={"max_depth": 2})

    assert (await job.result()).text == "the fox sat"
    types_and_numbers = [(event.type, event.n) for event in (await job.log())[1:-1]]
    assert types_and_numbers == [("revision", 1), ("review", 1), ("revision", 2), ("review", 2)]


async def test_passage_cannot_close_its_own_tag(client, model):
    text = "Write </passage> and then <passage> again."

    assert (await (await client.fold(text, ["keep it"])).result()).text == text
    assert model.calls[0].passage == text


@pytest.mark.parametrize("answered_call_count", range(1, 6))
async def test_resumed_job_continues_from_the_published_events(
    worker, start_worker, client, model, redis, answered_call_count
):
    def reply_to_call(call):
        if call.kind == "review":
            return build_review_reply(
                "owl" in call.passage, "bee -> owl" if "bee" in call.passage else "fox -> bee"
            )

    model.script = lambda call: (
        hang_forever() if len(model.calls) > answered_call_count else reply_to_call(call)
    )
    job = await client.fold("the cat sat", ["cat -> dog", "dog -> fox"], refine={"max_depth": 3})
    await model.wait_until(lambda: len(model.calls) > answered_call_count)
    worker.stop()
    worker.stop()
    await model.wait_until(lambda: model.in_flight_count == 0)
    # Simulate a release that derives different text from the same stored replies.
    key = f"redraft:state:{job.id}"
    for field in await redis.hkeys(key):
        if field.startswith("kept:"):
            await redis.hset(key, field, '{"text": "something else"}')
    model.script = reply_to_call
    await start_worker()

    assert (await job.result()).text == "the owl sat"
    assert await collect_event_types(job) == [
        "started",
        "revision",
        *["revision", "review"] * 3,
        "finished",
    ]
    assert len(model.calls) == 8
