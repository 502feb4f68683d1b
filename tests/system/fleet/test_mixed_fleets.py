"""During a deploy, a job that one worker cannot run is routed to a worker that can."""

import asyncio
import sys
from contextlib import AsyncExitStack

import pytest

from tests.support.processes import REPOSITORY_ROOT, ServiceProcess
from tests.support.providers import ReplyGate
from tests.support.receivers import WEBHOOK_SECRET, WebhookReceiver
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.toml import format_toml
from tests.support.waiting import collect_event_types, wait_for_failure, wait_until

PLUGIN_VARIABLES = {
    "REDRAFT_PLUGINS": "tests.support.plugins:plugin",
    "PYTHONPATH": REPOSITORY_ROOT,
}
APP_VARIABLES = {"REDRAFT_APPS": "tests.support.apps:app", "PYTHONPATH": REPOSITORY_ROOT}
STEPS = ["cat -> dog", "dog -> fox"]


@pytest.fixture
def write_worker_config(tmp_path):
    """Write a separate config file for one worker, and return the variable that names it."""

    def write_tables(**tables):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.toml"
        path.write_text(format_toml(tables))
        return {"REDRAFT_CONFIG": path}

    return write_tables


@pytest.fixture
async def start_newer_worker(environment_variables):
    """Start a worker that accepts an additional request field and request kind."""
    async with AsyncExitStack() as stack:

        async def start_process(**extra_variables):
            command = (sys.executable, "-m", "tests.support.later_version", "worker")
            variables = environment_variables | extra_variables | {"PYTHONPATH": REPOSITORY_ROOT}
            process = await ServiceProcess.start(
                *command, ready_event="worker.started", **variables
            )
            stack.push_async_callback(process.kill)

        yield start_process


async def occupy_only_slot(client, model):
    """Return a job that occupies the fleet's only slot until it is cancelled."""
    model.queue_replies(hang_forever)
    job = await client.fold("a text", ["proofread"])
    await model.wait_until(lambda: model.in_flight_count)
    return job


async def wait_for_detail(job, expected_text):
    """Return the job's status once its `detail` contains `expected_text`."""

    async def get_matching_status():
        status = await job.status()
        assert status.status in ("waiting", "running"), await job.peek()
        return status if expected_text in (status.detail or "") else None

    return await wait_until(get_matching_status)


async def stop_after_first_step(worker, client, model, /, **request):
    """Return a job of two steps whose worker has drained after the first."""
    gate = ReplyGate()

    async def is_draining():
        return any(report.draining for report in (await client.status()).workers)

    model.queue_replies(gate)
    job = await client.submit({"text": "a cat", **request})
    await model.wait_until(lambda: model.in_flight_count)
    stop_task = asyncio.create_task(worker.stop())
    await wait_until(is_draining)
    gate.release()
    await stop_task
    return job


def count_requeues(worker):
    return sum("job.handed_back" in line for line in worker.log_lines)


@pytest.mark.parametrize(
    ("new_variables", "request_fields", "expected_detail"),
    [
        (PLUGIN_VARIABLES, {"text": "a cat", "steps": [{"use": "tidy"}]}, "'tidy'"),
        (
            PLUGIN_VARIABLES,
            {"text": "a", "steps": STEPS, "rules": {"checks": ["no_shouting"]}},
            "no_shouting",
        ),
        (APP_VARIABLES, {"kind": "agent", "app": "tally", "message": "Hi."}, "'tally'"),
        (
            {"REDRAFT_MODELS": "large"},
            {"text": "a cat", "steps": ["cat -> dog", {"instruction": "a -> b", "model": "large"}]},
            "'large'",
        ),
        ({"REDRAFT_MAX_ATTEMPTS": 10}, {"text": "a", "steps": STEPS, "max_attempts": 9}, "limit"),
    ],
)
async def test_job_waits_for_the_busy_worker_that_can_run_it(
    start_worker_process, client, model, redis, new_variables, request_fields, expected_detail
):
    await start_worker_process(REDRAFT_CONCURRENCY=1, **new_variables)
    blocking_job = await occupy_only_slot(client, model)
    old_worker = await start_worker_process(
        REDRAFT_MAX_ATTEMPTS=10 if "PYTHONPATH" in new_variables else 5
    )
    job = await client.submit(request_fields)

    assert (await wait_for_detail(job, expected_detail)).reason == "worker"
    for _ in range(3):
        await (await client.fold("a cat", STEPS)).result()
    assert await redis.hget(f"redraft:state:{job.id}", "deliveries") == "0"
    await blocking_job.cancel()
    await job.result()
    assert (await collect_event_types(job)).count("started") == 1
    assert count_requeues(old_worker) == 1


async def test_worker_does_not_claim_jobs_for_a_model_that_only_another_worker_has(
    start_worker_process, client, model, write_worker_config
):
    config_variables = write_worker_config(
        models={"large": {}}, pipelines={"p": {"steps": STEPS, "model": "large"}}
    )
    await start_worker_process(REDRAFT_CONCURRENCY=1, **config_variables)
    blocking_job = await occupy_only_slot(client, model)
    old_worker = await start_worker_process()
    requests = [{"pipeline": "p"}, {"steps": STEPS, "model": "large"}]
    jobs = await client.submit_many([{"text": "a cat", **request} for request in requests])
    await (await client.fold("a cat", STEPS)).result()

    await wait_for_detail(jobs[0], "every slot")
    await blocking_job.cancel()
    assert [(await job.result()).text for job in jobs] == ["a fox"] * 2
    assert count_requeues(old_worker) == 0


async def test_turn_is_routed_to_the_worker_with_the_app_of_its_session(
    start_worker_process, client, model
):
    await start_worker_process(REDRAFT_CONCURRENCY=1, **APP_VARIABLES)
    await (await client.session("s", app="tally").say("Hi.")).result()
    blocking_job = await occupy_only_slot(client, model)
    await start_worker_process()
    job = await client.session("s").say("Hi again.")

    await wait_for_detail(job, "'tally'")
    await blocking_job.cancel()
    assert (await job.result()).text == "Hello."


async def test_new_field_or_kind_is_routed_to_a_worker_of_the_newer_version(
    start_worker_process, start_newer_worker, client, model, enqueue_raw_job
):
    await start_newer_worker(REDRAFT_CONCURRENCY=1)
    blocking_job = await occupy_only_slot(client, model)
    await start_worker_process()
    request = {"text": "a cat", "steps": STEPS}
    await enqueue_raw_job("field", request | {"audience": "children"})
    await enqueue_raw_job("kind", request, kind="polish")
    await enqueue_raw_job("typo", request | {"audiense": "children"})
    await wait_for_detail(client.job("field"), "unknown field 'audience'")
    await wait_for_detail(client.job("kind"), "unknown kind 'polish'")
    await blocking_job.cancel()

    assert [(await client.job(name).result()).text for name in ("field", "kind")] == ["a fox"] * 2
    assert (await wait_for_failure(client.job("typo"))).message == "unknown field 'audiense'"


async def test_name_or_field_that_no_worker_has_fails_without_waiting(
    start_worker_process, client, model, enqueue_raw_job
):
    await start_worker_process(REDRAFT_CONCURRENCY=1, **PLUGIN_VARIABLES)
    await occupy_only_slot(client, model)
    await start_worker_process()
    request = {"text": "a cat", "steps": STEPS}
    await enqueue_raw_job("model", request | {"model": "lrage"})
    await enqueue_raw_job("steps.0.use", request | {"steps": [{"use": "tidy"}, {"use": "tdiy"}]})
    await enqueue_raw_job("pipeline", request | {"pipeline": "pest"})
    await enqueue_raw_job("unknown field", request | {"stpes": []})
    await enqueue_raw_job("app", {"app": "taly", "message": "Hi."}, kind="agent")

    for job_id in ("model", "steps.0.use", "pipeline", "unknown field", "app"):
        failure = await wait_for_failure(client.job(job_id))
        assert failure.code == "invalid_request", failure
        assert failure.message.startswith(job_id), failure


async def test_job_fails_if_no_single_worker_has_all_of_its_models(start_worker_process, client):
    for name in ("a", "b"):
        await start_worker_process(REDRAFT_MODELS=name)
    job = await client.fold("a cat", [{"instruction": "x -> y", "model": name} for name in "ab"])

    assert (await wait_for_failure(job)).code == "invalid_request"


async def test_unstarted_job_fails_after_the_only_capable_worker_stops(
    start_worker_process, client, model
):
    new_worker = await start_worker_process(
        REDRAFT_CONCURRENCY=1, REDRAFT_GRACE=0, **PLUGIN_VARIABLES
    )
    await occupy_only_slot(client, model)
    await start_worker_process()
    job = await client.fold("a cat", [{"use": "tidy"}])
    await wait_for_detail(job, "'tidy'")
    await new_worker.stop()

    assert "'tidy' is not defined" in (await wait_for_failure(job)).message


@pytest.mark.parametrize("change", ["pipeline's model", "step's model", "both names", "request"])
async def test_running_job_finishes_after_its_model_is_renamed(
    start_worker_process, client, model, second_model, write_worker_config, change
):
    def build_pipeline(name):
        if change == "step's model":
            return {"steps": [{"instruction": step, "model": name} for step in STEPS]}
        return {"steps": STEPS, "model": name}

    old_models = {"old": {"model": "large"}}
    old_worker = await start_worker_process(
        **write_worker_config(models=old_models, pipelines={"p": build_pipeline("old")})
    )
    request = build_pipeline("old") if change == "request" else {"pipeline": "p"}
    job = await stop_after_first_step(old_worker, client, model, **request)
    # With its pipeline, a job uses the renamed model even on another server.
    new_model = {"base_url": second_model.url} if change.endswith("model") else {"model": "large"}
    pipelines = {"q" if change == "both names" else "p": build_pipeline("new")}
    await start_worker_process(
        **write_worker_config(models={"new": new_model}, pipelines=pipelines)
    )
    result = await job.result()

    assert (result.text, result.usage.calls) == ("a fox", 2)
    assert len(model.get_calls("edit") + second_model.get_calls("edit")) == 2
    assert [event.models for event in await job.log() if event.type == "revision"] == [
        ["old"],
        ["new"],
    ]


async def test_running_job_does_not_move_to_another_provider(
    start_worker_process, client, model, second_model, write_worker_config
):
    config_variables = write_worker_config(models={"local": {"base_url": second_model.url}})
    job = await stop_after_first_step(
        await start_worker_process(**config_variables),
        client,
        second_model,
        steps=STEPS,
        model="local",
    )
    await start_worker_process()
    await wait_for_detail(job, "'local'")
    await start_worker_process(**config_variables)

    assert (await job.result()).text == "a fox"
    assert not model.get_calls("edit")


async def test_running_job_waits_for_a_removed_plugin_without_repeated_requeues(
    start_worker_process, client, model
):
    steps = [*STEPS, {"use": "tidy"}]
    job = await stop_after_first_step(
        await start_worker_process(**PLUGIN_VARIABLES), client, model, steps=steps
    )
    workers = [await start_worker_process(), await start_worker_process(REDRAFT_MODELS="large")]
    await wait_for_detail(job, "'tidy'")
    for _ in range(5):
        await (await client.fold("a cat", STEPS)).result()
    await start_worker_process(**PLUGIN_VARIABLES)

    assert (await job.result()).usage.calls == 2
    assert max(map(count_requeues, workers)) == 1


async def test_worker_without_the_webhook_runs_the_job_and_another_posts_the_message(
    start_worker_process, client, model, write_worker_config
):
    async with WebhookReceiver() as receiver:
        config_variables = write_worker_config(
            webhooks={"cms": {"url": receiver.url, "secret_env": "SECRET"}}
        )
        await start_worker_process(REDRAFT_CONCURRENCY=1, SECRET=WEBHOOK_SECRET, **config_variables)
        await occupy_only_slot(client, model)
        await start_worker_process()
        await client.fold("a cat", STEPS, webhook="cms")

        (message,) = await receiver.wait_for_messages(1)
    assert message["data"]["result"]["text"] == "a fox"


async def test_running_job_finishes_after_its_fallback_is_renamed(
    start_worker_process, client, model, second_model, write_worker_config
):
    def write_models(fallback):
        primary = {"base_url": second_model.url, "fallback": fallback}
        return write_worker_config(models={"primary": primary, fallback: {}})

    second_model.script = lambda _: build_error_response(401)
    old_worker = await start_worker_process(**write_models("old"))
    job = await stop_after_first_step(old_worker, client, model, steps=STEPS, model="primary")
    await start_worker_process(**write_models("new"))

    assert (await job.result()).text == "a fox"
    assert len(model.get_calls("edit")) == 2


async def test_job_that_waits_for_another_worker_can_be_cancelled(
    start_worker_process, client, model, redis
):
    steps = [*STEPS, {"use": "tidy"}]
    job = await stop_after_first_step(
        await start_worker_process(**PLUGIN_VARIABLES), client, model, steps=steps
    )
    await start_worker_process()
    await wait_for_detail(job, "'tidy'")

    assert await job.cancel()
    assert await redis.keys("redraft:lane:*") == await redis.keys("redraft:schedule") == []
