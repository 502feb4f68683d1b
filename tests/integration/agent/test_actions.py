"""Actions that fail, time out, run in threads or are interrupted."""

import asyncio
import json
import threading

import pytest

from redraft import App, Context
from tests.support.agents import run_agent, run_turn
from tests.support.apps import Tally
from tests.support.scripted_model import build_completion, hang_forever
from tests.support.tools import follow_action_commands, format_action_command, join_action_commands

UNKNOWN_OUTCOME_PREFIX = "Outcome unknown"


@pytest.mark.parametrize(
    ("message", "expected_error"),
    [
        (format_action_command("fly"), "there is no action 'fly'"),
        (format_action_command("note", n="many"), "bad arguments: n"),
        ("note {broken", "bad arguments"),
        (format_action_command("raise_cancelled_error"), "CancelledError"),
        (format_action_command("simulate_failure", mode="raise"), "KeyError"),
        (format_action_command("simulate_failure", mode="hang"), "longer than 0.5 s"),
        (format_action_command("simulate_failure", mode="corrupt"), "seen.0"),
    ],
)
async def test_failed_action_is_reported_to_the_model_and_keeps_the_state(
    worker, client, model, message, expected_error
):
    result = await run_agent(client, message, "tally")

    assert expected_error in result.actions[0].error
    assert expected_error in result.text
    assert result.state == {"seen": []}
    assert json.loads(model.calls[1].messages[-2]["tool_calls"][0]["function"]["arguments"]) != ""


@pytest.mark.parametrize(
    ("mode", "may_have_run"), [("hang", True), ("corrupt", True), ("raise", None)]
)
async def test_outcome_is_unknown_unless_the_action_itself_raised(
    worker, client, mode, may_have_run
):
    result = await run_agent(client, format_action_command("simulate_failure", mode=mode), "tally")

    assert (result.actions[0].may_have_run, result.state) == (may_have_run, {"seen": []})
    assert result.text.startswith(UNKNOWN_OUTCOME_PREFIX if may_have_run else "Error")


async def test_failed_edit_is_reported_to_the_model_as_a_job_error(start_worker, client, model):
    app = App("editor", Tally)

    @app.action
    async def proofread_text(tally: Tally, context: Context):
        return await context.edit("A cat sat.", "proofread")

    def reply_with_empty_edit(call):
        return build_completion("") if call.kind == "edit" else follow_action_commands(call)

    model.script = reply_with_empty_edit
    await start_worker(apps=[app])
    result = await run_agent(client, format_action_command("proofread_text"), "editor")

    assert result.text.startswith("Error: JobError: turn 1, action 1: empty check: ")


async def test_long_action_result_is_truncated(worker, client):
    result = await run_agent(client, format_action_command("return_long_text"), "tally")

    assert len(result.text) < 4100


async def test_sync_actions_are_not_limited_by_a_thread_pool(start_worker, client):
    app, barrier = App("parallel", Tally), threading.Barrier(100, timeout=60)

    @app.action(timeout=None)
    def wait_at_barrier(tally: Tally):
        barrier.wait()

    await start_worker(apps=[app])
    message = format_action_command("wait_at_barrier")
    jobs = [await client.agent(message, app="parallel") for _ in range(100)]

    assert {(await job.result()).text for job in jobs} == {"Done."}


@pytest.mark.parametrize("needs_confirmation", [False, True])
async def test_interrupted_action_has_an_unknown_outcome_in_the_next_turn(
    start_worker, client, needs_confirmation
):
    app, action_started = App("bank", Tally), asyncio.Event()

    @app.action(confirm=needs_confirmation)
    async def send_payment(tally: Tally):
        action_started.set()
        await hang_forever()

    await start_worker(apps=[app])
    session, command = client.session("s", app="bank"), format_action_command("send_payment")
    job = await session.say(join_action_commands(command, command))
    if needs_confirmation:
        job = await session.confirm(True)
    await action_started.wait()
    await job.cancel()
    first_result, second_result, *_ = (await run_turn(session, "Well?")).history

    assert first_result.content.partition(":")[0] == UNKNOWN_OUTCOME_PREFIX
    assert second_result.content == "Error: it was not run"
