"""Cancelling, retrying and resubmitting jobs."""

import pytest

from redraft import InvalidRequest, JobConflict, JobFailed
from tests.support.job_queue import build_requests
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.waiting import collect_event_types, wait_for_failure

REQUEST = {"text": "a cat", "steps": ["cat -> dog"]}


async def test_cancel_aborts_call_in_flight_and_keeps_revisions(worker, client, model):
    model.queue_replies(None, hang_forever)
    job = await client.fold("a cat", ["cat -> dog", "fix"], metadata={"rows": []})
    await model.wait_until(lambda: len(model.calls) == 2)

    assert await job.cancel()
    await model.wait_until(lambda: model.in_flight_count == 0)
    with pytest.raises(JobFailed) as error_info:
        await job.result()
    result = error_info.value.result
    assert (result.status, result.usage.calls, result.metadata) == ("cancelled", 2, {"rows": []})
    assert await collect_event_types(job) == ["started", "revision", "finished"]
    assert not await job.cancel()


async def test_external_job_is_cancelled_without_worker_and_can_be_retried(
    client, enqueue_raw_job, start_worker
):
    await enqueue_raw_job("plain", build_requests(1)[0])

    assert await client.job("plain").cancel()
    assert await collect_event_types(client.job("plain")) == ["finished"]
    await start_worker()
    assert (await (await client.job("plain").retry()).result()).text == "dog 0"


async def test_retry_reuses_stored_replies(worker, client, model):
    model.queue_replies(None, build_error_response(400))
    job = await client.fold("a cat", ["cat -> dog", "dog -> fox"], max_attempts=1)
    await wait_for_failure(job)
    successor = await job.retry()
    result = await successor.result()

    assert (result.text, result.retry_of, result.usage.calls) == ("a fox", job.id, 1)
    assert await collect_event_types(successor) == ["started", "revision", "revision", "finished"]
    assert (await job.retry()).id == successor.id
    assert [summary.job_id for summary in (await client.jobs("retried")).jobs] == [job.id]
    with pytest.raises(InvalidRequest, match="is done"):
        await successor.retry()


async def test_retry_rejects_invalid_or_conflicting_overrides(client):
    job = await client.fold("a cat", ["fix"], group="g", job_id="sku-1")
    await job.cancel()
    for retry in (job.retry, lambda **overrides: client.group("g").retry("cancelled", **overrides)):
        with pytest.raises(InvalidRequest, match="REDRAFT_MAX_TIMEOUT"):
            await retry(timeout=999_999)
    with pytest.raises(InvalidRequest, match="model_error"):
        await client.group("g").retry("modelerror")
    successor = await job.retry(timeout=5)
    with pytest.raises(JobConflict, match=successor.id):
        await job.retry(timeout=6)

    await successor.cancel()
    await (await successor.retry()).cancel()
    ((_, result),) = [pair async for pair in client.group("g").results()]
    assert (result.first_job_id, result.retry_of) == ("sku-1", successor.id)


async def test_resubmit_creates_exactly_one_successor(client, worker, model):
    model.queue_replies(None, build_error_response(400))
    job = await client.submit(REQUEST | {"steps": ["cat -> dog", "oops"], "group": "g"})
    await wait_for_failure(job)
    edited_request = REQUEST | {"steps": ["cat -> dog", "dog -> fox"], "group": "g"}
    with pytest.raises(JobConflict, match="in use"):
        await client.resubmit(job.id, edited_request | {"job_id": job.id})

    successor = await client.resubmit(job.id, edited_request)
    assert (await client.resubmit(job.id, edited_request)).id == successor.id
    with pytest.raises(JobConflict, match="already retried"):
        await client.resubmit(job.id, REQUEST)
    result = await successor.result()
    assert (result.text, result.retry_of, result.usage.calls) == ("a fox", job.id, 1)
    assert await client.group("g").retry() == 0
    with pytest.raises(InvalidRequest, match="is done"):
        await client.resubmit(successor.id, REQUEST)
