"""A dry run is not reported as a job that did work."""

from prometheus_client import generate_latest

from tests.support.stored import list_keys_containing
from tests.support.waiting import wait_for_failure

REQUEST = {"text": "Zebedee's cat", "steps": ["cat -> dog"], "group": "night"}
DRY_RUN_REQUEST = REQUEST | {"dry_run": True}


async def test_dry_run_is_in_no_stream_list_count_or_metric(
    webhook_receiver, start_worker, client, redis, enqueue_raw_job
):
    group = client.group("night")
    await group.notify("a")
    await (await client.submit(DRY_RUN_REQUEST)).cancel()
    dry_run = await client.submit(DRY_RUN_REQUEST | {"webhook": "a"})
    await enqueue_raw_job("invalid", DRY_RUN_REQUEST | {"steps": 1})
    assert (await group.counts()).total == 0
    worker = await start_worker()

    assert (await dry_run.result()).estimate.calls == 1
    assert (await wait_for_failure(client.job("invalid"))).code == "invalid_request"
    assert (await client.jobs()).total == (await client.status()).finished_last_minute == 0
    assert (await group.counts()).total == 0

    job = await client.submit(REQUEST)
    (message,) = await webhook_receiver.wait_for_messages(1)
    assert (message["type"], message["data"]["counts"]["done"]) == ("group.finished", 1)
    assert [entry["job_id"] for _, entry in await redis.xrange("redraft:finished")] == [job.id]
    assert [job_id async for job_id, _ in group.results()] == [job.id]
    metrics = generate_latest(worker.metrics.registry).decode()
    assert 'redraft_jobs_total{error="",status="done"} 1.0' in metrics
    assert 'redraft_jobs_total{error="invalid_request",status="failed"} 0.0' in metrics


async def test_group_delete_removes_finished_and_waiting_dry_runs(worker, client, redis):
    await (await client.submit(DRY_RUN_REQUEST)).result()
    await client.submit(DRY_RUN_REQUEST | {"delay": 600})

    await client.group("night").delete()

    assert (
        await list_keys_containing(redis, "Zebedee")
        == await list_keys_containing(redis, "night")
        == []
    )


async def test_dry_run_of_a_retry_does_not_replace_the_failed_job(worker, client):
    job = await client.submit(REQUEST | {"token_budget": 1})
    await wait_for_failure(job)

    dry_run = await job.retry(dry_run=True)
    await dry_run.result()
    await dry_run.delete()

    assert (await client.group("night").counts()).failed == 1
    assert (await (await job.retry(token_budget=9000)).result()).text == "Zebedee's dog"


async def test_dry_run_ends_if_a_cached_edit_violates_a_limit(worker, client):
    """The stub model uses no attempts, so only the failure of a rule round can end the rounds."""
    request = REQUEST | {"rules": {"max_words": 1}, "partial": True, "cache": True}
    await (await client.submit(request)).result()

    result = await (await client.submit(request | {"dry_run": True})).result()

    assert (result.stop_reason, result.estimate.calls) == ("dry_run", 0)
