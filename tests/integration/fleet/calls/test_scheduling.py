"""How priorities and groups share the fleet's slots and a model's rate limit."""

import statistics
from collections import Counter
from functools import partial

import pytest

from tests.support.named_requests import (
    SECTION_COUNT,
    build_document,
    build_requests,
    get_job_name,
)
from tests.support.providers import ReplyGate
from tests.support.scripted_model import estimate_usage, hang_forever
from tests.support.simple_jobs import run_job, wait_for_results
from tests.support.waiting import wait_until

build_short_document = partial(build_document, section_count=4)


def get_call_order(model):
    """Return the job name of each edit call, in the order in which the calls arrived."""
    return [get_job_name(call) for call in model.get_calls("edit")]


def compute_token_shares(calls):
    """Return the fraction of the calls' tokens that each job name prefix used."""
    tokens_by_prefix = Counter()
    for call in calls:
        prefix = get_job_name(call).split("-")[0]
        tokens_by_prefix[prefix] += sum(estimate_usage(call, call.passage).values())
    return {
        prefix: tokens / tokens_by_prefix.total() for prefix, tokens in tokens_by_prefix.items()
    }


async def start_fleet(start_worker, client, worker_count, **variables):
    async def are_all_registered():
        return len((await client.status()).workers) == worker_count

    for _ in range(worker_count):
        await start_worker(**variables)
    await wait_until(are_all_registered)


@pytest.mark.parametrize("worker_count", [1, 3])
@pytest.mark.parametrize("rate_limit", [{"REDRAFT_RPM": 240}, {"REDRAFT_TPM": 200_000}], ids=str)
@pytest.mark.parametrize("fields", [{"priority": "high", "group": "bulk"}, {}], ids=str)
async def test_short_job_is_served_before_a_backlog_of_documents(
    start_worker, client, model, worker_count, rate_limit, fields
):
    await start_fleet(start_worker, client, worker_count, **rate_limit)
    await client.submit_many(build_requests(30, build_document, prefix="bulk", group="bulk"))
    await model.wait_until(lambda: len(get_call_order(model)) >= 7)
    earlier_call_count = len(get_call_order(model))
    await run_job(client, *build_requests(1, prefix="urgent", **fields))

    assert get_call_order(model).index("urgent-0") - earlier_call_count <= 3


@pytest.mark.parametrize("served_call_count", [30, 150])
async def test_short_job_is_served_before_documents_in_many_groups(
    start_worker, client, model, served_call_count
):
    await start_worker(REDRAFT_RPM=1200, REDRAFT_CONCURRENCY=40)
    backlog = build_requests(50, build_short_document, prefix="bulk")
    await client.submit_many(
        request | {"group": str(index)} for index, request in enumerate(backlog)
    )
    await model.wait_until(lambda: len(get_call_order(model)) >= served_call_count)
    preceding_call_counts = []
    for index, request in enumerate(build_requests(5, prefix="urgent")):
        earlier_call_count = len(get_call_order(model))
        await run_job(client, request, group=f"new {index}")
        call_index = get_call_order(model).index(f"urgent-{index}")
        preceding_call_counts.append(call_index - earlier_call_count)

    # Occasionally, groups with a lower virtual finish time are served first.
    assert statistics.median(preceding_call_counts) <= 6
    assert (await client.status()).running <= 30


@pytest.mark.parametrize("worker_count", [1, 2])
@pytest.mark.parametrize("group_count", [8, 60])
async def test_new_group_is_not_starved_by_groups_of_short_jobs(
    start_worker, client, model, worker_count, group_count
):
    def get_default_model_order():
        return [name for name in get_call_order(model) if not name.startswith("other")]

    await start_fleet(start_worker, client, worker_count, REDRAFT_RPM=2400, REDRAFT_MODELS="other")
    await client.submit_many(
        request | {"group": str(index % group_count)}
        for index, request in enumerate(build_requests(1200, prefix="bulk"))
    )
    await client.submit_many(build_requests(100, build_document, prefix="other", model="other"))
    await model.wait_until(lambda: len(get_default_model_order()) >= 80)
    earlier_call_count = len(get_default_model_order())
    await run_job(client, *build_requests(1, prefix="new", group="new"))

    # Two rounds of the groups, because the new job's tokens are overestimated, plus the calls for
    # one second that the workers have already claimed.
    assert get_default_model_order().index("new-0") - earlier_call_count <= 2 * group_count + 70


async def test_groups_with_one_long_document_each_get_equal_shares(start_worker, client, model):
    await start_worker(REDRAFT_RPM=2400)
    build_long_document = partial(build_document, section_count=60)
    for group in "abcdefgh":
        await client.submit(*build_requests(1, build_long_document, prefix=group, group=group))
    await model.wait_until(lambda: len(model.calls) >= 100)

    shares = compute_token_shares(model.get_calls("edit")[20:])
    assert len(shares) == 8
    assert max(shares.values()) < 0.17


async def test_groups_on_different_models_share_the_slots(start_worker, client, model):
    await client.submit_many(
        build_requests(600, prefix="short", group="a")
        + build_requests(99, partial(build_document, section_count=2), prefix="long", model="other")
    )
    await start_worker(REDRAFT_CONCURRENCY=1, REDRAFT_MODELS="other")
    await model.wait_until(lambda: len(model.calls) >= 400)

    assert 0.25 < compute_token_shares(model.get_calls("edit"))["long"] < 0.75


async def test_higher_priority_on_one_worker_preempts_the_calls_of_another(
    start_worker, client, model
):
    for priority in ("low", "high"):
        await start_worker(REDRAFT_RPM=300, REDRAFT_CONCURRENCY=1)
        (request,) = build_requests(1, build_document, prefix=priority, priority=priority)
        job = await client.submit(request)
        await model.wait_until(lambda job_name=f"{priority}-0": job_name in get_call_order(model))
    await job.result()

    call_order = get_call_order(model)
    first_index = call_order.index("high-0")
    next_calls = call_order[first_index : first_index + SECTION_COUNT]
    assert next_calls.count("high-0") >= SECTION_COUNT - 2


@pytest.mark.parametrize("uses_plain_redis", [False, True])
async def test_small_group_does_not_wait_for_the_backlog_of_a_large_group(
    start_worker, client, enqueue_raw_job, model, uses_plain_redis
):
    requests = build_requests(2000, prefix="many", group="a")
    requests += build_requests(5, prefix="few", group="b")
    if uses_plain_redis:
        for index, request in enumerate(requests):
            await enqueue_raw_job(str(index), request, score=index + 1)
    else:
        await client.submit_many(
            request | {"job_id": str(index)} for index, request in enumerate(requests)
        )
    await start_worker(REDRAFT_CONCURRENCY=2)
    await client.job("2004").result()

    assert get_call_order(model).index("few-4") < 25


@pytest.mark.parametrize(
    ("worker_count", "variables"),
    [(1, {"REDRAFT_CONCURRENCY": 2}), (1, {"REDRAFT_RPM": 3000}), (3, {"REDRAFT_RPM": 3000})],
    ids=["slots", "rate", "rate of a fleet"],
)
async def test_groups_get_equal_token_shares_regardless_of_job_size(
    start_worker, client, model, worker_count, variables
):
    await start_fleet(start_worker, client, worker_count, **variables)
    await client.submit_many(
        build_requests(60, build_short_document, prefix="long", group="a")
        + build_requests(600, prefix="short", group="b")
        + build_requests(600, prefix="ungrouped")
    )
    await model.wait_until(lambda: len(model.calls) >= 260)

    shares = compute_token_shares(model.get_calls("edit")[30:])
    assert [prefix for prefix, share in shares.items() if not 0.25 < share < 0.42] == []
    assert len(shares) == 3


async def test_group_that_submits_one_job_at_a_time_gets_at_most_its_share(
    start_worker, client, model
):
    await client.submit_many(build_requests(2000, prefix="steady", group="a"))
    await start_worker(REDRAFT_CONCURRENCY=1)
    for request in build_requests(5, build_short_document, prefix="large", group="b"):
        await run_job(client, request)

    assert compute_token_shares(model.get_calls("edit"))["large"] < 0.6


@pytest.mark.parametrize("worker_count", [1, 3])
async def test_documents_are_claimed_a_few_at_a_time_and_finish_oldest_first(
    start_worker, client, model, redis, worker_count
):
    await start_fleet(start_worker, client, worker_count, REDRAFT_RPM=900)
    jobs = await client.submit_many(build_requests(30, build_document, prefix="bulk"))
    await jobs[2].result()

    assert (await client.status()).running <= 2 * worker_count + 1
    assert len(get_call_order(model)) < 4.5 * SECTION_COUNT
    finished_job_ids = [entry["job_id"] for _, entry in await redis.xrange("redraft:finished")]
    assert finished_job_ids[:3] == [job.id for job in jobs[:3]]


async def test_next_free_concurrency_slot_is_assigned_to_the_highest_priority(
    start_worker, client, model
):
    first_call_gate, later_calls_gate = ReplyGate(), ReplyGate()

    def block_call(call):
        return first_call_gate(call) if len(model.calls) == 1 else later_calls_gate(call)

    model.script = block_call
    await start_worker(REDRAFT_RPM=600_000)
    await client.submit_many(build_requests(100, prefix="bulk"))
    await model.wait_until(lambda: model.in_flight_count == 64)
    urgent_job = await client.submit(*build_requests(1, prefix="urgent", priority="high"))

    async def is_urgent_job_waiting_on_a_worker():
        status = await urgent_job.status()
        return status.worker and status.reason == "limit"

    await wait_until(is_urgent_job_waiting_on_a_worker)
    first_call_gate.release()
    await model.wait_until(lambda: len(model.calls) > 64)

    assert "urgent-0" in get_call_order(model)[64:68]


async def test_cancelled_jobs_leave_no_entry_in_the_wait_queue(start_worker, client, model):
    model.script = lambda call: hang_forever() if "bulk" in call.passage else None
    worker = await start_worker(REDRAFT_RPM=600)
    await client.submit_many(build_requests(20, build_document, prefix="bulk", group="bulk"))
    await model.wait_until(lambda: len(model.calls) > 3)
    await client.group("bulk").cancel()
    later_jobs = await client.submit_many(build_requests(5, prefix="later", priority="low"))
    await wait_for_results(later_jobs)

    assert worker.models.get_loads(1)["scripted"].group_backlogs == []
