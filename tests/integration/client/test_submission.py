"""Submitting jobs through the client, raw Redis commands and arq: validation and idempotency."""

import json
import pickle

import pytest
from arq import ArqRedis

from redraft import InvalidRequest, JobConflict
from tests.support.providers import ReplyGate
from tests.support.scripted_model import hang_forever
from tests.support.waiting import collect_event_types, wait_for_failure, wait_until

REQUEST = {"text": "a cat", "steps": ["cat -> dog"]}
INVALID_REQUESTS_BY_ERROR = {
    "text": REQUEST | {"text": 5},
    "text: must not be empty": REQUEST | {"text": " \n"},
    "steps": REQUEST | {"steps": []},
    "steps: Input should be a valid list": REQUEST | {"steps": "fix"},
    "17 steps": REQUEST | {"steps": ["fix"] * 17},
    "unknown field 'colour'": REQUEST | {"colour": 1},
    "unknown field 'steps.0.depth'": REQUEST | {"steps": [{"instruction": "fix", "depth": 1}]},
    "REDRAFT_MAX_TEXT_BYTES": REQUEST | {"text": "é" * 1_100_000},
    "max_depth": REQUEST | {"max_depth": True},
    "retention": REQUEST | {"retention": "1"},
    "group": REQUEST | {"group": {"a": 1}},
    "JSON": REQUEST | {"text": "\ud800"},
    "not valid JSON": REQUEST | {"timeout": float("nan")},
}
INVALID_ENVELOPES_BY_ERROR = {
    "not valid JSON": b"{nope",
    "pickle": pickle.dumps({"f": "fold"}),
    "envelope: t": json.dumps({"f": "fold", "k": REQUEST, "t": "x"}),
    "envelope: f": json.dumps({"f": [], "k": REQUEST}),
    "envelope": "[]",
    "unknown kind 'shout'": json.dumps({"f": "shout", "k": REQUEST}),
    "JSON": b"",
}


@pytest.fixture
async def arq_client(redis_server):
    """arq's own client, configured as docs/protocol.md describes."""
    pool = ArqRedis.from_url(redis_server.url)
    pool.job_serializer, pool.job_deserializer = json.dumps, json.loads
    pool.default_queue_name = "redraft:queue"
    yield pool
    await pool.aclose()


@pytest.mark.parametrize("expected_error", INVALID_REQUESTS_BY_ERROR)
async def test_invalid_request_is_rejected_by_both_client_and_worker(
    worker, client, redis, enqueue_raw_job, expected_error
):
    request = INVALID_REQUESTS_BY_ERROR[expected_error]
    with pytest.raises(InvalidRequest, match=expected_error):
        await client.submit(request)
    assert not await redis.keys("arq:*")

    await enqueue_raw_job("invalid", request)
    error = await wait_for_failure(client.job("invalid"))
    assert (error.code, expected_error in error.message) == ("invalid_request", True)
    assert await collect_event_types(client.job("invalid")) == ["finished"]


async def test_validate_checks_a_request_without_enqueuing_it(client, redis):
    await client.validate(REQUEST | {"job_id": "one", "priority": "low"})
    with pytest.raises(InvalidRequest, match="REDRAFT_MAX_DEPTH"):
        await client.validate(REQUEST | {"max_depth": 1000})

    assert not await redis.keys("arq:*")


async def test_invalid_envelopes_fail_their_jobs_without_stopping_the_worker(
    worker, client, redis, enqueue_raw_job
):
    for expected_error, envelope in INVALID_ENVELOPES_BY_ERROR.items():
        job_id = expected_error
        await enqueue_raw_job(job_id, envelope=envelope)
        assert expected_error in (await wait_for_failure(client.job(job_id))).message
    await redis.hset("arq:job:hash", "f", "fold")
    await redis.zadd("redraft:queue", {"hash": 1, "missing": 1, b"\xff\n": float("-inf")})

    assert (await (await client.submit(REQUEST)).result()).text == "a dog"
    assert (await wait_for_failure(client.job("hash"))).code == "invalid_request"
    assert (await wait_for_failure(client.job("missing"))).code == "expired"
    assert len((await client.jobs("failed")).jobs) == len(INVALID_ENVELOPES_BY_ERROR) + 3


async def test_rejected_job_keeps_its_metadata(worker, client, enqueue_raw_job):
    await enqueue_raw_job("invalid", {"metadata": {"row": []}})
    await wait_for_failure(client.job("invalid"))

    assert (await client.job("invalid").peek()).metadata == {"row": []}


async def test_arq_client_receives_results_and_failures(worker, arq_client):
    valid_job = await arq_client.enqueue_job("fold", **REQUEST)
    invalid_job = await arq_client.enqueue_job("fold", text="a")

    assert (await valid_job.result(poll_delay=0.01))["text"] == "a dog"
    assert (await invalid_job.result(poll_delay=0.01))["error"]["code"] == "invalid_request"


async def test_arq_abort_does_not_affect_a_running_job(worker, arq_client, model, redis):
    model.script = reply_gate = ReplyGate()
    job = await arq_client.enqueue_job("fold", **REQUEST, _expires=100)
    await model.wait_until(lambda: model.calls)
    assert await redis.ttl(f"arq:job:{job.job_id}") == -1
    with pytest.raises(TimeoutError):
        await job.abort(timeout=0.3, poll_delay=0.05)
    reply_gate.release()

    assert (await job.result(poll_delay=0.01))["text"] == "a dog"
    assert len(model.calls) == 1


async def test_job_id_runs_once_across_all_interfaces(
    worker, client, arq_client, enqueue_raw_job, model, redis
):
    async def is_duplicate_removed():
        return not await redis.exists("redraft:queue:low", "arq:job:one")

    await enqueue_raw_job("one", REQUEST)
    result = await client.job("one").result()

    repeated_job = await client.submit(REQUEST | {"job_id": "one", "cache": False})
    assert await repeated_job.result() == result
    assert await arq_client.enqueue_job("fold", **REQUEST, _job_id="one") is None
    with pytest.raises(JobConflict):
        await client.fold("other", ["fix"], job_id="one")
    await enqueue_raw_job("one", {"text": "other", "steps": ["fix"]}, queue="redraft:queue:low")
    await wait_until(is_duplicate_removed)
    assert await client.job("one").result() == result
    assert len(model.calls) == 1


async def test_running_job_added_to_a_second_queue_does_not_run_again(
    worker, client, enqueue_raw_job, model
):
    model.queue_replies(hang_forever)
    job = await client.submit(REQUEST | {"job_id": "one"})
    await model.wait_until(lambda: model.calls)
    await enqueue_raw_job("one", REQUEST, queue="redraft:queue:high")
    await (await client.submit(REQUEST)).result()

    assert len(model.calls) == 2
    assert await job.cancel()


async def test_conflict_is_detected_while_the_job_is_waiting(client):
    await client.submit(REQUEST | {"job_id": "one"})
    await client.submit(REQUEST | {"job_id": "one"})
    with pytest.raises(JobConflict):
        await client.submit(REQUEST | {"job_id": "one", "text": "other"})
