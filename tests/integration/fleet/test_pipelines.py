"""How workers apply, publish and validate named pipelines."""

import pytest

from redraft import InvalidRequest, JobConflict, SetupError
from tests.support.providers import ReplyGate
from tests.support.scripted_model import build_review_reply
from tests.support.waiting import (
    collect_event_types,
    wait_for_failure,
    wait_for_first_event,
    wait_until,
)

PETS_PIPELINE = {"steps": ["cat -> dog", "dog -> fox"], "guide": "Be kind."}


async def test_pipeline_supplies_the_fields_that_a_request_omits(
    start_worker, write_config_file, client, model
):
    write_config_file(
        pipelines={"pets": PETS_PIPELINE | {"rules": {"banned": ["rat"]}, "metadata": {"a": 1}}}
    )
    await start_worker()
    job = await client.fold("a cat", pipeline="pets", guide=None)
    assert (await job.result()).text == "a fox"
    assert "Be kind." in model.calls[0].messages[0]["content"]
    assert "steps" not in await job.request()

    request_fields = {
        "rules": {"max_words": 2, "banned": ["hen"]},
        "metadata": {"b": 2},
        "guide": "Be brief.",
    }
    result = await (
        await client.fold("a cat", ["cat -> owl"], pipeline="pets", **request_fields)
    ).result()
    assert (result.text, result.metadata) == ("a owl", {"a": 1, "b": 2})
    assert "Be brief." in model.calls[-1].messages[0]["content"]
    assert "“rat”, “hen”" in model.calls[-1].prompt and "at most 2 words" in model.calls[-1].prompt


@pytest.mark.parametrize("kind", ["fold", "refine"])
@pytest.mark.parametrize(
    "pipeline",
    [
        {"criteria": "no hype", "max_depth": 1},
        {"kind": "refine", "criteria": "no hype", "max_depth": 1},
        {"refine": {"criteria": "no hype", "max_depth": 1}},
    ],
)
async def test_fold_and_refine_requests_can_use_a_refine_only_pipeline(
    start_worker, write_config_file, client, model, kind, pipeline
):
    write_config_file(pipelines={"sober": pipeline})
    await start_worker()
    model.queue_replies(
        build_review_reply(False, "cat -> dog"), None, build_review_reply(False, "dog -> fox")
    )
    result = await (
        await client.submit({"kind": kind, "text": "a cat", "pipeline": "sober"})
    ).result()

    assert (result.text, result.stop_reason) == ("a dog", "max_depth")
    assert "no hype" in model.calls[0].prompt


async def test_agent_request_can_use_a_pipeline(start_worker, write_config_file, client):
    write_config_file(pipelines={"helper": {"app": "document", "metadata": {"a": 1}}})
    await start_worker()

    job = await client.session("s").say("hi", pipeline="helper")
    assert (await job.result()).metadata == {"a": 1}


async def test_new_pipeline_version_applies_to_a_retry_but_not_to_a_running_job(
    start_worker, write_config_file, client, model
):
    write_config_file(
        pipelines={
            "pets": PETS_PIPELINE,
            "odd": {"steps": ["proofread"], "rules": {"max_words": 1}},
        }
    )
    old_worker = await start_worker()
    await wait_for_failure(failed_job := await client.fold("a cat", pipeline="odd"))
    model.script = gate = ReplyGate()
    earlier_call_count = len(model.calls)
    running_job = await client.fold("a cat", pipeline="pets")
    await model.wait_until(lambda: len(model.calls) > earlier_call_count)
    old_worker.stop()
    gate.release()
    await wait_for_first_event(running_job, "revision")
    write_config_file(pipelines={"odd": {"steps": ["cat -> owl"]}})
    await start_worker()

    assert (await running_job.result()).text == "a fox"
    assert (await (await failed_job.retry()).result()).text == "a owl"


async def test_retry_reuses_no_reply_after_the_guide_changes(
    start_worker, write_config_file, client, model
):
    write_config_file(pipelines={"pets": PETS_PIPELINE | {"rules": {"banned": ["fox"]}}})
    old_worker = await start_worker()
    await wait_for_failure(job := await client.fold("a cat", pipeline="pets"))
    old_worker.stop()
    write_config_file(pipelines={"pets": PETS_PIPELINE | {"guide": "Be brief."}})
    await start_worker()

    assert (await (await job.retry()).result()).usage.calls == 2


@pytest.mark.parametrize("is_submitted_first", [False, True])
async def test_pipeline_group_and_retention_apply_to_jobs_submitted_before_or_after_worker_start(
    start_worker, write_config_file, client, redis, model, is_submitted_first
):
    write_config_file(pipelines={"pets": PETS_PIPELINE | {"group": "zoo", "retention": 100}})
    await client.group("zoo").set_cap(0)
    if not is_submitted_first:
        await (await start_worker()).started_event.wait()
    job = await client.fold("a cat", pipeline="pets")
    if is_submitted_first:
        await start_worker()

    async def is_waiting_for_cap():
        return (await job.status()).reason == "cap"

    await wait_until(is_waiting_for_cap)
    assert not model.calls
    await client.group("zoo").set_cap(None)
    assert await collect_event_types(job) == ["started", "revision", "revision", "finished"]
    assert (await client.group("zoo").counts()).done == 1
    assert 0 < await redis.ttl(f"arq:result:{job.id}") <= 100


async def test_earlier_jobs_join_the_pipeline_group_when_a_worker_starts(
    start_worker, write_config_file, client
):
    write_config_file(pipelines={"pets": PETS_PIPELINE | {"group": "zoo"}})
    await client.fold("a cat", pipeline="pets", delay=1000)
    await (await start_worker()).started_event.wait()

    assert (await client.group("zoo").counts()).unfinished == 1


async def test_pipelines_of_a_stopped_worker_are_removed(
    start_worker, write_config_file, client, redis
):
    for group in ("zoo", "canary"):
        write_config_file(
            pipelines={"pets": PETS_PIPELINE | {"group": group}, group: PETS_PIPELINE}
        )
        await (worker := await start_worker()).started_event.wait()
    worker.stop()

    async def has_only_first_workers_pipelines():
        stored_pipelines = await redis.hgetall("redraft:pipelines")
        return set(stored_pipelines) == {"pets", "zoo"} and "zoo" in stored_pipelines["pets"]

    await wait_until(has_only_first_workers_pipelines)


async def test_old_worker_runs_a_pipeline_that_a_new_worker_published(
    start_worker, write_config_file, client
):
    await (await start_worker()).started_event.wait()
    write_config_file(pipelines={"pets": PETS_PIPELINE})
    await (await start_worker(REDRAFT_CONCURRENCY=1)).started_event.wait()
    jobs = await client.submit_many([{"text": "a cat", "pipeline": "pets"}] * 6)

    assert {(await job.result()).text for job in jobs} == {"a fox"}


async def test_pipeline_deadline_fails_a_waiting_job(start_worker, write_config_file, client):
    write_config_file(pipelines={"pets": PETS_PIPELINE | {"deadline": 0.2, "group": "zoo"}})
    await client.group("zoo").set_cap(0)
    job = await client.fold("a cat", pipeline="pets")
    await start_worker()

    assert (await wait_for_failure(job)).code == "deadline"


async def test_unknown_pipeline_error_lists_the_defined_pipelines(
    start_worker, write_config_file, client
):
    write_config_file(pipelines={"pets": PETS_PIPELINE, "birds": PETS_PIPELINE})
    early_job = await client.fold("a cat", pipeline="pest")
    await start_worker()
    expected_message = "pipeline: 'pest' is not defined (available: birds, pets)"

    assert (await wait_for_failure(early_job)).message.startswith(expected_message)
    with pytest.raises(InvalidRequest) as raised:
        await client.fold("a cat", pipeline="pest")
    assert str(raised.value).startswith(expected_message)


async def test_explicit_default_value_conflicts_with_an_omitted_field_under_one_job_id(client):
    for _ in range(2):
        await client.fold("a cat", pipeline="pets", job_id="j")
    with pytest.raises(JobConflict):
        await client.fold("a cat", pipeline="pets", job_id="j", partial=False)


@pytest.mark.parametrize(
    ("pipeline", "expected_message"),
    [
        ({"step": ["a"]}, "pipelines.p: unknown key 'step'; did you mean steps?"),
        ({"text": "a"}, "pipelines.p: text is a per-job field"),
        ({"rules": {"max_chars": "70"}}, "pipelines.p: rules.max_chars"),
        ({"steps": [{"use": "tidy"}]}, "pipelines.p.steps.0.use: 'tidy' is not defined"),
        ({"steps": ["a"], "model": "big"}, "pipelines.p.model: 'big' is not an allowed model"),
        ({"webhook": "cms"}, "pipelines.p.webhook: 'cms' is not defined"),
        ({"kind": ["fold"]}, "pipelines.p: kind: must be one of"),
    ],
)
async def test_invalid_pipeline_prevents_the_worker_from_starting(
    start_worker, write_config_file, pipeline, expected_message
):
    write_config_file(pipelines={"p": pipeline})

    with pytest.raises(SetupError) as raised:
        await start_worker()
    assert expected_message in str(raised.value)
