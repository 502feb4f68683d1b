"""Complete, interrupted and malformed responses, received through the real SDK."""

import pytest
from aiohttp import web

from tests.support.scripted_model import build_completion, build_error_response
from tests.support.simple_jobs import (
    DOCUMENT_STEP,
    EVENTS_WITHOUT_RETRY,
    PARAGRAPH,
    PARAGRAPH_REQUEST,
    run_fold,
)
from tests.support.tools import build_stream_chunk, build_stream_response
from tests.support.waiting import collect_event_types, wait_for_failure

INVALID_REPLY_SCRIPTS = {
    "truncated": lambda _: build_completion("a te", "length"),
    "empty": lambda _: build_completion(" \n"),
    "no content": lambda _: build_completion(None),
    "refusal": lambda _: build_completion(None, refusal="I cannot"),
    "filtered": lambda _: build_completion("a", "content_filter"),
    "error as finish reason": lambda _: build_completion("a te", "error"),
    "no finish reason": lambda _: build_completion("a te", None),
    "error under 200": lambda _: build_error_response(200, code=502),
    "no choices": lambda _: web.json_response({"choices": None}),
    "empty choices": lambda _: web.json_response({"choices": []}),
    "html": lambda _: web.Response(text="<html>log in</html>", content_type="text/html"),
    "truncated json": lambda _: web.Response(
        text='{"choices": [{"mess', content_type="application/json"
    ),
    "unclosed think tag": lambda _: "<think>a text",
    "only reasoning": lambda _: "<think>hm</think>",
}


def build_responses_body(text, **fields):
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    return {"status": "completed", "output": [message]} | fields


@pytest.mark.parametrize("script_name", INVALID_REPLY_SCRIPTS)
async def test_invalid_reply_is_retried_and_creates_no_revision(worker, client, model, script_name):
    model.queue_replies(INVALID_REPLY_SCRIPTS[script_name])
    job = await client.fold("a text", ["a -> the"])

    assert (await job.result()).text == "the text"
    assert await collect_event_types(job) == ["started", "retry", "revision", "finished"]


@pytest.mark.parametrize(
    "script",
    [
        lambda _: "<think>Should I write <passage>?</think>\n\nthe text",
        lambda _: "I should fix it.</think>the text",
        lambda _: build_completion("the text", reasoning_content="hm"),
        lambda _: build_completion([{"type": "thinking"}, {"type": "text", "text": "the text"}]),
    ],
)
async def test_reasoning_is_removed_from_the_reply(worker, client, model, script):
    model.queue_replies(script)

    assert (await run_fold(client, "a text", ["fix"])).text == "the text"


@pytest.mark.parametrize("finish_reason", ["aborted", "network_error", "a_future_reason"])
async def test_unknown_finish_reason_is_retried(worker, client, model, finish_reason):
    model.queue_replies(build_completion("the te", finish_reason))
    assert (await run_fold(client, "a text", ["a -> the"])).text == "the text"

    chunks = build_stream_chunk(content="Hel"), build_stream_chunk(finish_reason)
    model.queue_replies(build_stream_response(*chunks))
    assert (await (await client.agent("hi", stream=True)).result()).text == "Hello."


@pytest.mark.parametrize("finish_reason", ["STOP", "end_turn", "eos", "eos_token"])
async def test_synonym_of_stop_is_accepted(worker, client, model, finish_reason):
    model.queue_replies(build_completion("the text", finish_reason))

    assert await collect_event_types(await client.fold("a text", ["fix"])) == EVENTS_WITHOUT_RETRY


async def test_detail_after_a_finish_reason_is_ignored(worker, client, model):
    model.script = lambda call: build_completion(call.passage[:99], "content_filter: RECITATION")

    assert (await wait_for_failure(await client.submit(PARAGRAPH_REQUEST))).code == "refused"


@pytest.mark.parametrize("is_streamed", [False, True])
async def test_responses_api_retries_an_interrupted_reply_and_reports_a_filter(
    start_worker, client, model, is_streamed
):
    def build_response(body):
        event = {"type": f"response.{body['status']}", "response": body}
        return build_stream_response(event) if is_streamed else web.json_response(body)

    await start_worker(REDRAFT_TOOL_API="responses")
    bodies = [
        build_responses_body("Hel", status="incomplete", incomplete_details={"reason": "x"}),
        build_responses_body("Hello."),
        {"status": "failed", "error": {"code": "bio_policy", "message": "Stopped."}},
    ]
    model.queue_replies(*map(build_response, bodies))

    assert (await (await client.agent("hi", stream=is_streamed)).result()).text == "Hello."
    assert (await wait_for_failure(await client.agent("hi", stream=is_streamed))).code == "refused"


async def test_streamed_content_may_be_a_list_of_blocks(worker, client, model):
    reasoning_block = {"type": "thinking", "thinking": [{"type": "text", "text": "Let me see."}]}
    text_block = {"type": "text", "text": "Good "}
    contents = ["", [reasoning_block], [reasoning_block, text_block], "day."]
    chunks = [build_stream_chunk(content=content) for content in contents]
    model.queue_replies(build_stream_response(*chunks, build_stream_chunk("stop")))

    assert (await (await client.agent("hi", stream=True)).result()).text == "Good day."
    assert len(model.calls) == 1


async def test_silently_truncated_prompt_fails_the_job(worker, client, model):
    model.script = lambda call: build_completion(call.passage, usage={"prompt_tokens": 4096})
    job = await client.fold("word " * 5000, [DOCUMENT_STEP])

    assert (await wait_for_failure(job)).code == "too_long"
    assert len(model.calls) == 1


@pytest.mark.parametrize("input_tokens", [2048, 4096])
async def test_intact_prompt_of_a_context_size_is_accepted(worker, client, model, input_tokens):
    usage = {"prompt_tokens": input_tokens}
    model.script = lambda call: build_completion(call.passage, usage=usage)
    text = PARAGRAPH * (input_tokens // 90)

    assert (await run_fold(client, text, [DOCUMENT_STEP])).text == text


@pytest.mark.parametrize("variant", ["plain", "compressed", "error body", "slightly over"])
async def test_reply_far_above_its_output_limit_is_rejected_and_not_stored(
    worker, client, model, redis, variant
):
    def reply_with_oversized_text(_call):
        text = "word " * (5000 if variant == "slightly over" else 4_000_000)
        if variant == "error body":
            return build_error_response(400, text)
        response = build_completion(text)
        if variant == "compressed":
            response.enable_compression()
        return response

    model.script = reply_with_oversized_text
    job = await client.fold("a text", ["fix"], max_attempts=2)

    assert "far longer" in (await wait_for_failure(job)).message
    assert len(model.calls) == 2
    assert await redis.memory_usage(f"redraft:state:{job.id}") < 5000
