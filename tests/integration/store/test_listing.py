"""Listing jobs by status, group and error code."""

import asyncio

import pytest

from redraft import InvalidRequest
from tests.support.job_queue import build_requests
from tests.support.providers import ReplyGate
from tests.support.scripted_model import hang_forever
from tests.support.waiting import wait_for_failure, wait_for_first_event

REQUEST = {"text": "a cat", "steps": ["cat -> dog"]}


async def list_job_ids(client, *status, limit=1000, **filters):
    """Return the ids on all pages, and assert that each page reports their number as its total."""
    job_ids, total_counts, cursor = [], set(), None
    while True:
        page = await client.jobs(*status, limit=limit, cursor=cursor, **filters)
        assert len(page.jobs) == limit or not page.cursor
        assert page.jobs or not cursor, "a last page that is full has no cursor"
        job_ids += (job.job_id for job in page.jobs)
        total_counts.add(page.total)
        if not (cursor := page.cursor):
            assert total_counts == {len(job_ids)}
            return job_ids


@pytest.mark.parametrize("limit", [1, 3, 1000])
async def test_each_filter_is_paginated_with_correct_total(client, start_worker, model, limit):
    await start_worker(REDRAFT_CONCURRENCY=2)
    await (await client.submit(REQUEST | {"job_id": "done", "group": "g"})).result()
    for failing_fields in (
        {"job_id": "f0", "group": "g", "model": "absent"},
        {"job_id": "f1", "group": "g", "token_budget": 1},
        {"job_id": "f2", "group": "g", "token_budget": 1},
        {"job_id": "f3", "group": "h", "token_budget": 1},
    ):
        await wait_for_failure(await client.submit(REQUEST | failing_fields))
    model.script = hang_forever
    await client.submit_many(REQUEST | {"job_id": f"r{group}", "group": group} for group in "gh")
    await model.wait_until(lambda: model.in_flight_count == 2)
    await client.submit_many(REQUEST | {"job_id": f"w{index}", "group": "g"} for index in range(9))
    assert (
        await client.cancel_many([f"w{index}" for index in range(3, 9)] + ["done", "absent"]) == 6
    )

    async def list_ids(*status, **filters):
        return await list_job_ids(client, *status, limit=limit, **filters)

    assert await list_ids("failed") == ["f3", "f2", "f1", "f0"]
    assert await list_ids("failed", group="g", error="token_budget") == ["f2", "f1"]
    assert await list_ids("running", group="g") == ["rg"]
    assert await list_ids("waiting") == await list_ids("waiting", group="g") == ["w0", "w1", "w2"]
    assert len(set(await list_ids("cancelled"))) == 6
    assert (len(set(await list_ids())), len(set(await list_ids(group="g")))) == (16, 14)
    assert await client.group("g").failures() == {"token_budget": 2, "invalid_request": 1}


async def test_listing_orders_running_then_waiting_then_newest_finished(
    start_worker, client, model
):
    model.script = ReplyGate(lambda call: call.passage == "slow")
    done_jobs = await client.submit_many(build_requests(7))
    await start_worker(REDRAFT_CONCURRENCY=1)
    await asyncio.gather(*(job.result() for job in done_jobs))
    running_job, *waiting_jobs = await client.submit_many(
        build_requests(1, text="slow") + build_requests(4)
    )
    await wait_for_first_event(running_job, "started")

    assert await list_job_ids(client, "waiting", limit=3) == [job.id for job in waiting_jobs]
    assert await list_job_ids(client, limit=3) == [
        job.id for job in [running_job, *waiting_jobs, *reversed(done_jobs)]
    ]
    fleet_report = await client.status()
    assert (
        fleet_report.running,
        fleet_report.waiting["normal"],
        fleet_report.finished_last_minute,
    ) == (1, 4, 7)


async def test_retried_job_is_listed_as_retried_and_retried_only_once(client, worker, redis):
    jobs = await client.submit_many([REQUEST | {"token_budget": 1}] * 3)
    for job in jobs:
        await wait_for_failure(job)
    retried_ids = [job.id for job in jobs[:2]]

    assert await client.retry_many([*retried_ids, "absent"], token_budget=9000) == 2
    assert await client.retry_many(retried_ids, token_budget=8000) == 0
    successors = [client.job((await job.status()).retried_as) for job in jobs[:2]]
    assert [(await successor.result()).text for successor in successors] == ["a dog"] * 2
    assert await list_job_ids(client, "failed") == [jobs[2].id]
    assert set(await list_job_ids(client, "retried")) == set(retried_ids)
    assert len(await list_job_ids(client)) == (await client.status()).finished_last_minute == 5
    for successor in successors:
        await successor.delete()
    assert not await redis.exists("redraft:index:retried")


@pytest.mark.parametrize(
    "filters", [{"status": "done", "error": "timeout"}, {"status": "retried", "group": "g"}]
)
async def test_contradictory_filters_are_rejected(client, filters):
    with pytest.raises(InvalidRequest, match=f"^{list(filters)[1]}: "):
        await client.jobs(**filters)
