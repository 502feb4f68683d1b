"""The example producers and consumers, run as separate processes."""

import asyncio
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import AsyncExitStack

import pytest

from tests.support.processes import REPOSITORY_ROOT, build_environment, run_process
from tests.support.waiting import wait_until

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"
JOB_ID = 'post 42/"v7"'
# Longer than a pipe's buffer, and with the syntax that a shell or redis-cli could interpret.
TEXT = 'a cat\'s "bowl" \\n \\x41 $HOME `id` %s\nEXEC\n' + "猫在睡觉。" * 400 + "\n"
STEPS = ["cat -> dog", "dog -> fox"]
EXPECTED_TEXT = TEXT.replace("cat", "fox")
TOKEN = "a-token-for-the-examples"


def assert_complete_event_log(events):
    stored_events = [(event["seq"], event["type"]) for event in events if "seq" in event]
    assert stored_events == [(1, "started"), (2, "revision"), (3, "revision"), (4, "finished")]
    assert events[0]["request"]["text"] == TEXT
    assert events[-1]["result"]["text"] == EXPECTED_TEXT


@pytest.fixture(scope="session")
def shell_path():
    """Return a PATH that has curl and jq, which are installed if they are missing."""
    installer_path = REPOSITORY_ROOT / "deploy/install.sh"
    with installer_path.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A package manager cannot run concurrently.
        directories = [
            subprocess.check_output([installer_path, *[program] * 4], text=True).strip()
            for program in ("curl", "jq")
        ]
    return os.pathsep.join([os.environ["PATH"], *directories])


@pytest.fixture(scope="session")
def node_directory(tmp_path_factory):
    if not shutil.which("node"):
        pytest.skip("Node.js is not installed")
    directory = tmp_path_factory.mktemp("node")
    shutil.copytree(EXAMPLES_DIRECTORY / "node", directory, dirs_exist_ok=True)
    install_command = [
        "npm",
        "install",
        "--prefer-offline",
        "--no-audit",
        "--no-fund",
        "--no-package-lock",
    ]
    subprocess.run(install_command, cwd=directory, check=True)
    return directory


@pytest.fixture
async def start_example(environment_variables, tmp_path):
    """Start a process with a piped stdout, and terminate it after the test."""

    async def stop_process(process):
        if process.returncode is None:
            process.terminate()
        await process.communicate()

    async with AsyncExitStack() as stack:

        async def start_process(*command, **extra_variables):
            process = await asyncio.create_subprocess_exec(
                *command,
                env=build_environment(**environment_variables | extra_variables),
                stdout=subprocess.PIPE,
                cwd=tmp_path,
            )
            stack.push_async_callback(stop_process, process)
            return process

        yield start_process


async def read_json_line(process):
    return json.loads(await process.stdout.readline())


async def test_node_sends_a_job_and_replays_it(
    node_directory, worker, environment_variables, client
):
    submit_command = ("node", node_directory / "submit.js", JOB_ID, *STEPS)
    assert (await run_process(*submit_command, stdin=TEXT, **environment_variables)).exit_code == 0
    await client.job(JOB_ID).result()
    follow_result = await run_process(
        "node", node_directory / "follow.js", JOB_ID, **environment_variables
    )

    assert (follow_result.exit_code, follow_result.stderr) == (0, "")
    assert_complete_event_log(follow_result.json_lines)


async def test_node_follower_replays_the_events_missed_while_disconnected(
    node_directory, worker, client, model, redis, start_example
):
    first_step_released, second_step_released = asyncio.Event(), asyncio.Event()

    async def wait_for_step_release(call):
        await (second_step_released if call.instruction == STEPS[1] else first_step_released).wait()

    model.script = wait_for_step_release
    job = await client.fold(TEXT, STEPS)
    await model.wait_until(lambda: model.calls)
    previous_client_ids = {connection["id"] for connection in await redis.client_list("pubsub")}
    follower = await start_example("node", node_directory / "follow.js", job.id)
    events = [await read_json_line(follower)]
    first_step_released.set()
    events.append(await read_json_line(follower))

    (subscriber_id,) = {
        connection["id"] for connection in await redis.client_list("pubsub")
    } - previous_client_ids
    follower.send_signal(signal.SIGSTOP)
    try:
        await redis.client_kill_filter(_id=subscriber_id)
        second_step_released.set()
        await job.result()
    finally:
        follower.send_signal(signal.SIGCONT)
    events += [json.loads(line) async for line in follower.stdout]

    assert await follower.wait() == 0
    assert_complete_event_log(events)


async def test_redis_cli_sends_a_job_and_follows_it(shell_path, worker, environment_variables):
    script = EXAMPLES_DIRECTORY / "redis-cli.sh"
    options = {"stdin": TEXT, "PATH": shell_path, **environment_variables}
    success = await run_process(script, JOB_ID, *STEPS, **options)
    failure = await run_process(script, "no steps", **options)

    assert (success.exit_code, success.stderr) == (0, "")
    assert_complete_event_log(success.json_lines)
    assert failure.exit_code == 1
    assert failure.json_lines[0]["result"]["error"]["code"] == "invalid_request"


async def test_curl_sends_a_job_and_follows_it(shell_path, worker, start_web_server):
    server = await start_web_server(REDRAFT_TOKEN=TOKEN)
    options = {"PATH": shell_path, "REDRAFT_URL": server.url, "REDRAFT_TOKEN": TOKEN}
    success = await run_process(
        EXAMPLES_DIRECTORY / "curl.sh", JOB_ID, *STEPS, stdin=TEXT, **options
    )
    conflict_result = await run_process(
        EXAMPLES_DIRECTORY / "curl.sh", JOB_ID, *STEPS, stdin="other", **options
    )

    assert (success.exit_code, success.stderr) == (0, "")
    assert_complete_event_log(success.json_lines)
    assert conflict_result.exit_code == 2
    assert "in use for a different request" in conflict_result.stderr


async def test_stock_arq_submission_is_idempotent(worker, environment_variables, model):
    command = (sys.executable, EXAMPLES_DIRECTORY / "stock_arq.py", JOB_ID, *STEPS)
    for _ in range(2):
        result = await run_process(*command, stdin="a cat", **environment_variables)
        assert (result.exit_code, result.stdout, result.stderr) == (0, "a fox", "")
    assert len(model.get_calls("edit")) == len(STEPS)


async def test_consumer_handles_pending_entries_before_new_ones(
    worker, client, redis, enqueue_raw_job, start_example
):
    await (await client.fold("a cat", STEPS, job_id="pending", group="night")).result()
    # Simulates a consumer that crashed between XREADGROUP and XACK.
    await redis.xgroup_create("redraft:finished", "publisher", id="0")
    await redis.xreadgroup("publisher", "one", {"redraft:finished": ">"})

    consumer = await start_example(
        sys.executable, EXAMPLES_DIRECTORY / "consume_finished.py", "one"
    )
    pending = await read_json_line(consumer)
    await enqueue_raw_job("new", {"text": "no steps"})
    new = await read_json_line(consumer)

    assert (pending["job_id"], pending["group"], pending["text"]) == ("pending", "night", "a fox")
    assert (new["job_id"], new["error"], new["text"]) == ("new", "invalid_request", None)

    async def is_acknowledged():
        return not (await redis.xpending("redraft:finished", "publisher"))["pending"]

    await wait_until(is_acknowledged)
