"""Unknown prices, and the enforcement of `max_cost` and of a group's cost cap."""

import pytest

from redraft import InvalidRequest
from tests.support.billing import LONG_TEXT, PRICED_MODEL, make_usage_script, wait_until_capped
from tests.support.providers import ReplyGate, reply_with_reasoning
from tests.support.scripted_model import hang_forever
from tests.support.simple_jobs import CAT_REQUEST, run_fold, run_job, wait_for_results
from tests.support.waiting import wait_for_failure, wait_for_first_event

GROUP_REQUEST = CAT_REQUEST | {"group": "g"}


async def test_one_unpriced_call_makes_every_total_that_includes_it_unknown(
    write_config_file, start_worker, client
):
    write_config_file(priced=PRICED_MODEL)
    await start_worker()
    job = await client.fold("a cat", [{"instruction": "fix", "model": "priced"}, "fix"], group="g")

    assert (await job.result()).usage.cost is None
    assert (await wait_for_first_event(job, "revision", n=1)).usage.cost > 0
    assert (await client.group("g").counts()).cost is None
    assert (await client.status()).cost_today["scripted"] is None


async def test_abandoned_call_to_a_free_model_keeps_the_cost_known(
    write_config_file, start_worker, client, model
):
    write_config_file(scripted={"price": {"input": 0, "output": 0}})
    model.script = hang_forever
    await start_worker()
    job = await client.submit(GROUP_REQUEST)
    await model.wait_until(lambda: model.in_flight_count)
    await job.cancel()
    counts = await client.group("g").counts()

    assert counts.tokens > 0
    assert counts.cost == 0


async def test_max_cost_is_enforced_for_concurrent_sections(
    write_config_file, start_worker, client, model
):
    write_config_file(scripted=PRICED_MODEL)
    model.script = lambda call: reply_with_reasoning(call, 0)
    await start_worker()
    full_usage = (await run_fold(client, LONG_TEXT, ["proofread"])).usage
    job = await client.fold(LONG_TEXT, ["proofread"], max_cost=full_usage.cost / 2)

    assert (await wait_for_failure(job)).code == "max_cost"
    partial_usage = (await job.peek()).usage
    assert full_usage.cost / 4 < partial_usage.cost <= full_usage.cost / 2
    retry_usage = (await (await job.retry(max_cost=full_usage.cost)).result()).usage
    assert partial_usage.calls + retry_usage.calls <= full_usage.calls + 1


async def test_max_cost_includes_the_usage_on_an_earlier_worker(
    write_config_file, start_worker, client, model
):
    gate = ReplyGate(lambda _: len(model.calls) == 2)
    reply_with_usage = make_usage_script(100, 1000)

    async def delay_second_reply(call):
        await gate(call)
        return reply_with_usage(call)

    write_config_file(scripted=PRICED_MODEL)
    model.script = delay_second_reply
    first_worker = await start_worker()
    job = await client.fold("a cat", ["one", "two", "three"], max_cost=0.0205)
    await model.wait_until(lambda: len(model.calls) == 2)
    first_worker.stop()
    gate.release()
    await start_worker()

    assert ((await wait_for_failure(job)).code, len(model.calls)) == ("max_cost", 2)


@pytest.mark.parametrize(
    "model_table", [{}, PRICED_MODEL | {"fallback": "b"}, PRICED_MODEL | {"escalate": "b"}]
)
async def test_max_cost_is_rejected_unless_every_reachable_model_has_a_price(
    write_config_file, start_worker, client, model, model_table
):
    write_config_file(scripted=model_table, b={})
    await start_worker()
    failure = await wait_for_failure(await client.submit(CAT_REQUEST | {"max_cost": 1}))

    assert (failure.code, model.calls) == ("invalid_request", [])
    assert "price" in failure.message


async def test_max_cost_is_enforced_if_the_server_ignores_the_flex_tier(
    write_config_file, start_worker, client, model
):
    write_config_file(scripted=PRICED_MODEL)
    model.script = lambda call: reply_with_reasoning(call, 0)
    await start_worker()
    job = await client.fold(LONG_TEXT, ["proofread"], tier="flex", max_cost=0.03)

    assert (await wait_for_failure(job)).code == "max_cost"
    assert (await job.peek()).usage.cost <= 0.03
    with pytest.raises(InvalidRequest, match="max_cost"):
        await client.fold(LONG_TEXT, ["proofread"], max_cost=float("nan"))


async def test_group_waits_at_its_cost_cap(write_config_file, start_worker, client, model):
    write_config_file(scripted=PRICED_MODEL)
    await start_worker()
    job_cost = (await run_job(client, CAT_REQUEST)).usage.cost
    await client.group("g").set_cap(cost=10 * job_cost)
    jobs = await client.submit_many([GROUP_REQUEST] * 40)

    assert 10 * job_cost <= (await wait_until_capped(client)).cost <= 12 * job_cost
    await client.group("g").set_cap(cost=None)
    await wait_for_results(jobs)
    assert len(model.calls) == 41


async def test_cost_cap_is_enforced_despite_unexpected_reasoning(
    write_config_file, start_worker, client, model
):
    write_config_file(scripted=PRICED_MODEL | {"reasoning_effort": "high"})
    model.script = lambda call: reply_with_reasoning(call, 1500)
    await client.group("g").set_cap(cost=0.05)
    await client.submit_many([GROUP_REQUEST] * 60)
    await start_worker()

    assert (await wait_until_capped(client)).cost < 0.09


async def test_cost_cap_requires_a_priced_model(start_worker, client, model):
    await client.group("early").set_cap(cost=1)
    await start_worker()
    failure = await wait_for_failure(await client.submit(CAT_REQUEST | {"group": "early"}))

    assert (failure.code, model.calls) == ("invalid_request", [])
    with pytest.raises(InvalidRequest, match="price"):
        await client.group("late").set_cap(cost=1)
