"""Streamed replies and tool calls, through Chat Completions and the Responses API."""

import pytest
from aiohttp import web

from tests.support.agents import TALLY_APP, run_agent
from tests.support.tools import build_stream_chunk, build_stream_response
from tests.support.waiting import subscribe_to_events


async def test_stream_is_published_as_deltas_and_an_incomplete_one_is_retried(
    worker, client, model, redis
):
    azure_chunks = [{"choices": []}, {"choices": [{"content_filter_results": {}}]}]
    usage_chunk = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}
    text_chunks = [
        build_stream_chunk(content=text) for text in ("<think>", "hm</think>", "Hel", "lo.")
    ]
    model.queue_replies(
        build_stream_response(build_stream_chunk(content="Goodb")),
        build_stream_response(*azure_chunks, *text_chunks, build_stream_chunk("stop"), usage_chunk),
    )
    async with subscribe_to_events(redis, "one") as events:
        job = await client.agent("hi", app="cart", stream=True, job_id="one")
        received_events = [
            event.text if event.type == "delta" else event.type async for event in events
        ]

    assert received_events == ["started", "Goodb", "retry", "Hello.", "finished"]
    assert (await job.result()).usage.calls == 2


@pytest.mark.parametrize("starts_with_error", [False, True])
async def test_stream_request_accepts_a_json_response_or_an_error_event(
    worker, client, model, starts_with_error
):
    error_stream = build_stream_response({"error": {"message": "overloaded"}})
    model.queue_replies(*([error_stream] if starts_with_error else []), "Hello.")

    assert (await run_agent(client, "hi", stream=True)).text == "Hello."


@pytest.mark.parametrize("indexes", [(None, None, None), (0, 0, 1)], ids=["gemini", "openai"])
async def test_streamed_tool_calls_are_joined_and_their_extra_content_is_sent_back(
    worker, client, model, indexes
):
    fragments = [
        {"function": {"name": "note", "arguments": '{"n"'}, "extra_content": {"signature": "s"}},
        {"function": {"arguments": ": 1}"}},
        {"function": {"name": "note", "arguments": '{"n": 2}'}},
    ]
    chunks = [
        build_stream_chunk(tool_calls=[fragment | {"index": index}])
        for fragment, index in zip(fragments, indexes, strict=True)
    ]
    model.queue_replies(build_stream_response(*chunks, build_stream_chunk("stop")), "Done.")

    assert (await run_agent(client, "go", "tally", stream=True)).state == {"seen": [1, 2]}
    first_call, second_call = model.calls[1].messages[2]["tool_calls"]
    assert first_call["extra_content"] == {"signature": "s"}
    assert first_call["id"] != second_call["id"]


@pytest.mark.parametrize("is_streamed", [False, True])
async def test_reasoning_items_are_sent_back_to_the_responses_api(
    start_worker, client, model, is_streamed
):
    await start_worker(
        REDRAFT_APPS=TALLY_APP, REDRAFT_TOOL_API="responses", REDRAFT_MODEL="gpt-6-luna"
    )
    tool_call_output = [
        {"type": "reasoning", "id": "rs", "encrypted_content": "sealed"},
        {"type": "function_call", "call_id": "c", "name": "note", "arguments": '{"n": 1}'},
    ]
    text_output = [{"type": "message", "content": [{"type": "output_text", "text": "Noted."}]}]

    def build_response(output, status="completed"):
        body = {"status": status, "output": output, "error": None}
        event = {"type": f"response.{status}", "response": body}
        return build_stream_response(event) if is_streamed else web.json_response(body)

    model.queue_replies(
        build_response(tool_call_output, "incomplete"),
        build_response(tool_call_output),
        build_response(text_output),
    )
    result = await run_agent(client, "go", "tally", stream=is_streamed)

    assert (result.text, result.state) == ("Noted.", {"seen": [1]})
    last_call = model.calls[-1]
    assert (last_call.path, last_call.body["store"]) == ("/v1/responses", False)
    assert last_call.body["include"] == ["reasoning.encrypted_content"]
    assert last_call.messages[2:] == [
        *tool_call_output,
        {"type": "function_call_output", "call_id": "c", "output": "Done."},
    ]
