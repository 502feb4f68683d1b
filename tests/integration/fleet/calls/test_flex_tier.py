"""Calls on the flex service tier: their price, capacity errors and long latency."""

import asyncio

import pytest

from redraft.config.settings import DEFAULT_OPENAI_MODEL
from tests.support.billing import make_usage_script
from tests.support.providers import ReplyGate
from tests.support.scripted_model import build_error_response
from tests.support.simple_jobs import CAT_REQUEST, EVENTS_WITHOUT_RETRY, run_job, wait_for_results
from tests.support.waiting import collect_event_types

FLEX_REQUEST = CAT_REQUEST | {"tier": "flex"}


def make_flex_error_script(status, message):
    return lambda call: build_error_response(status, message) if is_flex_call(call) else None


def is_flex_call(call):
    return "service_tier" in call.body


async def test_flex_call_is_billed_at_the_tier_in_its_response(start_worker, client, model):
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)
    costs_by_tier = {}
    for tier in ("flex", "default"):
        model.script = make_usage_script(1000, 100, service_tier=tier)
        costs_by_tier[tier] = (await run_job(client, FLEX_REQUEST)).usage.cost

    assert costs_by_tier["flex"] == pytest.approx(costs_by_tier["default"] / 2)
    assert {call.body["service_tier"] for call in model.calls} == {"flex"}


async def test_full_flex_tier_uses_no_attempt_and_does_not_reduce_the_rate(
    start_worker, client, model
):
    model.script = make_flex_error_script(429, "Resource Unavailable")
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)
    jobs = await client.submit_many([FLEX_REQUEST | {"max_attempts": 1}] * 10)
    await model.wait_until(lambda: len(model.calls) >= 20)

    assert (await run_job(client, CAT_REQUEST)).text == "a dog"
    limiter = (await client.status()).limiters[DEFAULT_OPENAI_MODEL]
    assert (limiter.rpm, limiter.held_until) == (None, None)
    model.queue_replies()
    assert await asyncio.gather(*map(collect_event_types, jobs)) == [EVENTS_WITHOUT_RETRY] * 10


async def test_slow_flex_calls_leave_slots_free_and_do_not_time_out(start_worker, client, model):
    model.script = gate = ReplyGate(is_flex_call)
    await start_worker(
        REDRAFT_MODEL=DEFAULT_OPENAI_MODEL, REDRAFT_CONCURRENCY=4, REDRAFT_CALL_TIMEOUT=0.2
    )
    jobs = await client.submit_many([FLEX_REQUEST | {"timeout": 1}] * 8)
    await model.wait_until(lambda: model.in_flight_count == 3)

    assert (await run_job(client, CAT_REQUEST, delay=1.5)).text == "a dog"
    gate.release()
    await wait_for_results(jobs)
    assert len(model.calls) == 9


async def test_model_without_a_flex_tier_is_called_on_its_default_tier(start_worker, client, model):
    model.script = make_flex_error_script(400, "Flex is not available for this model.")
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)

    assert await collect_event_types(await client.submit(FLEX_REQUEST)) == EVENTS_WITHOUT_RETRY
