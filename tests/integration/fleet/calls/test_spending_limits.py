"""What the provider bills exceeds a group's cap or a job's budget by at most one call."""

import asyncio
import random

import pytest

from redraft.config.models import ModelConfig
from redraft.config.settings import DEFAULT_OPENAI_MODEL
from redraft.llm.prices import ModelPricing
from redraft.protocol.usage_counters import NANODOLLARS_PER_DOLLAR
from tests.support.billing import (
    PRICE,
    BillingProvider,
    assert_within_one_call,
    make_document,
    make_group_request,
    wait_until_capped,
)
from tests.support.scripted_model import build_completion, build_error_response, hang_forever
from tests.support.simple_jobs import run_fold
from tests.support.waiting import wait_for_failure

LIMITS_BY_UNIT = {"cost": 0.3, "tokens": 60_000}


@pytest.fixture(autouse=True)
def config_file(write_config_file):
    return write_config_file(scripted={"price": PRICE})


def create_random_provider(seed):
    rng = random.Random(seed)
    return BillingProvider(
        input_ratio=rng.choice([1, 2, 3, 10]),
        output_ratio=rng.choice([1, 2]),
        max_reasoning_tokens=rng.choice([0, 0, 1500]),
        seed=seed,
    )


@pytest.mark.parametrize("seed", range(12))
async def test_group_cap_is_enforced_from_a_cold_start(start_worker, client, model, seed):
    model.script = provider = create_random_provider(seed)
    unit, section_count = ("cost", "tokens")[seed % 2], (1, 4, 60)[seed % 3]
    await client.group("g").set_cap(**{unit: LIMITS_BY_UNIT[unit]})
    await client.submit_many([make_group_request(section_count)] * (180 // section_count))
    for _ in range(1 + seed % 4):
        await start_worker()
    counts = await wait_until_capped(client)

    assert_within_one_call(provider.bills_by_unit[unit], LIMITS_BY_UNIT[unit], min_fraction=1)
    assert getattr(counts, unit) == pytest.approx(sum(provider.bills_by_unit[unit]))
    assert counts.failed == 0


@pytest.mark.parametrize("seed", range(8))
async def test_job_budget_is_enforced_from_a_cold_start(worker, client, model, seed):
    model.script = provider = create_random_provider(seed)
    unit, bound = (("cost", "max_cost"), ("tokens", "token_budget"))[seed % 2]
    job = await client.fold(make_document(120), ["proofread"], **{bound: LIMITS_BY_UNIT[unit]})

    assert (await wait_for_failure(job)).code == bound
    assert_within_one_call(provider.bills_by_unit[unit], LIMITS_BY_UNIT[unit])
    assert getattr((await job.peek()).usage, unit) == pytest.approx(
        sum(provider.bills_by_unit[unit])
    )


async def test_job_that_needs_90_percent_of_max_cost_finishes(worker, client, model):
    model.script = BillingProvider(input_ratio=2)
    cost = (await run_fold(client, make_document(30), ["proofread"])).usage.cost
    result = await run_fold(client, make_document(30), ["proofread"], max_cost=cost / 0.9)

    assert result.usage.cost == cost


async def test_group_cap_is_enforced_if_usage_grows_after_calibration(worker, client, model):
    await run_fold(client, make_document(8), ["proofread"])
    model.script = provider = BillingProvider(input_ratio=3, output_ratio=2.5, latency_seconds=0.1)
    await client.group("g").set_cap(cost=0.2)
    await client.submit_many([make_group_request()] * 100)
    await wait_until_capped(client)

    assert_within_one_call(provider.bills_by_unit["cost"], 0.2)


async def test_group_cap_counts_the_cache_write_surcharge(start_worker, client, model):
    config = ModelConfig(DEFAULT_OPENAI_MODEL, DEFAULT_OPENAI_MODEL, model.url)
    rates = ModelPricing(config).get_rates()
    dollars_per_million = rates.scale(1e6 / NANODOLLARS_PER_DOLLAR)
    model.script = provider = BillingProvider(
        input_ratio=4,
        price={"input": dollars_per_million.input, "output": dollars_per_million.output},
        cache_write_price=dollars_per_million.cache_write,
    )
    cap_dollars = rates.compute_cost(60_000, 10_000) / NANODOLLARS_PER_DOLLAR
    await client.group("g").set_cap(cost=cap_dollars)
    await client.submit_many([make_group_request()] * 100)
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)
    counts = await wait_until_capped(client)

    assert rates.cache_write > rates.input
    assert_within_one_call(provider.bills_by_unit["cost"], cap_dollars)
    assert counts.cost == pytest.approx(sum(provider.bills_by_unit["cost"]))


@pytest.mark.parametrize("role", ["fallback", "escalate"])
async def test_group_cap_is_enforced_on_a_more_expensive_second_model(
    write_config_file, start_worker, client, model, second_model, role
):
    price = {"input": 20, "output": 100}
    write_config_file(
        scripted={"price": {"input": 0, "output": 0}, role: "large"},
        large={"price": price, "base_url": second_model.url},
    )
    model.script = lambda _: (
        build_error_response(503) if role == "fallback" else build_completion("")
    )
    second_model.script = provider = BillingProvider(input_ratio=2, price=price)
    await client.group("g").set_cap(cost=1)
    await client.submit_many([make_group_request(max_attempts=2)] * 60)
    await start_worker()
    await wait_until_capped(client)

    assert_within_one_call(provider.bills_by_unit["cost"], 1)


async def test_group_cap_is_enforced_for_agents(start_worker, client, model):
    model.script = provider = BillingProvider(input_ratio=3, max_reasoning_tokens=500)
    await client.group("g").set_cap(cost=0.1)
    await client.submit_many([{"kind": "agent", "message": "hi", "group": "g"}] * 80)
    await asyncio.gather(start_worker(), start_worker())
    await wait_until_capped(client)

    assert_within_one_call(provider.bills_by_unit["cost"], 0.1)


async def test_cap_far_above_the_usage_does_not_limit_concurrency(start_worker, client, model):
    model.script = hang_forever
    await client.group("g").set_cap(cost=20)
    await start_worker()
    await client.submit(make_group_request(section_count=20))

    await model.wait_until(lambda: model.in_flight_count >= 20)
    assert (await client.group("g").counts()).cost == 0


async def test_group_cap_stops_calls_that_are_billed_and_then_fail(start_worker, client, model):
    async def time_out_at_gateway(_call, _usage):
        return build_error_response(504)

    model.script = provider = BillingProvider(2, 2, replace_response=time_out_at_gateway)
    await client.group("g").set_cap(cost=0.05)
    await client.submit_many([make_group_request()] * 60)
    await start_worker()
    counts = await wait_until_capped(client)

    assert sum(provider.bills_by_unit["cost"]) <= min(
        counts.cost, 0.05 + max(provider.bills_by_unit["cost"])
    )
