"""A model's fallback serves its calls during an outage."""

import asyncio

import pytest

from tests.support.providers import reply_unavailable
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.simple_jobs import CAT_REQUEST, DOCUMENT_STEP, collect_revision_models
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def config_file(write_config_file, second_model):
    return write_config_file(scripted={"fallback": "spare"}, spare={"base_url": second_model.url})


async def test_fallback_serves_jobs_until_the_primary_model_recovers(start_worker, client, model):
    async def has_active_fallbacks(expected_fallbacks):
        reports = (await client.status()).workers
        return [report.stand_ins for report in reports] == [expected_fallbacks]

    model.script = reply_unavailable
    await start_worker()
    request = CAT_REQUEST | {"max_attempts": 1, "cache": True}
    jobs = await client.submit_many([request] * 20)

    assert await asyncio.gather(*map(collect_revision_models, jobs)) == [[["spare"]]] * 20
    await wait_until(lambda: has_active_fallbacks({"scripted": "spare"}))
    model.queue_replies()
    await wait_until(lambda: has_active_fallbacks({}))
    assert await collect_revision_models(await client.submit(request)) == [["scripted"]]


@pytest.mark.parametrize(("status", "tier"), [(502, "standard"), (503, "flex")])
async def test_error_of_a_single_job_activates_the_fallback(
    start_worker, client, model, status, tier
):
    model.script = lambda _: build_error_response(status)
    await start_worker()
    job = await client.fold("a cat", ["fix"], tier=tier, max_attempts=1)

    assert await collect_revision_models(job) == [["spare"]]


async def test_jobs_that_the_fallback_cannot_serve_wait_for_the_primary_model(
    write_config_file, start_worker, client, model, second_model
):
    async def are_both_jobs_deferred():
        return (await client.status()).deferred == 2

    write_config_file(
        scripted={"fallback": "spare", "price": {"input": 0, "output": 0}},
        spare={"base_url": second_model.url, "context": 1000},
    )
    await start_worker()
    await client.group("capped").set_cap(cost=5)
    model.script = reply_unavailable
    long_job = await client.fold("A cat sat. " * 500, [DOCUMENT_STEP])
    capped_job = await client.fold("a cat", ["fix"], group="capped")
    await wait_until(are_both_jobs_deferred)
    model.queue_replies()

    assert await collect_revision_models(long_job) == [["scripted"]]
    assert await collect_revision_models(capped_job) == [["scripted"]]


async def test_hung_model_activates_the_fallback(start_worker, client, model):
    model.script = hang_forever
    await start_worker(REDRAFT_CALL_TIMEOUT=0.5)
    jobs = await client.submit_many([CAT_REQUEST] * 3)

    assert await asyncio.gather(*map(collect_revision_models, jobs)) == [[["spare"]]] * 3


async def test_jobs_wait_while_every_model_in_a_fallback_cycle_is_down(
    write_config_file, start_worker, client, model, second_model
):
    write_config_file(
        scripted={"fallback": "spare"}, spare={"base_url": second_model.url, "fallback": "scripted"}
    )
    model.script = second_model.script = reply_unavailable
    await start_worker()
    job = await client.submit(CAT_REQUEST | {"max_attempts": 1})
    await second_model.wait_until(lambda: len(second_model.get_calls("probe")) >= 2)
    model.queue_replies()

    assert await collect_revision_models(job) == [["scripted"]]
