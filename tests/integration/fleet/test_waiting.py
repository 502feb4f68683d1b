"""Waiting fails no job unless it has a deadline, and a job's status reports its wait reason."""

import time

import pytest

from redraft import InvalidRequest, JobFailed, NotFound
from redraft.fleet.calls.circuit_breaker import CircuitBreakerConfig
from redraft.fleet.worker_config import WorkerConfig
from tests.support.named_requests import build_document, build_requests
from tests.support.providers import ReplyGate, make_serial_script, make_slow_script
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.simple_jobs import wait_for_results
from tests.support.waiting import (
    collect_event_types,
    wait_for_failure,
    wait_for_first_event,
    wait_for_reason,
    wait_until,
)


async def test_waiting_for_the_rate_limit_does_not_count_towards_the_timeout(
    start_worker, client, model
):
    model.script = make_slow_script(0.4)  # So that each document always has a call in flight.
    await start_worker(REDRAFT_RPM=240)
    jobs = await client.submit_many(build_requests(2, build_document, timeout=2))

    assert len(await wait_for_results(jobs)) == 2


async def test_waiting_in_a_serial_server_queue_does_not_count_towards_the_timeout(
    worker, client, model
):
    model.script = make_serial_script(0.1)
    # One call measures the server's latency. In a burst, the worker's CPU time would inflate it.
    await wait_for_results(await client.submit_many(build_requests(1)))
    jobs = await client.submit_many(build_requests(40, timeout=2))

    assert len(await wait_for_results(jobs)) == 40


@pytest.mark.parametrize("headers", [{"retry-after": "6"}, {}], ids=["Retry-After", "no header"])
async def test_exhausted_quota_requeues_jobs_and_fails_none(start_worker, client, model, headers):
    model.script = lambda _: build_error_response(429, "Daily quota reached", headers)
    jobs = await client.submit_many(build_requests(20, timeout=2, max_attempts=1))
    await start_worker(REDRAFT_RPM=1200)

    async def get_hold_end_after_requeue():
        fleet = await client.status()
        return model.calls and not fleet.running and fleet.limiters["scripted"].held_until

    hold_end_ms = await wait_until(get_hold_end_after_requeue)
    status = await jobs[-1].status()
    assert (status.status, status.reason, status.worker) == ("waiting", "limit", None)
    assert status.until >= hold_end_ms
    model.queue_replies()
    assert len(await wait_for_results(jobs)) == 20


async def test_retry_after_applies_to_every_worker_and_is_published_to_observers(
    start_worker, client, model
):
    model.script = lambda _: build_error_response(429, headers={"retry-after": "600"})
    await start_worker()
    await wait_for_reason(await client.fold("a cat", ["fix"]), "limit", worker=None)
    await start_worker()
    later_job = await client.fold("a cat", ["fix"])

    assert (await wait_for_first_event(later_job, "waiting")).until > time.time() * 1000 + 500_000
    assert (len(model.calls), await later_job.log()) == (1, [])


async def test_job_with_request_specific_429_responses_releases_its_slot(
    start_worker, client, model
):
    headers = {"retry-after-ms": "1"}
    model.script = lambda call: (
        build_error_response(429, headers=headers) if call.passage == "huge" else None
    )
    await start_worker(REDRAFT_CONCURRENCY=1)
    huge_job = await client.fold("huge", ["fix"], timeout=2)
    await (await client.fold("a cat", ["fix"])).result()

    assert (await wait_for_reason(huge_job, "limit", worker=None)).until > time.time() * 1000


@pytest.mark.parametrize("wait_cause", ["no worker", "no slot", "a cap", "a quota", "a call"])
@pytest.mark.parametrize("uses_plain_redis", [False, True])
async def test_deadline_fails_a_job_in_every_state(
    start_worker, client, enqueue_raw_job, model, wait_cause, uses_plain_redis
):
    if wait_cause == "a quota":
        model.script = lambda _: build_error_response(429, headers={"retry-after": "99"})
    else:
        model.script = hang_forever
    if wait_cause != "no worker":
        await start_worker(REDRAFT_CONCURRENCY=1)
    if wait_cause == "no slot":
        await wait_for_first_event(await client.fold("a cat", ["fix"]), "started")
    if wait_cause == "a cap":
        await client.group("g").set_cap(0)
    request = {"text": "a", "steps": ["fix"], "deadline": 0.7, "group": "g", "metadata": {"a": []}}
    submitted_at = time.time()
    if uses_plain_redis:
        await enqueue_raw_job("one", request)
    else:
        await client.submit(request | {"job_id": "one"})
    job = client.job("one")

    assert (await wait_for_failure(job)).code == "deadline"
    assert (await job.log())[-1].at >= submitted_at * 1000 + 690
    assert (await job.peek()).metadata == {"a": []}
    expected_in_flight_count = 1 if wait_cause == "no slot" else 0
    await model.wait_until(lambda: model.in_flight_count == expected_in_flight_count)


async def test_deadline_applies_without_an_observer_and_is_reset_by_a_retry(
    start_worker, client, model, redis
):
    model.queue_replies(None, hang_forever)
    await start_worker()
    job = await client.fold("a cat", ["cat -> dog", "dog -> fox"], deadline=1.5)
    ((_, ((_, finished_entry),)),) = await redis.xread({"redraft:finished": 0}, block=30_000)

    assert (finished_entry["error"], await collect_event_types(job)) == (
        "deadline",
        ["started", "revision", "finished"],
    )
    result = await (await job.retry(deadline=60)).result()
    assert (result.text, result.usage.calls) == ("a fox", 1)
    assert not await redis.exists("redraft:deadlines")


async def test_deadline_fails_a_delayed_job_from_plain_redis(worker, client, enqueue_raw_job):
    await enqueue_raw_job("one", {"text": "a", "steps": ["fix"], "deadline": 0.2}, score=4e12)

    assert (await wait_for_failure(client.job("one"))).code == "deadline"


async def test_job_waiting_for_its_group_cap_occupies_no_slot(worker, client, model):
    model.script = hang_forever
    await client.group("g").set_cap(10)
    _, second_job = await client.submit_many(build_requests(2, group="g"))
    await model.wait_until(lambda: model.get_calls("edit"))

    await wait_for_reason(second_job, "cap", worker=None)


async def test_deadline_shorter_than_the_delay_is_rejected(client):
    with pytest.raises(InvalidRequest, match="deadline: 5 s must be greater than delay"):
        await client.fold("a cat", ["fix"], deadline=5, delay=10)


async def test_rate_limited_job_reports_its_wait_until_its_call_is_sent(
    start_worker, client, model
):
    model.script = ReplyGate()
    await start_worker(REDRAFT_RPM=20)
    _, second_job, *_, last_job = await client.submit_many(build_requests(6))

    assert (await wait_for_reason(second_job, "limit")).worker
    assert not (await wait_for_reason(last_job, "limit")).worker
    await model.wait_until(lambda: len(model.calls) == 2)
    assert (await second_job.status()).status == "running"


def build_breaker_config(**fields):
    return WorkerConfig(circuit_breaker=CircuitBreakerConfig(**fields))


async def test_unresponsive_provider_is_an_outage(start_worker, client, model):
    model.script = gate = ReplyGate()
    worker = await start_worker(config=build_breaker_config(min_silence_timeout_seconds=0.3))
    job = await client.fold("a cat", ["cat -> dog", "dog -> fox"], max_attempts=1)

    assert "did not respond" in (await wait_for_reason(job, "outage")).detail
    assert "did not respond" in worker.build_report().paused["scripted"]
    gate.release()
    assert (await job.result()).text == "a fox"
    assert len(model.get_calls("edit")) == 2


async def test_hung_calls_are_abandoned_after_the_provider_recovers(start_worker, client, model):
    model.script = hang_forever
    await start_worker(config=build_breaker_config(min_silence_timeout_seconds=0.3))
    job = await client.fold("a cat", ["cat -> dog"], max_attempts=1)
    await wait_for_reason(job, "outage")
    model.queue_replies()

    assert (await job.result()).text == "a dog"


async def test_slow_call_is_not_an_outage_if_probes_succeed(start_worker, client, model):
    model.script = ReplyGate(lambda call: call.kind == "edit")
    worker = await start_worker(config=build_breaker_config(min_silence_timeout_seconds=1))
    job = await client.fold("a cat", ["fix"])
    await model.wait_until(lambda: len(model.get_calls("probe")) == 2)

    assert ((await job.status()).status, worker.build_report().paused) == ("running", {})


async def test_evicted_result_raises_not_found(worker, client, redis):
    job = await client.fold("a cat", ["fix"], job_id="one")
    await job.result()
    await redis.delete("arq:result:one")

    with pytest.raises(NotFound):
        await job.result()


@pytest.mark.parametrize("state", ["waiting", "running", "capped"])
async def test_job_whose_keys_were_deleted_fails_as_expired(
    start_worker, client, redis, model, state
):
    model.queue_replies(hang_forever)
    await client.group("g").set_cap(0 if state == "capped" else None)
    job = await client.fold("a cat", ["fix"], job_id="lost", group="g")
    if state != "waiting":
        await start_worker(REDRAFT_LEASE=1)
        await wait_until(lambda: redis.exists("redraft:held:group:g", "redraft:log:lost"))
    await redis.delete(*await redis.keys("*:lost"))
    with pytest.raises((NotFound, JobFailed)):
        await job.result()

    await client.group("g").set_cap(None)
    await start_worker(REDRAFT_LEASE=1)
    await wait_until(lambda: redis.exists("arq:result:lost"))
    assert (await wait_for_failure(job)).code == "expired"
