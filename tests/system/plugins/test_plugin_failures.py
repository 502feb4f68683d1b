"""Plugins that fail to load, or that crash or block a worker process."""

import signal

import pytest

from redraft import SetupError
from tests.support.plugins import create_plugin
from tests.support.processes import REPOSITORY_ROOT
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.waiting import wait_for_failure

PLUGIN_PATH = "tests.support.plugins:plugin"


async def test_stored_step_is_not_rerun_after_crash_or_retry(
    start_worker_process, start_worker, client, model, tmp_path
):
    model.queue_replies(hang_forever, build_error_response(400))
    worker = await start_worker_process(
        "--plugin", PLUGIN_PATH, PYTHONPATH=REPOSITORY_ROOT, REDRAFT_LEASE=1
    )
    run_log_path = tmp_path / "runs"
    job = await client.fold(
        "a cat", [{"use": "append_now"}, "cat -> dog"], metadata={"runs": run_log_path}
    )
    await model.wait_until(lambda: model.calls)
    await worker.kill()
    await start_worker(REDRAFT_PLUGINS=PLUGIN_PATH, REDRAFT_LEASE=1)
    await wait_for_failure(job)

    assert (await (await job.retry()).result()).text == "a dog now"
    assert run_log_path.read_text() == "ran\n"


async def test_step_exception_is_logged_without_its_message(start_worker_process, client):
    worker = await start_worker_process("--plugin", PLUGIN_PATH, PYTHONPATH=REPOSITORY_ROOT)
    await wait_for_failure(await client.fold("a cat", [{"use": "append_now"}]))

    log_record = await worker.wait_for_log("plugin.raised")
    assert (log_record["exception"], "record_run" in log_record["stack"][-1]) == ("KeyError", True)
    assert "'runs'" not in "".join(worker.log_lines)


async def test_invalid_plugin_prevents_worker_start(start_worker, run_cli, tmp_path):
    with pytest.raises(SetupError, match="two plugins have a step named mine"):
        await start_worker(create_plugin(lambda text: text), create_plugin(lambda text: text))
    with pytest.raises(TypeError, match="must accept the source and the edited text"):
        create_plugin(check=lambda edited_text: [])
    (tmp_path / "shop.py").write_text(
        "from redraft import Plugin\nplugin = Plugin()\n"
        "@plugin.lifespan\ndef database():\n    raise OSError('refused')\n    yield\n"
    )
    result = await run_cli("worker", "--plugin", "shop:plugin")
    assert (result.exit_code, "failed to start: OSError: refused" in result.stderr) == (2, True)
    with pytest.raises(SetupError, match="not a"):
        await start_worker("tests.support.plugins:Plugin")


async def test_blocking_step_runs_once_and_is_named_in_error(
    start_worker_process, client, tmp_path
):
    for _ in range(2):
        await start_worker_process(
            "--plugin", PLUGIN_PATH, PYTHONPATH=REPOSITORY_ROOT, REDRAFT_LEASE=2
        )
    run_log_path = tmp_path / "runs"
    failure = await wait_for_failure(
        await client.fold("a", [{"use": "block_worker"}], metadata={"runs": run_log_path})
    )

    assert (failure.code, run_log_path.read_text()) == ("blocked_worker", "ran\n")
    assert failure.message.startswith("plugin step 'block_worker' blocked the worker")


async def test_step_that_crashes_workers_is_named_in_error(start_worker_process, client, redis):
    worker = await start_worker_process(
        "--plugin", PLUGIN_PATH, PYTHONPATH=REPOSITORY_ROOT, REDRAFT_LEASE=1
    )
    job = await client.fold("a", [{"use": "crash_worker"}])
    await worker.stop(signal.SIGCONT)
    await redis.hset(f"redraft:state:{job.id}", "deliveries", 5)
    await start_worker_process("--plugin", PLUGIN_PATH, PYTHONPATH=REPOSITORY_ROOT, REDRAFT_LEASE=1)

    assert (await wait_for_failure(job)).message.endswith("plugin step 'crash_worker' was running")
