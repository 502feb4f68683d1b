"""The calls in flight on a killed worker are counted, so caps and budgets are enforced."""

import json

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.billing import (
    PRICE,
    BillingProvider,
    assert_totals_equal,
    assert_within_one_call,
    make_group_request,
    wait_until_capped,
)
from tests.support.processes import find_free_port
from tests.support.scripted_model import hang_forever
from tests.support.waiting import wait_for_failure, wait_until


@pytest.fixture
def config_file(write_config_file):
    return write_config_file(scripted={"price": PRICE})


async def test_call_of_a_killed_worker_is_counted_by_the_worker_that_recovers_its_job(
    start_worker_process, client, model, config_file
):
    variables = {"REDRAFT_LEASE": 1, "REDRAFT_CONFIG": config_file}
    model.queue_replies(hang_forever, hang_forever)
    first_worker = await start_worker_process(**variables)
    job = await client.submit(make_group_request())
    await model.wait_until(lambda: model.in_flight_count)
    await first_worker.kill()
    port = find_free_port()
    await start_worker_process(**variables, REDRAFT_HEALTH_PORT=port)
    await model.wait_until(lambda: len(model.calls) == 2)
    usage = (await job.status()).usage
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    cost_family = next(family for family in families if family.name == "redraft_cost_dollars")

    assert usage.calls == 1
    assert usage.cost > 0
    assert cost_family.samples[0].value == pytest.approx(usage.cost)
    await assert_totals_equal(client, usage)


@pytest.mark.parametrize("reply_count", [0, 5])
@pytest.mark.parametrize("limit_name", ["cap", "max_cost"])
async def test_limit_is_enforced_across_a_crash(
    config_file,
    start_worker_process,
    start_worker,
    client,
    model,
    redis,
    limit_name,
    reply_count,
):
    async def hang_later_calls(call, _usage):
        if call not in model.calls[:reply_count]:
            await hang_forever()

    async def are_all_reserved_calls_hanging():
        reservations = json.loads(await redis.hget(f"redraft:state:{job.id}", "reservations"))
        return len(reservations) == len(model.calls) - reply_count

    model.script = provider = BillingProvider(2, 2, replace_response=hang_later_calls)
    first_worker = await start_worker_process(REDRAFT_LEASE=1, REDRAFT_CONFIG=config_file)
    await client.group("g").set_cap(cost=0.4 if limit_name == "cap" else None)
    max_cost = 0.4 if limit_name == "max_cost" else None
    job = await client.submit(make_group_request(section_count=100, max_cost=max_cost))
    await model.wait_until(lambda: len(model.calls) > reply_count + 1)
    await wait_until(are_all_reserved_calls_hanging)
    await first_worker.kill()
    provider.replace_response = None
    await start_worker(REDRAFT_LEASE=1)
    await (wait_for_failure(job) if max_cost else wait_until_capped(client))

    assert_within_one_call(provider.bills_by_unit["cost"], 0.4)
