"""The steps of plugins, and their resources, on in-process workers."""

import asyncio
import threading
from contextlib import suppress

import anyio
import pytest

from redraft import JobContext, Plugin
from tests.support.plugins import create_plugin
from tests.support.plugins import plugin as shared_plugin
from tests.support.waiting import wait_for_failure


def raise_error(error):
    raise error


async def raise_cancellation(_):
    raise asyncio.CancelledError


async def test_step_output_is_published_as_revision(start_worker, client, model):
    await start_worker(shared_plugin)
    job = await client.fold("a cat(tm)", [{"use": "tidy"}, "cat -> dog"])

    assert (await job.result()).text == "a dog™"
    revision, _ = (event for event in await job.log() if event.type == "revision")
    assert (revision.n, revision.text, revision.instruction, revision.usage.calls) == (
        1,
        "a cat™",
        "tidy",
        0,
    )


async def test_graceful_stop_stores_output_of_running_step(start_worker, client):
    step_started_event, release_event, input_texts = asyncio.Event(), asyncio.Event(), []

    async def append_after_release(text):
        input_texts.append(text)
        step_started_event.set()
        await release_event.wait()
        return f"{text} now"

    worker = await start_worker(plugin := create_plugin(append_after_release))
    job = await client.fold("a cat", [{"use": "mine"}, "cat -> dog"])
    await step_started_event.wait()
    worker.stop()
    release_event.set()
    await start_worker(plugin)

    assert ((await job.result()).text, len(input_texts)) == ("a dog now", 1)


@pytest.mark.parametrize(
    ("step", "expected_message"),
    [
        (lambda text: raise_error(KeyError("sku")), "raised KeyError: 'sku'"),
        (lambda text: raise_error(SystemExit()), "raised RuntimeError: it tried to end the worker"),
        (
            lambda text: pytest.fail("no"),
            "raised RuntimeError: it tried to end the worker with Failed",
        ),
        (lambda text: raise_error(TimeoutError("db")), "raised TimeoutError: db"),
        (lambda text: next(iter("")), "raised RuntimeError"),
        (raise_cancellation, "raised CancelledError"),
        (lambda text: None, "returned NoneType, and must return the text"),
        (lambda text: " ", "returned an empty text"),
        (lambda text: "\ud800", "returned a text with a lone surrogate"),
        (lambda text: text * 1000, "returned 5000 bytes, over the limit of 1000"),
    ],
)
async def test_failing_step_fails_only_its_job_and_is_named(
    start_worker, client, step, expected_message
):
    await start_worker(create_plugin(step), REDRAFT_MAX_TEXT_BYTES=1000)
    failure = await wait_for_failure(await client.fold("a cat", ["cat -> dog", {"use": "mine"}]))

    assert failure.code == "plugin_failed"
    assert failure.message.startswith(f"step 2: plugin step 'mine' {expected_message}")
    assert (await (await client.fold("a cat", ["cat -> dog"])).result()).text == "a dog"


@pytest.mark.parametrize("is_sync", [False, True])
async def test_step_is_abandoned_after_timeout(start_worker, client, is_sync):
    release_event = threading.Event()

    async def wait_ignoring_cancellation(_):
        while not release_event.is_set():
            with suppress(asyncio.CancelledError):
                await asyncio.to_thread(release_event.wait)

    await start_worker(
        create_plugin(
            (lambda _: release_event.wait()) if is_sync else wait_ignoring_cancellation,
            timeout=0.05,
        )
    )
    failure = await wait_for_failure(await client.fold("a cat", [{"use": "mine"}]))
    release_event.set()

    assert failure.message == "step 1: plugin step 'mine' took longer than 0.05 s"


@pytest.mark.parametrize("is_sync", [False, True])
async def test_resource_stays_open_until_worker_stops_and_is_passed_to_steps(
    start_worker, client, is_sync
):
    plugin, states, resource_closed_event = Plugin(), [], asyncio.Event()

    def open_prices():
        states.append("open")
        yield {"mug": "cheap"}
        resource_closed_event.set()

    async def open_prices_async():
        async with anyio.create_task_group():  # The task that enters a task group must exit it.
            for resource in open_prices():
                yield resource

    plugin.lifespan(open_prices if is_sync else open_prices_async)

    @plugin.step
    async def describe_job(text: str, job: JobContext, *, end: str = ".") -> str:
        return f"{text} {job.resource[job.metadata.pop('sku')]} {job.group} {job.job_id}{end}"

    worker = await start_worker(plugin)
    options = {"metadata": {"sku": "mug"}, "group": "g", "job_id": "j"}
    result = await (await client.fold("It is", [{"use": "describe_job"}], **options)).result()

    assert (result.text, result.metadata) == ("It is cheap g j.", {"sku": "mug"})
    assert (states, resource_closed_event.is_set()) == (["open"], False)
    worker.stop()
    await resource_closed_event.wait()


async def test_rules_apply_to_output_of_final_plugin_step(start_worker, client, model):
    await start_worker(create_plugin(lambda text: text[:9] if "!" not in text else f"{text} cheap"))
    steps, rules = ["proofread", {"use": "mine"}], {"max_chars": 20, "banned": ["cheap"]}
    valid_job = await client.fold("The mugs are all cheap and big.", steps, rules=rules)

    assert (await valid_job.result()).text == "The mugs "
    failure = await wait_for_failure(await client.fold("Mugs!", steps, rules=rules))
    assert failure.message.startswith("step 2: banned check")


async def test_unknown_step_or_check_fails_with_list_of_loaded_names(start_worker, client, model):
    await start_worker(shared_plugin)
    step_failure = await wait_for_failure(await client.fold("a", ["proofread", {"use": "tdy"}]))
    check_failure = await wait_for_failure(
        await client.fold("a", ["proofread"], rules={"checks": ["x"]})
    )

    assert (
        "steps.1.use: 'tdy' is not defined (available: append_now, block_worker,"
        in step_failure.message
    )
    assert "rules.checks: 'x' is not defined (available: no_shouting)" in check_failure.message
    assert not model.calls
