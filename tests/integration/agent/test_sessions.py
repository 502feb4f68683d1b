"""Sessions: the order of turns, failed turns, pending actions and the history window."""

import sqlite3
from contextlib import closing

import pytest

from redraft import NotFound
from tests.support.agents import TALLY_APP, run_turn
from tests.support.expiry import get_days_until_expiry
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.tools import follow_action_commands, format_action_command, join_action_commands
from tests.support.waiting import wait_for_failure


async def test_raw_turns_run_in_score_order_and_the_first_creates_the_session(
    start_worker, client, enqueue_raw_job, redis
):
    for job_id, score, app_field in (("a", 3, {}), ("b", 2, {}), ("c", 1, {"app": "tally"})):
        request = {"session": "s", "message": format_action_command("note", n=score), **app_field}
        await enqueue_raw_job(job_id, request, kind="agent", score=score)
    await start_worker(REDRAFT_APPS=f"examples.cart:app,{TALLY_APP}")

    assert (await client.job("a").result()).state == {"seen": [1, 2, 3]}
    assert len(await client.session("s").history()) == 12
    assert 29 < await get_days_until_expiry(redis, "redraft:history:s") <= 30
    other_app_job = await client.session("s", app="cart").say("hi")
    assert "belongs to" in (await wait_for_failure(other_app_job)).message
    assert "set app" in (await wait_for_failure(await client.session("new").say("hi"))).message
    await client.session("s").delete()
    with pytest.raises(NotFound):
        await client.session("s").state()


async def test_waiting_turns_use_no_slot_and_a_failed_turn_does_not_block_the_next(
    start_worker, client, model
):
    def hang_or_fail_on_request(call):
        if call.prompt == "hang":
            return hang_forever()
        return build_error_response(400) if call.prompt == "fail" else follow_action_commands(call)

    model.script = hang_or_fail_on_request
    await start_worker(REDRAFT_APPS=TALLY_APP, REDRAFT_CONCURRENCY=2)
    session = client.session("s", app="tally")
    hanging_job, failing_job = await session.say("hang"), await session.say("fail")
    last_job = await session.say(format_action_command("note", n=1))
    await run_turn(client.session("other", app="tally"), "hi")

    assert (await last_job.status()).reason == "session"
    await hanging_job.cancel()
    assert (await last_job.result()).state == {"seen": [1]}
    assert (await wait_for_failure(failing_job)).code == "model_error"


async def test_rejected_message_is_omitted_from_later_prompts(worker, client, model):
    def reject_forbidden_word(call):
        return build_error_response(400) if "forbidden" in str(call.messages) else None

    model.script = reject_forbidden_word
    session = client.session("s", app="tally")
    await wait_for_failure(await session.say("forbidden"))

    assert (await run_turn(session, "hi")).text == "Hello."
    assert (await session.history())[0].content == "forbidden"


async def test_retried_turn_resumes_unless_a_later_turn_has_run(worker, client, model):
    model.queue_replies(
        follow_action_commands,
        build_error_response(400),
        "Done.",
        follow_action_commands,
        build_error_response(400),
    )
    session = client.session("s", app="tally")
    first_job = await session.say(format_action_command("note", n=1))
    await wait_for_failure(first_job)
    result = await (await first_job.retry()).result()

    assert (result.state, result.usage.calls) == ({"seen": [1]}, 1)
    assert await session.history() == result.history
    second_job = await session.say(format_action_command("note", n=2))
    await wait_for_failure(second_job)
    await run_turn(session, "hi")
    assert "has later turns" in (await wait_for_failure(await second_job.retry())).message


async def test_pending_action_runs_only_after_a_matching_confirmation(
    worker, client, tmp_path, monkeypatch
):
    monkeypatch.setenv("EXPENSES_DB", str(tmp_path / "db"))
    session = client.session("s", app="expenses")

    async def call_action(name, **arguments):
        return await run_turn(session, format_action_command(name, **arguments))

    def count_expenses():
        with closing(sqlite3.connect(tmp_path / "db")) as database:
            return database.execute("SELECT COUNT(*) FROM expenses").fetchone()[0]

    await call_action("add_expense", category="tea", payer="ops", amount=4)
    assert (await call_action("group_dashboard", by="payer")).state["totals"] == {"ops": 4}
    assert "no expense 9" in (await call_action("remove_expense", id=9)).text
    removal_message = join_action_commands(
        format_action_command("remove_expense", id=1),
        format_action_command("find_expenses", word="tea"),
    )
    result = await run_turn(session, removal_message)
    assert (result.stop_reason, result.text) == ("needs_confirmation", "Remove 4 euros for tea?")
    assert (result.pending.name, result.pending.arguments) == ("remove_expense", {"id": 1})

    await run_turn(session, "yes, I confirm")
    assert "no action" in (await wait_for_failure(await session.confirm(True))).message
    await run_turn(session, removal_message)
    await (await session.confirm(False)).result()
    await run_turn(session, removal_message)
    stale_confirmation = await session.confirm(True, pending_id=result.pending.id)
    assert "another" in (await wait_for_failure(stale_confirmation)).message
    assert count_expenses() == 1
    assert (await (await session.confirm(True)).result()).state["totals"] == {}
    assert count_expenses() == 0
    history = await session.history()
    call_count = sum(len(message.calls) for message in history)
    assert call_count == sum(message.role == "tool" for message in history)


async def test_window_contains_a_bounded_number_of_complete_turns(worker, client, model):
    session = client.session("s", app="cart")
    jobs = [await session.say(format_action_command("show_cart")) for _ in range(60)]
    await jobs[-1].result()

    agent_calls = [call for call in model.calls if "tools" in call.body]
    summary_call_count = len(model.calls) - len(agent_calls)
    assert max(len(call.messages) for call in agent_calls) <= 44
    assert all(call.messages[1]["role"] == "user" for call in agent_calls)
    assert "A summary." in agent_calls[-1].messages[0]["content"]
    assert summary_call_count < 12
    assert len(await session.history()) == 240


async def test_custom_summariser_replaces_the_summary_call(worker, client, model):
    model.script = lambda _: "Hello there, and welcome."
    session = client.session("s", app="small_window")
    for _ in range(3):
        await run_turn(session, "Hello to you as well, my friend.")

    assert "conversation: +2+2" in model.calls[-1].messages[0]["content"]
    assert len(model.calls) == 3
