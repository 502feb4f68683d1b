"""A turn's `state` and `set_state`."""

import pytest

from redraft import InvalidRequest
from tests.support.agents import run_turn
from tests.support.scripted_model import hang_forever
from tests.support.tools import follow_action_commands, format_action_command
from tests.support.waiting import collect_event_types, wait_for_failure

CAT_TO_DOG = format_action_command("replace", old="cat", new="dog")
DOG_TO_FOX = format_action_command("replace", old="dog", new="fox")
UNDO = format_action_command("undo")


async def test_set_state_runs_in_order_with_other_turns(start_worker, client, model):
    session = client.session("s", app="document", state={"text": "a cat"})
    await session.say(CAT_TO_DOG)
    set_state_job = await session.set_state({"text": "my own dog"})
    await session.say(DOG_TO_FOX)
    message = format_action_command("insert", text="Bye.")
    last_job = await session.say(message, set_state={"text": "Hi."})
    await start_worker()

    assert (await last_job.result()).state == {"text": "Hi.\n\nBye."}
    assert await collect_event_types(set_state_job) == ["started", "revision", "finished"]
    assert (await set_state_job.result()).usage.calls == 0
    assert any('"my own fox"' in call.messages[0]["content"] for call in model.calls)


async def test_set_state_clears_the_undo_stack_only_if_the_state_differs(worker, client):
    session = client.session("d", app="document")
    await session.say(CAT_TO_DOG, set_state={"text": "a cat"})
    equal_state_job = await session.say(UNDO, set_state={"text": "a dog"})
    await session.say(format_action_command("replace", old="cat", new="owl"))
    new_state_job = await session.say(UNDO, set_state={"text": "Something else."})

    assert (await equal_state_job.result()).state == {"text": "a cat"}
    assert (await new_state_job.result()).state == {"text": "Something else."}


async def test_set_state_rejects_the_pending_action_only_if_the_state_differs(worker, client):
    session = client.session("t", app="tally", state={"seen": [1]})
    await session.say(format_action_command("clear"))

    assert (await (await session.set_state({"seen": [1]})).result()).pending
    assert not (await (await session.set_state({"seen": [2]})).result()).pending
    assert await session.state() == {"seen": [2]}


async def test_requeued_turn_does_not_apply_set_state_again(start_worker, client, model):
    model.script = lambda call: hang_forever() if call.result else follow_action_commands(call)
    first_worker = await start_worker(REDRAFT_GRACE=0)
    session = client.session("s", app="document")
    job = await session.say(CAT_TO_DOG, set_state={"text": "a cat"})
    await session.say("hi", set_state={"text": "an owl"})
    await model.wait_until(lambda: len(model.calls) == 2)
    model.script = follow_action_commands
    first_worker.stop()
    await start_worker()

    assert (await job.result()).state == {"text": "a dog"}
    assert await collect_event_types(job) == ["started", "action", "revision", "finished"]


async def test_state_that_would_be_ignored_is_rejected(worker, client):
    def submit_turn(text, message="hi"):
        return client.session("s", app="document", state={"text": text}).say(message)

    await submit_turn("a cat", CAT_TO_DOG)
    await submit_turn("a dog", DOG_TO_FOX)
    for known_text in ("a cat", "a dog", "a fox"):
        assert (await (await submit_turn(known_text)).result()).state == {"text": "a fox"}

    rejected_job = await submit_turn("an owl")
    error = await wait_for_failure(rejected_job)
    assert (error.code, "set_state" in error.message) == ("invalid_request", True)
    assert (await wait_for_failure(await rejected_job.retry())).code == "invalid_request"


async def test_first_turn_may_have_both_state_and_set_state(worker, client):
    session = client.session("s", app="document", state={"text": "a cat"})
    await session.say("hi", set_state={"text": "an owl"})

    assert (await run_turn(session, "hi")).state == {"text": "an owl"}


async def test_invalid_set_state_keeps_the_stored_state(worker, client):
    session = client.session("s", app="document", state={"text": "a cat"})
    await session.say("hi")
    error = await wait_for_failure(await session.set_state({"txt": 1}))

    assert error.message.startswith("set_state:")
    assert await session.state() == {"text": "a cat"}
    with pytest.raises(InvalidRequest, match="requires session"):
        await client.submit({"kind": "agent", "set_state": {}})
