"""Which fields a request has, initially and after the server has rejected some."""

import json

import pytest
from aiohttp import web

from redraft.config.settings import DEFAULT_OPENAI_MODEL
from tests.support.billing import LONG_TEXT, PRICED_MODEL
from tests.support.error_bodies import wrap_upstream_error
from tests.support.providers import get_max_output_tokens
from tests.support.scripted_model import build_error_response
from tests.support.simple_jobs import (
    DOCUMENT_STEP,
    EVENTS_WITHOUT_RETRY,
    run_fold,
    run_jobs_serially,
)
from tests.support.waiting import collect_event_types, wait_for_failure


async def test_openai_model_is_sent_only_the_necessary_fields(start_worker, client, model):
    await start_worker(REDRAFT_MODEL="gpt-6-luna")
    await run_fold(client, "a text", ["fix"])

    body = model.calls[0].body
    assert set(body) == {"model", "messages", "max_completion_tokens", "store"}
    assert body["store"] is False


async def test_local_model_is_sent_max_tokens_and_a_default_temperature(worker, client, model):
    await run_fold(client, "a text", ["fix"])
    await run_fold(client, "a text", ["fix"], temperature=0.7)

    assert set(model.calls[0].body) == {"model", "messages", "max_tokens", "temperature"}
    assert [call.body["temperature"] for call in model.calls] == [0, 0.7]


async def test_fields_of_a_proxied_openai_model_are_learned_from_errors(worker, client, model):
    def reject_unsupported_fields(call):
        if "max_tokens" in call.body:
            message = "Unsupported parameter: use 'max_completion_tokens' instead."
            return build_error_response(400, message)
        if "temperature" in call.body:
            return build_error_response(400, "Unsupported value: 'temperature'")
        return None

    model.script = reject_unsupported_fields
    job = await client.fold("a text", ["one", "two"])

    assert await collect_event_types(job) == ["started", "revision", "revision", "finished"]
    assert len(model.calls) == 3
    failure = await wait_for_failure(await client.fold("a text", ["fix"], temperature=1))
    assert "temperature" in failure.message


@pytest.mark.parametrize("status", [400, 200])
async def test_field_rejected_upstream_is_dropped(worker, client, model, status):
    body = wrap_upstream_error({"error": {"message": "Unsupported", "param": "temperature"}})
    model.script = lambda call: (
        web.json_response(body, status=status) if "temperature" in call.body else None
    )

    assert await collect_event_types(await client.fold("a text", ["fix"])) == EVENTS_WITHOUT_RETRY


@pytest.mark.parametrize("lowest_effort", ["none", "minimal", "low"])
async def test_presets_use_the_lowest_accepted_reasoning_effort(
    start_worker, client, model, lowest_effort
):
    def reject_other_efforts(call):
        effort = call.body.get("reasoning_effort", lowest_effort)
        message = f"Unsupported value: 'reasoning_effort' does not support '{effort}'."
        return None if effort == lowest_effort else build_error_response(400, message)

    model.script = reject_other_efforts
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)

    assert await run_jobs_serially(client, 1, steps=["proofread"]) == [EVENTS_WITHOUT_RETRY]
    rejected_count = len(model.calls) - 1
    await run_jobs_serially(client, 1, steps=["formal"])
    efforts = [call.body["reasoning_effort"] for call in model.calls[rejected_count:]]
    assert efforts == [lowest_effort] * 2


async def test_temperature_disables_reasoning_and_a_configured_effort_takes_precedence(
    write_config_file, start_worker, client, model
):
    write_config_file(deep={"model": DEFAULT_OPENAI_MODEL, "reasoning_effort": "high"})
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)
    await run_jobs_serially(client, 1, temperature=0.3)
    await run_jobs_serially(client, 1, steps=["proofread"], model="deep")

    sent_values = [
        (call.body["reasoning_effort"], call.body.get("temperature")) for call in model.calls
    ]
    assert sent_values == [("none", 0.3), ("high", None)]


async def test_paid_model_is_sent_examples_only_after_an_invalid_reply(
    write_config_file, start_worker, client, model
):
    write_config_file(paid=PRICED_MODEL)
    await start_worker()
    model.queue_replies(None, "")
    for model_name in ("scripted", "paid"):
        await run_fold(client, "a cat", ["proofread"], model=model_name)

    assert [len(call.messages) > 2 for call in model.calls] == [True, False, True]


async def test_prompt_cache_breakpoint_follows_a_long_guide_and_precedes_the_passage(
    start_worker, client, model
):
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)
    for text in ("the first secret", "the second secret"):
        await run_fold(client, text, ["proofread"], guide="Be plain. " * 600)
    first_body, second_body = (call.body for call in model.calls)

    assert first_body["prompt_cache_options"] == {"mode": "explicit"}
    assert first_body["prompt_cache_key"] == second_body["prompt_cache_key"]
    cached_prefix, _ = json.dumps(first_body["messages"]).split("prompt_cache_breakpoint")
    assert "Be plain." in cached_prefix
    assert "secret" not in cached_prefix
    assert json.dumps(second_body["messages"]).startswith(cached_prefix)


async def test_long_passage_without_a_guide_is_not_written_to_the_prompt_cache(
    start_worker, client, model
):
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)
    await run_fold(client, LONG_TEXT, [DOCUMENT_STEP])
    (call,) = model.calls

    assert call.body["prompt_cache_options"] == {"mode": "explicit"}
    assert "breakpoint" not in json.dumps(call.body)
    assert get_max_output_tokens(call) > len(LONG_TEXT) / 4
