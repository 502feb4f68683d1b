"""Every call that may be billed is counted, and counted equally in every total."""

from functools import partial

import pytest
from aiohttp import web

from tests.support.billing import (
    PRICE,
    BillingProvider,
    assert_totals_equal,
    assert_within_one_call,
    make_document,
    make_group_request,
)
from tests.support.scripted_model import (
    build_completion,
    build_error_response,
    estimate_usage,
    hang_forever,
)
from tests.support.simple_jobs import run_fold, run_job, wait_for_results
from tests.support.tools import build_stream_chunk, build_stream_response
from tests.support.waiting import wait_for_failure, wait_for_first_event, wait_until

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}


class DroppedConnection(web.StreamResponse):
    """Sends the start of a body, and closes the connection."""

    async def prepare(self, request):
        self.content_length = 1000
        writer = await super().prepare(request)
        await self.write(b'{"choices": [{"mess')
        request.transport.close()
        return writer


FAILURES_WITHOUT_USAGE = {
    "504": lambda: build_error_response(504),
    "502": lambda: web.Response(status=502, text="<html>Bad gateway</html>"),
    "524": lambda: build_error_response(524),
    "truncated json": lambda: web.Response(text='{"choices": [{', content_type="application/json"),
    "dropped connection": DroppedConnection,
    "error under 200": lambda: build_error_response(200, code=502),
    "interrupted reply": lambda: build_completion("Para", "aborted"),
}
FAILURES_WITH_USAGE = {
    "no choices": lambda: web.json_response({"usage": USAGE}),
    "empty choices": lambda: web.json_response({"choices": [], "usage": USAGE}),
    "interrupted reply": lambda: build_completion("Para", "aborted", USAGE),
    "error under 200": lambda: web.json_response({"error": {"code": 429}, "usage": USAGE}),
    "error under 500": lambda: web.json_response({"error": "x", "usage": USAGE}, status=500),
}


@pytest.fixture(autouse=True)
def config_file(write_config_file):
    return write_config_file(scripted={"price": PRICE})


async def has_group_usage(client):
    return (await client.group("g").counts()).tokens > 0


async def wait_for_final_usage(job):
    """Return the job's usage, whether it succeeds, fails or is cancelled."""
    return (await wait_for_first_event(job, "finished")).result.usage


@pytest.mark.parametrize("failure_name", FAILURES_WITHOUT_USAGE)
async def test_failed_call_is_counted_like_an_identical_completed_call(
    worker, client, model, failure_name
):
    async def fail_second_call(_call, _usage):
        return FAILURES_WITHOUT_USAGE[failure_name]() if len(model.calls) == 2 else None

    model.script = provider = BillingProvider(2, 2, replace_response=fail_second_call)
    job = await client.submit(make_group_request(steps=["proofread"] * 2))
    usage = (await job.result()).usage

    assert usage.calls == 3
    assert usage.cost == pytest.approx(sum(provider.bills_by_unit["cost"]), rel=0.02)
    assert [event.usage.calls for event in await job.log() if event.type == "revision"] == [1, 2]
    await assert_totals_equal(client, usage, worker)


@pytest.mark.parametrize("failure_name", FAILURES_WITH_USAGE)
async def test_failed_call_is_counted_at_its_reported_usage(worker, client, model, failure_name):
    model.queue_replies(FAILURES_WITH_USAGE[failure_name]())
    job = await client.submit(make_group_request(max_attempts=1))
    await wait_for_failure(job)
    usage = (await job.peek()).usage

    assert (usage.calls, usage.tokens, usage.cost) == (1, 1100, 0.003)
    await assert_totals_equal(client, usage, worker)


@pytest.mark.parametrize("final_events", [[], [{"error": {"code": 429, "message": "Slow down"}}]])
async def test_interrupted_stream_is_counted(worker, client, model, final_events):
    model.queue_replies(build_stream_response(build_stream_chunk(content="Goodb"), *final_events))
    usage = (await (await client.agent("hi", stream=True, group="g")).result()).usage

    assert usage.calls == 2
    await assert_totals_equal(client, usage, worker)


@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 429, 500, 503, 529])
async def test_rejected_call_is_not_counted(worker, client, model, status):
    model.queue_replies(build_error_response(status, headers={"retry-after": "0"}))
    usage = await wait_for_final_usage(await client.submit(make_group_request()))

    assert usage.calls == len(model.get_calls("edit")) - 1
    await assert_totals_equal(client, usage, worker)


async def test_refused_connection_is_not_counted(worker, client, model):
    await model.stop()
    job = await client.submit(make_group_request())
    await wait_for_first_event(job, "waiting")
    await model.start(model.port)
    usage = (await job.result()).usage

    assert usage.calls == 1
    await assert_totals_equal(client, usage, worker)


@pytest.mark.parametrize("cause", ["deadline", "timeout", "call timeout", "cancel"])
async def test_abandoned_calls_are_counted(start_worker, client, model, cause):
    model.script = provider = BillingProvider(2, 2, replace_response=lambda *_: hang_forever())
    worker = await start_worker(REDRAFT_CALL_TIMEOUT=1 if cause == "call timeout" else 60)
    fields = {cause: 1} if cause in ("deadline", "timeout") else {"max_attempts": 1}
    job = await client.submit(make_group_request(section_count=3, **fields))
    await model.wait_until(lambda: model.in_flight_count == 3)
    if cause == "cancel":
        await job.cancel()
    usage = await wait_for_final_usage(job)
    await model.wait_until(lambda: model.in_flight_count == 0)

    assert usage.calls == 3
    assert 1 <= usage.cost / sum(provider.bills_by_unit["cost"]) < 2
    await assert_totals_equal(client, usage, worker)


@pytest.mark.parametrize("cause", ["deadline", "cancel"])
async def test_abandoned_calls_are_estimated_from_the_first_reply(worker, client, model, cause):
    async def reply_to_last_call_only(call, _usage):
        if call not in model.calls[2:]:
            await hang_forever()

    model.script = provider = BillingProvider(replace_response=reply_to_last_call_only)
    deadline = 1 if cause == "deadline" else None
    job = await client.submit(make_group_request(section_count=3, deadline=deadline))
    await wait_until(partial(has_group_usage, client))
    if cause == "cancel":
        await job.cancel()
    usage = await wait_for_final_usage(job)
    await model.wait_until(lambda: model.in_flight_count == 0)

    assert usage.cost == pytest.approx(sum(provider.bills_by_unit["cost"]), rel=0.02)
    await assert_totals_equal(client, usage, worker)


async def test_call_abandoned_at_shutdown_is_counted(start_worker, client, model):
    model.queue_replies(hang_forever)
    first_worker = await start_worker()
    job = await client.submit(make_group_request())
    await model.wait_until(lambda: model.in_flight_count)
    first_worker.stop()
    first_worker.stop()  # The second call abandons the model calls in flight.
    second_worker = await start_worker()
    usage = (await job.result()).usage

    assert usage.calls == 2
    await assert_totals_equal(client, usage, first_worker, second_worker)


async def test_lease_stored_without_reservations_is_counted(worker, client, model, redis):
    model.script = hang_forever
    job = await client.submit(make_group_request())
    await model.wait_until(lambda: model.in_flight_count)
    state_key = f"redraft:state:{job.id}"
    await redis.hdel(state_key, "reservations")  # Earlier versions store only the totals.
    reserved_tokens = int(await redis.hget(state_key, "reserved"))
    await job.cancel()
    usage, counts = (await job.peek()).usage, await client.group("g").counts()

    assert (usage.tokens, usage.cost) == (counts.tokens, counts.cost)
    assert usage.tokens == reserved_tokens
    assert await redis.hget("redraft:group:g", "reserved") == "0"


async def test_calls_that_wait_for_the_rate_limit_are_not_counted(start_worker, client, model):
    await start_worker(REDRAFT_RPM=1200)
    job = await client.submit(make_group_request(section_count=40, max_attempts=1))
    model.queue_replies(None, None, build_error_response(400))
    await wait_for_failure(job)
    usage = (await job.peek()).usage

    assert usage.calls == len(model.get_calls("edit")) - 1
    await assert_totals_equal(client, usage)


@pytest.mark.parametrize("job_count", [1, 8])
async def test_bad_gateway_outage_does_not_consume_max_cost(worker, client, model, job_count):
    async def are_all_jobs_waiting():
        status = await client.status()
        return status.running == 0 and any(report.paused for report in status.workers)

    model.script = lambda _: build_error_response(502)
    request = make_group_request(section_count=2, max_cost=0.012)
    jobs = await client.submit_many([request] * job_count)
    await wait_until(are_all_jobs_waiting)
    failed_call_count = len(model.get_calls("edit"))
    model.queue_replies()
    results = await wait_for_results(jobs)

    assert sum(result.usage.calls for result in results) == failed_call_count + 2 * job_count


@pytest.mark.parametrize(
    ("unit", "bound", "limit"), [("cost", "max_cost", 0.1), ("tokens", "token_budget", 20_000)]
)
async def test_bound_is_enforced_across_an_outage_that_is_billed(
    worker, client, model, unit, bound, limit
):
    async def time_out_at_gateway(_call, _usage):
        return build_error_response(504) if is_down else None

    async def end_outage_after_probe(call):
        nonlocal is_down
        if call.kind == "probe" and is_down:
            is_down = False
            return build_error_response(504)
        return await provider(call)

    await run_job(client, make_group_request())
    is_down, provider = True, BillingProvider(replace_response=time_out_at_gateway)
    model.script = end_outage_after_probe
    jobs = await client.submit_many([make_group_request(section_count=40, **{bound: limit})] * 3)
    error_codes = [(await wait_for_failure(job)).code for job in jobs]

    assert (is_down, error_codes) == (False, [bound] * 3)
    assert_within_one_call([bill / 3 for bill in provider.bills_by_unit[unit]], limit)


async def test_outage_does_not_consume_the_default_token_budget(start_worker, client, model):
    await start_worker(REDRAFT_MAX_TOKENS=2000)
    model.script = lambda _: build_error_response(504)
    job = await client.submit(make_group_request())
    await wait_for_first_event(job, "waiting")
    model.queue_replies()

    assert (await job.result()).usage.tokens > 2000


async def test_failed_call_is_estimated_from_replies_that_arrived_during_it(worker, client, model):
    async def fail_first_call_last(call, _usage):
        if call is not model.calls[0]:
            return None
        await wait_until(partial(has_group_usage, client))
        return build_error_response(504)

    model.script = provider = BillingProvider(replace_response=fail_first_call_last)
    usage = (await run_job(client, make_group_request(section_count=2))).usage

    assert usage.cost == pytest.approx(sum(provider.bills_by_unit["cost"]), rel=0.02)
    await assert_totals_equal(client, usage, worker)


@pytest.mark.parametrize("failed_text", ["The cat sat.", make_document(1)], ids=["short", "long"])
async def test_failed_call_is_estimated_from_calls_of_its_size(worker, client, model, failed_text):
    def reply_with_extra_tokens(call):
        usage = estimate_usage(call, call.passage)
        usage["completion_tokens"] += 200
        return build_completion(call.passage, usage=usage)

    async def count_output_tokens(text):
        return (await run_fold(client, text, ["proofread"])).usage.output_tokens

    model.script = reply_with_extra_tokens
    texts = ("The cat sat.", make_document(1))
    tokens_by_text = {text: await count_output_tokens(text) for text in texts}
    model.queue_replies(build_error_response(504), reply_with_extra_tokens)

    expected_tokens = 2 * tokens_by_text[failed_text]
    assert await count_output_tokens(failed_text) == pytest.approx(expected_tokens, abs=1)
