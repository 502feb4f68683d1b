"""The output limit of a request adapts to the model's context, reasoning and rate limit."""

import asyncio
import json

import pytest

from redraft.config.settings import DEFAULT_OPENAI_MODEL
from tests.support.providers import (
    MaxTokensCountingProvider,
    count_input_tokens,
    get_max_output_tokens,
    reply_with_reasoning,
)
from tests.support.scripted_model import build_completion, build_error_response
from tests.support.simple_jobs import (
    DOCUMENT_STEP,
    EVENTS_WITHOUT_RETRY,
    PARAGRAPH,
    PARAGRAPH_REQUEST,
    run_fold,
    run_job,
    run_jobs_serially,
)
from tests.support.waiting import collect_event_types, wait_for_failure


def count_requested_tokens(call):
    return count_input_tokens(call) + get_max_output_tokens(call)


def build_context_error(requested_tokens):
    return build_error_response(
        400,
        "This model's maximum context length is 8000 tokens. However, you requested "
        f"{requested_tokens} tokens. Please reduce the length of the messages or completion.",
    )


def build_token_rate_error(requested_tokens):
    message = (
        f"Request too large on tokens per minute (TPM): Limit 8000, Requested {requested_tokens}"
    )
    return build_error_response(413, message, type="tokens", code="rate_limit_exceeded")


def build_error_with_limit_last(requested_tokens):
    message = f"You passed 1209 tokens and asked for {requested_tokens - 1209}."
    return build_error_response(400, f"{message} The context length is 8000.")


def build_error_without_limit(_requested_tokens):
    return build_error_response(400, "The context window was exceeded.")


@pytest.mark.parametrize(
    ("build_error", "max_extra_calls"),
    [
        (build_context_error, 3),
        (build_token_rate_error, 3),
        (build_error_with_limit_last, 3),
        (build_error_without_limit, 9),
    ],
)
async def test_limit_of_a_reasoning_model_is_lowered_to_fit_the_server(
    worker, client, model, build_error, max_extra_calls
):
    def reject_large_requests(call):
        requested_tokens = count_requested_tokens(call)
        if requested_tokens > 8000:
            return build_error(requested_tokens)
        return reply_with_reasoning(call, 2500)

    model.script = reject_large_requests

    assert await run_jobs_serially(client, 8) == [EVENTS_WITHOUT_RETRY] * 8
    assert len(model.calls) <= 8 + max_extra_calls


async def test_maximum_output_is_not_mistaken_for_the_context_size(worker, client, model):
    def reject_high_limits(call):
        limit = get_max_output_tokens(call)
        if limit > 4096:
            return build_error_response(400, f"{limit} is more than this model's 4096")
        return reply_with_reasoning(call, 0)

    model.script = reject_high_limits
    job = await client.fold(PARAGRAPH * 35, [DOCUMENT_STEP])

    assert (await collect_event_types(job), len(model.calls)) == (EVENTS_WITHOUT_RETRY, 2)


async def test_limit_rises_with_each_truncated_reply(worker, client, model):
    model.script = lambda _: build_completion("a te", "length")

    assert (await wait_for_failure(await client.fold("a text", ["fix"]))).code == "too_long"
    first_limit, second_limit, third_limit = (call.body["max_tokens"] for call in model.calls)
    assert first_limit < second_limit < third_limit


async def test_one_reasoning_outlier_does_not_raise_later_limits(worker, client, model):
    model.script = lambda call: reply_with_reasoning(call, 30_000 if "owl" in call.passage else 100)
    await run_jobs_serially(client, 5)
    assert (await run_job(client, PARAGRAPH_REQUEST, text="an owl")).text == "an owl"
    await run_jobs_serially(client, 1)

    assert get_max_output_tokens(model.calls[-1]) < 1000


async def test_limit_covers_a_configured_thinking_budget(
    write_config_file, start_worker, client, model
):
    write_config_file(scripted={"extra": {"thinking": {"type": "enabled", "budget_tokens": 3000}}})
    await start_worker()
    await run_jobs_serially(client, 2)

    assert min(map(get_max_output_tokens, model.calls)) > 3000


async def test_configured_context_is_never_exceeded(write_config_file, start_worker, client, model):
    write_config_file(scripted={"context": 2000, "reasoning_effort": "high"})
    await start_worker()
    await run_fold(client, PARAGRAPH * 40, ["proofread"])
    unsplittable_job = await client.fold(PARAGRAPH * 40, [DOCUMENT_STEP])

    assert (await wait_for_failure(unsplittable_job)).code == "too_long"
    assert max(map(count_requested_tokens, model.calls)) <= 2000


async def test_limit_falls_to_the_observed_reasoning_length(start_worker, client, model):
    model.script = MaxTokensCountingProvider(10_000_000, reasoning_tokens=200)
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)
    await run_jobs_serially(client, 2)
    await asyncio.gather(*(run_jobs_serially(client, 2) for _ in range(10)))

    assert len(model.calls) == 22
    assert get_max_output_tokens(model.calls[-1]) < 1200


async def test_limit_is_tighter_once_the_rate_limit_is_known_to_count_it(
    start_worker, client, model
):
    provider = MaxTokensCountingProvider(120_000)
    await start_worker(REDRAFT_TPM=120_000)
    rate_limit_error = build_error_response(429, "You have exceeded token rate limit.")
    model.queue_replies(rate_limit_error, *[provider] * 99)
    assert await run_jobs_serially(client, 1) == [EVENTS_WITHOUT_RETRY]
    jobs = await client.submit_many([PARAGRAPH_REQUEST] * 12)

    assert await asyncio.gather(*map(collect_event_types, jobs)) == [EVENTS_WITHOUT_RETRY] * 12
    limits = [get_max_output_tokens(call) for call in model.calls]
    assert max(limits[2:]) < 0.6 * limits[0]


async def test_hidden_reasoning_is_counted_and_raises_the_limit(worker, client, model):
    billed_token_counts = []

    def reply_with_hidden_reasoning(call):
        response = reply_with_reasoning(call, 900, is_hidden=True)
        billed_token_counts.append(json.loads(response.text)["usage"]["total_tokens"])
        return response

    model.script = reply_with_hidden_reasoning
    first_result = await run_job(client, PARAGRAPH_REQUEST)

    assert (first_result.text, first_result.usage.calls) == (PARAGRAPH.replace("cat", "dog"), 2)
    assert first_result.usage.tokens == sum(billed_token_counts)
    assert (await run_job(client, PARAGRAPH_REQUEST)).usage.calls == 1


async def test_http_400_for_an_exhausted_limit_raises_the_limit(start_worker, client, model):
    message = "Could not finish the message because max_tokens or model output limit was reached."
    model.script = lambda call: (
        build_error_response(400, message) if get_max_output_tokens(call) < 4000 else None
    )
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)

    assert await run_jobs_serially(client, 2) == [EVENTS_WITHOUT_RETRY] * 2
    assert len(model.calls) == 3
