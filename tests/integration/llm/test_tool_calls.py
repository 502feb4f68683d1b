"""Tool calls on each wire API, and the reasoning data that must be sent back with them."""

import json

import pytest
from aiohttp import web

from tests.support.scripted_model import build_completion, build_error_response
from tests.support.tools import (
    build_stream_chunk,
    build_stream_response,
    build_tool_call_reply,
    follow_action_commands,
    format_action_command,
)
from tests.support.waiting import collect_event_types

APPS = "tests.support.apps:app"
NOTE_FUNCTION = {"name": "note", "arguments": '{"n": 1}'}


def build_message_item(text, phase):
    parts = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "phase": phase, "content": parts}


def reply_on_responses_api(call):
    """Reply with commentary, followed by a tool call or, after its result, by the final reply."""
    if call.messages[-1].get("type") == "function_call_output":
        final_item = build_message_item("Noted.", "final_answer")
    else:
        final_item = {"type": "function_call", "call_id": "c", **NOTE_FUNCTION}
    items = [build_message_item("One moment.", "commentary"), final_item]
    return web.json_response({"status": "completed", "output": items})


async def test_malformed_tool_call_uses_an_attempt_and_drops_no_field(start_worker, client, model):
    model.queue_replies(
        build_error_response(400, "Failed to call a function.", failed_generation="the temperature")
    )
    await start_worker(REDRAFT_APPS=APPS)
    job = await client.agent("go", app="tally")

    assert await collect_event_types(job) == ["started", "retry", "finished"]
    assert "temperature" in model.calls[-1].body


@pytest.mark.parametrize("is_streamed", [False, True])
async def test_reasoning_content_is_sent_back_with_its_tool_calls(
    start_worker, client, model, is_streamed
):
    tool_calls = [{"id": "c", "index": 0, "function": NOTE_FUNCTION}]

    def require_reasoning_content(call):
        earlier_replies = [message for message in call.messages if message["role"] == "assistant"]
        if earlier_replies:
            if earlier_replies[0].get("reasoning_content") == "Let me see.":
                return "Noted."
            return build_error_response(400, "reasoning_content must be passed back")
        if is_streamed:
            return build_stream_response(
                build_stream_chunk(reasoning_content="Let me "),
                build_stream_chunk(reasoning_content="see."),
                build_stream_chunk("tool_calls", tool_calls=tool_calls),
            )
        return build_completion(
            None, "tool_calls", tool_calls=tool_calls, reasoning_content="Let me see."
        )

    model.script = require_reasoning_content
    await start_worker(REDRAFT_APPS=APPS)
    result = await (await client.agent("go", app="tally", stream=is_streamed)).result()

    assert (result.text, len(model.calls)) == ("Noted.", 2)


async def test_commentary_is_sent_back_and_is_not_part_of_the_reply(start_worker, client, model):
    model.script = reply_on_responses_api
    await start_worker(REDRAFT_APPS=APPS, REDRAFT_TOOL_API="responses")

    assert (await (await client.agent("go", app="tally")).result()).text == "Noted."
    assert build_message_item("One moment.", "commentary") in model.calls[-1].messages


@pytest.mark.parametrize("accepts_effort_none", [True, False])
async def test_agent_works_with_an_openai_model_under_an_alias(
    start_worker, client, model, accepts_effort_none
):
    def reply_like_openai(call):
        effort = call.body.get("reasoning_effort")
        if call.path.endswith("/responses"):
            return reply_on_responses_api(call)
        if "max_tokens" in call.body:
            message = "Unsupported parameter: use 'max_completion_tokens' instead."
        elif effort != "none":
            message = "Function tools with reasoning_effort are not supported here."
        elif not accepts_effort_none:
            message = "Unsupported value: 'reasoning_effort' does not support 'none'."
        else:
            return follow_action_commands(call)
        return build_error_response(400, message)

    model.script = reply_like_openai
    await start_worker(REDRAFT_APPS=APPS, REDRAFT_MODEL="our-deployment")
    job = await client.agent(format_action_command("note", n=1), app="tally", max_attempts=1)

    assert (await job.result()).state == {"seen": [1]}


async def test_reasoning_of_one_model_is_not_sent_to_its_fallback(
    write_config_file, start_worker, client, model, second_model
):
    def call_tool_then_fail(_call):
        if len(model.calls) > 1:
            return build_error_response(503)
        body = json.loads(build_tool_call_reply(("note", {"n": 1})).text)
        body["choices"][0]["message"]["reasoning_content"] = "private reasoning"
        return web.json_response(body)

    model.script = call_tool_then_fail
    write_config_file(scripted={"fallback": "spare"}, spare={"base_url": second_model.url})
    await start_worker(REDRAFT_APPS=APPS)

    assert (await (await client.agent("go", app="tally")).result()).state == {"seen": [1]}
    assert "private reasoning" not in str(second_model.calls[0].body)
