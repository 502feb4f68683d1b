"""A group's counts include jobs whose results have expired, and its export reports them."""

import pytest

from tests.support.expiry import (
    MISSING_JOBS,
    NIGHT_REQUEST,
    create_group_with_missing_results,
    read_export,
    wait_until_expired,
    wait_until_idle,
)


@pytest.fixture
async def group(webhook_receiver, start_worker, client, redis):
    return await create_group_with_missing_results(start_worker, client, redis)


async def test_resubmitted_jobs_are_counted_once_and_complete_the_export(group, client):
    await client.submit_many(NIGHT_REQUEST | {"job_id": job_id} for job_id in MISSING_JOBS)
    await wait_until_idle(group)

    counts = await group.counts()
    assert (counts.done, counts.total, counts.expired) == (5, 5, 0)
    job_ids, error = await read_export(group)
    assert (sorted(job_ids), error) == (sorted(["stored", *MISSING_JOBS]), None)


async def test_id_reused_by_another_group_stays_missing(group, client):
    for job_id in ("done", "evicted"):
        await (await client.submit(NIGHT_REQUEST | {"job_id": job_id, "group": "day"})).result()

    job_ids, error = await read_export(group)
    assert (job_ids, error.jobs) == (["stored"], MISSING_JOBS)
    await group.delete()
    assert (await group.counts()).total == 0
    assert await read_export(client.group("day")) == (["done", "evicted"], None)


async def test_job_that_expires_after_it_was_exported_is_not_missing(worker, client, redis):
    job = await client.submit(NIGHT_REQUEST | {"retention": 1})
    await job.result()
    group = client.group("night")

    async for job_id, _ in group.results():
        await wait_until_expired(redis, job_id)
        await group.counts()

    assert (await group.counts()).expired == 1


async def test_retried_job_is_not_counted_when_it_expires(start_worker, client, redis):
    job = await client.submit(NIGHT_REQUEST | {"retention": 1})
    await job.cancel()
    successor = await job.retry(retention=600)
    await start_worker()
    await successor.result()
    await wait_until_expired(redis, job.id)

    assert (await client.group("night").counts()).total == 1
    assert await read_export(client.group("night")) == ([successor.id], None)
