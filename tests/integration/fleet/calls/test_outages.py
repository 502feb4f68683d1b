"""A provider outage pauses its model and fails no job. One job's errors are not an outage."""

import asyncio

import pytest

from tests.support.providers import ReplyGate
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.simple_jobs import (
    EVENTS_WITHOUT_RETRY,
    PARAGRAPH_REQUEST,
    submit_jobs,
    wait_for_results,
)
from tests.support.waiting import (
    collect_event_types,
    wait_for_failure,
    wait_for_first_event,
    wait_until,
)

PROBE_OUTPUT_TOKENS = 16


@pytest.mark.parametrize(
    "script",
    [
        lambda _: build_error_response(500),
        lambda _: build_error_response(401, "\ud83d"),
        lambda _: build_error_response(429, type="insufficient_quota"),
    ],
    ids=["server error", "invalid key", "no credit"],
)
async def test_provider_outage_does_not_fail_jobs(start_worker, client, model, script):
    model.script = script
    jobs = await submit_jobs(client, 30, max_attempts=1, timeout=3)
    await start_worker(REDRAFT_CONCURRENCY=5, REDRAFT_LEASE=3)

    assert "HTTP" in (await wait_for_first_event(jobs[-1], "waiting")).reason
    assert (await client.status()).workers[0].paused
    # Four probes take longer than the jobs' timeout.
    await model.wait_until(lambda: len(model.get_calls("probe")) == 4)
    assert len(model.get_calls("edit")) == 5
    model.queue_replies()
    await wait_for_results(jobs)


async def test_outage_does_not_fail_the_backlog_of_a_worker_with_one_slot(
    start_worker, client, model
):
    model.script = lambda _: build_error_response(500)
    jobs = await submit_jobs(client, 3, max_attempts=1)
    await start_worker(REDRAFT_CONCURRENCY=1)

    assert "HTTP 500" in (await wait_for_first_event(jobs[-1], "waiting")).reason
    model.queue_replies()
    await wait_for_results(jobs)


async def test_hung_provider_does_not_fail_a_backlog_of_jobs_with_short_timeouts(
    start_worker, client, model
):
    model.script = gate = ReplyGate()
    jobs = await submit_jobs(client, 20, timeout=1)
    await start_worker(REDRAFT_CONCURRENCY=4, REDRAFT_CALL_TIMEOUT=3)

    assert "did not respond" in (await wait_for_first_event(jobs[-1], "waiting")).reason
    gate.release()
    await wait_for_results(jobs[8:])


@pytest.mark.parametrize(
    ("status", "message", "error_type"),
    [
        (400, "You have reached your specified API usage limits.", "invalid_request_error"),
        (400, "Budget has been exceeded! Current cost: 10.2, Max budget: 10", "budget_exceeded"),
        (429, "Budget has been exceeded! Current cost: 10.2, Max budget: 10", "budget_exceeded"),
        (400, "This workspace is under review.", "something_new"),
    ],
)
async def test_rejection_of_every_call_pauses_the_backlog(
    worker, client, model, status, message, error_type
):
    model.script = lambda _: build_error_response(status, message, type=error_type)
    jobs = await client.submit_many([PARAGRAPH_REQUEST | {"max_attempts": 1}] * 20)
    await model.wait_until(lambda: len(model.get_calls("probe")) >= 2)

    assert message in (await wait_for_first_event(jobs[0], "waiting")).reason
    model.queue_replies()
    assert await asyncio.gather(*map(collect_event_types, jobs)) == [EVENTS_WITHOUT_RETRY] * 20


async def test_http_400_for_one_job_fails_only_that_job(worker, client, model):
    model.script = lambda call: build_error_response(400, "odd") if "owl" in call.passage else None
    requests = [PARAGRAPH_REQUEST | {"text": "an owl"}, PARAGRAPH_REQUEST]
    rejected_job, accepted_job = await client.submit_many(requests)

    assert (await wait_for_failure(rejected_job)).code == "model_error"
    assert await collect_event_types(accepted_job) == EVENTS_WITHOUT_RETRY


@pytest.mark.parametrize(
    ("job_status", "build_small_call_response"),
    [
        (402, lambda: None),
        (503, lambda: build_error_response(429, headers={"retry-after-ms": "1"})),
    ],
    ids=["low credit", "probe is rate limited"],
)
async def test_outage_is_detected_although_small_calls_get_another_response(
    start_worker, client, model, job_status, build_small_call_response
):
    def fail_large_calls(call):
        if call.body["max_tokens"] > PROBE_OUTPUT_TOKENS:
            return build_error_response(job_status)
        return build_small_call_response()

    model.script = fail_large_calls
    jobs = await submit_jobs(client, 5, max_attempts=1)
    await start_worker()
    await model.wait_until(lambda: len(model.get_calls("probe")) == 3)
    model.queue_replies()

    assert len(await wait_for_results(jobs)) == 5


async def test_model_resumes_after_the_job_that_exceeds_the_credit_is_cancelled(
    worker, client, model
):
    model.script = lambda call: (
        build_error_response(402) if call.body["max_tokens"] > 1000 else None
    )
    large_job = await client.fold("A long text. " * 200, ["fix"])
    await model.wait_until(lambda: len(model.get_calls("probe")) == 2)
    await large_job.cancel()

    assert len(await wait_for_results(await submit_jobs(client, 3))) == 3


async def test_probe_in_the_queue_of_a_busy_server_is_not_an_outage(start_worker, client, model):
    gate = ReplyGate()

    def reply_like_a_busy_server(call):
        if call.kind == "probe":
            return hang_forever()
        return build_error_response(500) if call.passage == "bad" else gate(call)

    model.script = reply_like_a_busy_server
    await start_worker(REDRAFT_CALL_TIMEOUT=3)
    other_jobs = await submit_jobs(client, 3)
    failing_job = await client.fold("bad", ["fix"], max_attempts=1)
    await model.wait_until(lambda: model.get_calls("probe"))
    gate.release()
    await wait_for_results(other_jobs)

    assert (await wait_for_failure(failing_job)).code == "model_error"
    assert sum(call.passage == "bad" for call in model.calls) == 1


async def test_job_waits_for_an_unreachable_server(worker, client, model):
    await model.stop()
    job = await client.fold("a cat", ["fix"], max_attempts=1)

    assert "cannot reach the model" in (await wait_for_first_event(job, "waiting")).reason
    await model.start(model.port)
    assert (await job.result()).status == "done"


async def test_jobs_that_always_get_http_500_fail_without_pausing_the_model(worker, client, model):
    model.script = lambda call: build_error_response(500) if call.passage == "bad" else None
    failing_jobs = await submit_jobs(client, 4, text="bad", max_attempts=2)

    assert {(await wait_for_failure(job)).code for job in failing_jobs} == {"model_error"}
    assert len(model.get_calls("edit")) == 8
    await wait_for_results(await submit_jobs(client, 5))


async def test_paused_model_does_not_delay_another_model(start_worker, client, model):
    model.script = lambda call: build_error_response(404) if call.body["model"] == "other" else None
    await start_worker(REDRAFT_MODELS="other", REDRAFT_CONCURRENCY=3)
    paused_jobs = await submit_jobs(client, 20, model="other")
    await wait_for_results(await submit_jobs(client, 5))

    async def are_all_waiting_for_the_model():
        return {(await job.status()).reason for job in paused_jobs} <= {"limit", "outage"}

    await wait_until(are_all_waiting_for_the_model)
    fleet = await client.status()
    assert (fleet.waiting["normal"] + fleet.running, fleet.held) == (20, 0)
    assert 0 < fleet.oldest_wait < 60
    model.queue_replies()
    await wait_for_results(paused_jobs)
