"""An agent job without a session: its result, its bounds and its retries."""

import pytest

from tests.support.agents import run_agent
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.tools import (
    build_tool_call_reply,
    follow_action_commands,
    format_action_command,
    join_action_commands,
)
from tests.support.waiting import collect_event_types, wait_for_failure

pytestmark = pytest.mark.usefixtures("worker")


async def test_result_has_reply_state_actions_and_history(client, model):
    message = join_action_commands(
        format_action_command("add_item", name="tea", quantity=2),
        format_action_command("show_cart"),
    )
    job = await client.agent(message, app="cart", state={"items": {"tea": 1}})
    result = await job.result()

    assert (result.stop_reason, result.text) == ("completed", '{"tea":3}')
    assert result.state == {"items": {"tea": 3}}
    assert [(action.name, action.arguments, action.result) for action in result.actions] == [
        ("add_item", {"name": "tea", "quantity": 2}, "The cart now has 3 tea."),
        ("show_cart", {}, {"tea": 3}),
    ]
    roles = [message.role for message in result.history]
    assert roles == ["user", "assistant", "tool", "tool", "assistant"]
    assert await collect_event_types(job) == ["started", "action", "action", "finished"]
    tool = model.calls[0].body["tools"][0]["function"]
    assert tool["description"] == "Put a product in the cart."
    assert tool["parameters"]["required"] == ["name"]
    assert tool["parameters"]["properties"]["name"]["description"].startswith("The product")


async def test_endless_tool_calls_stop_at_max_depth(client, model):
    model.script = lambda _: build_tool_call_reply(*[("note", {"n": 1})] * 12)
    result = await run_agent(client, "go", "tally", max_depth=3)

    assert (result.stop_reason, len(model.calls)) == ("max_depth", 3)
    assert result.state == {"seen": [1] * 30}
    assert "note" in result.text
    assert all("ROLE\n\nINFO" in call.messages[0]["content"] for call in model.calls)


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [({"app": "os:system"}, "not loaded"), ({"state": {"txt": 1}}, "txt")],
)
async def test_unknown_app_or_invalid_state_fails_before_any_call(
    client, model, fields, expected_error
):
    assert expected_error in (await wait_for_failure(await client.agent("hi", **fields))).message
    assert not model.calls


async def test_retry_does_not_repeat_an_action(client, model):
    model.queue_replies(follow_action_commands, build_error_response(400), "Done.")
    job = await client.agent(format_action_command("note", n=1), app="tally")
    await wait_for_failure(job)
    result = await (await job.retry()).result()

    assert (result.state, result.usage.calls) == ({"seen": [1]}, 1)


async def test_retry_with_another_message_reuses_nothing(client, model):
    model.queue_replies(
        follow_action_commands, build_error_response(400), follow_action_commands, "Done."
    )
    job = await client.agent(format_action_command("note", n=1), app="tally")
    await wait_for_failure(job)
    successor = await job.retry(message=format_action_command("note", n=2))

    assert (await successor.result()).state == {"seen": [2]}


async def test_job_times_out_after_a_section_of_a_rewrite_has_failed(client, model):
    error_responses = [build_error_response(400), build_error_response(400)]
    model.queue_replies(follow_action_commands, *error_responses, hang_forever, hang_forever)
    state = {"text": "\n\n".join(f"A {pet} sat. " * 100 for pet in ("cat", "dog"))}
    message = format_action_command("rewrite", instruction="proofread")
    job = await client.agent(message, state=state, timeout=1.5)

    assert (await wait_for_failure(job)).code == "timeout"


async def test_calls_cancelled_by_an_action_timeout_count_against_the_budget(client, model):
    def hang_on_edits(call):
        if "tools" in call.body:
            return build_tool_call_reply(*[("edit_with_short_timeout", {})] * 9)
        return hang_forever()

    model.script = hang_on_edits
    job = await client.agent("go", app="tally", token_budget=3000, max_depth=1)

    assert (await wait_for_failure(job)).code == "token_budget"
