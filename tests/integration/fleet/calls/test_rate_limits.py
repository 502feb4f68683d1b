"""The fleet stays within configured and learned rate limits, and waiting uses no attempt."""

import time

import pytest

from tests.support.providers import RateLimitedProvider
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.simple_jobs import run_fold, submit_jobs, wait_for_results
from tests.support.waiting import wait_for_failure


def hang_on_slow_passage(call):
    return hang_forever() if call.passage == "slow" else None


async def test_configured_limit_applies_to_the_whole_fleet(start_worker, client, model):
    for _ in range(2):
        await start_worker(REDRAFT_RPM=1200)
    started_at = time.monotonic()
    await wait_for_results(await submit_jobs(client, 50))

    assert time.monotonic() - started_at > 47 / 20  # A limit per worker would halve the time.
    assert (await client.status()).limiters["scripted"].rpm == 1200


async def test_token_limit_is_enforced_and_excess_jobs_stay_unclaimed(start_worker, client, model):
    await start_worker(REDRAFT_TPM=60_000)
    started_at = time.monotonic()
    jobs = await submit_jobs(client, 100)
    results = await wait_for_results(jobs[:20])

    assert (await client.status()).waiting["normal"] > 50
    token_count = sum(result.usage.tokens for result in results)
    assert token_count < 1000 * (time.monotonic() - started_at + 1.5)


@pytest.mark.parametrize("sends_headers", [True, False])
async def test_unknown_limit_is_learned_without_using_attempts(
    start_worker, client, model, sends_headers
):
    model.script = provider = RateLimitedProvider(30, sends_headers=sends_headers)
    for _ in range(2):
        await start_worker()
    await wait_for_results(await submit_jobs(client, 90, max_attempts=1))
    # This count depends on how soon the first 429 was read, so it is not asserted.
    initial_rejected_count = provider.rejected_count
    await wait_for_results(await submit_jobs(client, 90, max_attempts=1))

    assert len(provider.served_times) == 180
    assert provider.rejected_count - initial_rejected_count < 15


async def test_group_near_its_cap_does_not_block_the_wait_queue(start_worker, client, model):
    model.script = hang_on_slow_passage
    await start_worker(REDRAFT_RPM=300)
    await client.group("g").set_cap(10)
    await submit_jobs(client, 3, text="slow", group="g")
    await model.wait_until(lambda: model.calls)

    assert len(await wait_for_results(await submit_jobs(client, 3, timeout=5))) == 3


async def test_waiting_near_a_group_cap_does_not_count_towards_the_timeout(worker, client, model):
    model.script = hang_on_slow_passage
    await client.group("g").set_cap(10)
    slow_job = await client.fold("slow", ["fix"], group="g", timeout=3)
    await model.wait_until(lambda: model.calls)
    waiting_job = await client.fold("a cat", ["fix"], group="g", timeout=2)
    await wait_for_failure(slow_job)
    await client.group("g").set_cap(None)

    assert (await waiting_job.result()).status == "done"


async def test_request_larger_than_the_token_limit_fails(start_worker, client, model):
    await start_worker(REDRAFT_TPM=50)

    assert (await wait_for_failure(await client.fold("a cat", ["fix"]))).code == "over_rate_limit"
    assert not model.calls


async def test_call_that_always_gets_429_stops_reducing_the_fleet_rate(worker, client, model):
    headers = {"retry-after-ms": "1"}
    model.script = lambda call: (
        build_error_response(429, headers=headers) if call.passage == "huge" else None
    )

    async def get_rpm_after(call_count):
        await model.wait_until(lambda: len(model.calls) >= call_count)
        return (await client.status()).limiters["scripted"].rpm

    await client.fold("huge", ["fix"])
    earlier_rpm, later_rpm = await get_rpm_after(4), await get_rpm_after(6)

    assert later_rpm >= earlier_rpm > 1000
    await wait_for_results(await submit_jobs(client, 20))


async def test_exhausted_in_flight_budget_uses_no_attempt_and_no_probe(worker, client, model):
    metadata = {"limit_source": "openrouter_in_flight_budget"}
    model.queue_replies(build_error_response(402, "Busy", {"retry-after": "0"}, metadata=metadata))

    assert (await run_fold(client, "a text", ["fix"], max_attempts=1)).usage.calls == 1
    assert not model.get_calls("probe")


async def test_response_refunds_its_permit_while_no_limit_is_known(worker, client, redis):
    await wait_for_results(await submit_jobs(client, 1))
    # Allow one call per 100 s, and extend the cooldown so that the rate cannot rise again.
    reduce_rate_script = """
        local limiter = cmsgpack.unpack(redis.call('GET', KEYS[1]))
        limiter.rate, limiter.calm_until = 0.01, 9e15
        redis.call('SET', KEYS[1], cmsgpack.pack(limiter))
    """
    await redis.eval(reduce_rate_script, 1, "redraft:limiter:scripted")

    for _ in range(3):
        assert (await (await client.fold("a cat", ["fix"])).result(timeout=30)).text == "a cat"
