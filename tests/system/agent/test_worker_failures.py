"""Agent jobs on worker processes that block, crash or are killed."""

import asyncio
import random
from functools import partial

import pytest

from tests.support.agents import TALLY_APP
from tests.support.processes import REPOSITORY_ROOT
from tests.support.tools import follow_action_commands, format_action_command, join_action_commands
from tests.support.waiting import wait_for_failure, wait_until

WORKER_VARIABLES = {"PYTHONPATH": REPOSITORY_ROOT, "REDRAFT_LEASE": 2}


@pytest.fixture
def start_agent_worker(start_worker_process, model):
    """Start a worker process with the tally app and a short lease."""
    model.script = follow_action_commands
    return partial(start_worker_process, "--app", TALLY_APP, **WORKER_VARIABLES)


@pytest.mark.parametrize("in_child_task", [False, True])
async def test_blocking_action_runs_once_and_does_not_repeat_other_jobs_calls(
    start_agent_worker, client, model, tmp_path, in_child_task
):
    edit_release_event = asyncio.Event()

    async def delay_edits(call):
        if "tools" in call.body:
            return follow_action_commands(call)
        await edit_release_event.wait()
        return None

    model.script, runs_path = delay_edits, tmp_path / "runs"
    worker = await start_agent_worker()
    edit_job = await client.fold("a cat", ["proofread"])
    await model.wait_until(lambda: model.calls)
    await start_agent_worker()
    message = format_action_command(
        "block_event_loop", path=str(runs_path), in_child_task=in_child_task
    )
    jobs = [await client.agent(message, app="tally") for _ in range(2)]
    errors = [await wait_for_failure(job) for job in jobs]
    edit_release_event.set()

    assert {error.code for error in errors} == {"blocked_worker"}
    assert errors[0].message.startswith("action 'block_event_loop' blocked the worker's event loop")
    assert (await edit_job.result()).usage.calls == len(model.get_calls("edit")) == 1
    assert runs_path.read_text() == "ran\n" * 2
    assert worker.process.returncode is None


async def test_crash_repeats_only_the_running_action_and_with_the_same_key(
    start_agent_worker, client, tmp_path
):
    keys_path = tmp_path / "keys"
    crashing_worker = await start_agent_worker()
    session = client.session("s", app="tally")
    message = join_action_commands(
        format_action_command("note", n=1), format_action_command("crash_once", path=str(keys_path))
    )
    job = await session.say(message)
    await crashing_worker.process.wait()
    await start_agent_worker()
    result = await job.result()

    assert (result.state, result.usage.calls) == ({"seen": [1]}, 2)
    first_key, second_key = keys_path.read_text().split()
    assert first_key == second_key
    assert await session.history() == result.history


@pytest.mark.timeout(240)
async def test_sessions_complete_in_order_despite_worker_kills(start_agent_worker, client, redis):
    async def has_finished_jobs(job_count):
        return await redis.xlen("redraft:finished") >= job_count

    workers = list(await asyncio.gather(*(start_agent_worker() for _ in range(4))))
    session_ids = [f"s{index}" for index in range(40)]
    messages = [format_action_command("note", n=turn_index) for turn_index in range(20)]
    jobs = await client.submit_many(
        {"kind": "agent", "app": "tally", "session": session_id, "message": message}
        for session_id in session_ids
        for message in messages
    )
    rng = random.Random(5)
    for finished_count in sorted(rng.sample(range(20, 720), 4)):
        await wait_until(partial(has_finished_jobs, finished_count))
        await workers.pop(rng.randrange(4)).kill()
        workers.append(await start_agent_worker())
    await asyncio.gather(*(job.result() for job in jobs))

    for session_id in session_ids:
        report = await client.session(session_id).read()
        assert (report.state, report.messages) == ({"seen": list(range(20))}, 80)
