"""The disk cache of a private run, and its cleanup after a normal exit, an error or a signal."""

import os
import tempfile
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

import pytest

from tests.support.disk_cache import query_cache
from tests.support.processes import (
    FORKED_COMMAND,
    REDRAFT_COMMAND,
    build_environment,
    run_process,
    start_process,
)
from tests.support.providers import ReplyGate
from tests.support.scripted_model import build_completion, build_error_response, hang_forever
from tests.support.waiting import wait_until

EDIT_ARGUMENTS = ("edit", "docs", "-s", "teh -> the", "--out", "new")
CACHED_EDIT_ARGUMENTS = (*EDIT_ARGUMENTS, "--cache-dir", "cache")
EXIT_CODES = {SIGINT: 130, SIGTERM: 143, SIGHUP: 129, SIGKILL: -9}
TWO_PARAGRAPHS = "We need 3 of teh boxes.\n\nThey are in teh shed.\n"


@pytest.fixture
def temporary_directory():
    """The commands' TMPDIR. A path under `tmp_path` would be too long for a Unix socket."""
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


@pytest.fixture
async def start_command(environment_variables, tmp_path, temporary_directory):
    """Start a `redraft` command, prefixed by the `wrapper` command, and return its process."""
    processes = []

    async def start_redraft(*arguments, wrapper=(), **extra_variables):
        variables = environment_variables | extra_variables
        env = build_environment(**variables, TMPDIR=temporary_directory)
        program = (*wrapper, *REDRAFT_COMMAND) if wrapper else FORKED_COMMAND
        process = await start_process(*program, *arguments, env=env, cwd=tmp_path)
        processes.append(process)
        return process

    yield start_redraft
    for process in processes:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@pytest.fixture
def write_documents(tmp_path):
    """Return a function that writes each text to `<directory>/<index>.md`."""

    def write_texts(*texts, directory="docs"):
        (tmp_path / directory).mkdir(exist_ok=True)
        for index, text in enumerate(texts):
            (tmp_path / directory / f"{index}.md").write_text(text)

    return write_texts


@pytest.fixture
def interrupt_run(start_command, model):
    """Start a cached edit, serve `replies`, and send a signal during the next model call."""

    async def interrupt_after_replies(*replies, signal_number=SIGKILL):
        model.queue_replies(*replies, hang_forever)
        process = await start_command(*CACHED_EDIT_ARGUMENTS)
        await model.wait_until(lambda: len(model.get_calls("edit")) > len(replies))
        process.send_signal(signal_number)
        assert await process.wait() == EXIT_CODES[signal_number]
        model.calls.clear()
        model.queue_replies()

    return interrupt_after_replies


def reply_with_wrong_number(call):
    """Correct the typo but change a number, so that the paragraph with the number is retried."""
    return call.passage.replace("teh", "the").replace("3", "4")


async def wait_for_cleanup(temporary_directory):
    """Wait until `temporary_directory` is empty and no process uses it."""

    async def is_clean():
        command_lines = (await run_process("ps", "-A", "-ww", "-o", "args=")).stdout
        is_in_use = str(temporary_directory) in command_lines
        return not is_in_use and not any(temporary_directory.iterdir())

    await wait_until(is_clean)


@pytest.mark.parametrize("signal_number", EXIT_CODES, ids=lambda signal_number: signal_number.name)
async def test_rerun_after_a_signal_repeats_only_the_call_in_flight(
    write_documents, interrupt_run, run_cli, model, tmp_path, temporary_directory, signal_number
):
    write_documents(TWO_PARAGRAPHS)
    await interrupt_run(
        reply_with_wrong_number, reply_with_wrong_number, signal_number=signal_number
    )
    await wait_for_cleanup(temporary_directory)

    assert (await run_cli(*CACHED_EDIT_ARGUMENTS)).exit_code == 0
    assert [call.passage for call in model.calls] == ["We need 3 of teh boxes."]
    assert (tmp_path / "new/0.md").read_text() == TWO_PARAGRAPHS.replace("teh", "the")


async def test_kill_loses_no_finished_file_and_only_the_owner_can_read_the_cache(
    write_documents, start_command, run_cli, model, tmp_path
):
    write_documents(*(f"Shed {index} has teh boxes.\n" for index in range(20)))
    model.script = lambda call: hang_forever() if "Shed 7 " in call.passage else None
    process = await start_command(*CACHED_EDIT_ARGUMENTS)

    async def are_other_files_written():
        return len(list(tmp_path.glob("new/*.md"))) == 19 and model.in_flight_count

    await wait_until(are_other_files_written)
    process.kill()
    await process.wait()
    assert (tmp_path / "cache").stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("cache/*")} == {0o600}
    model.queue_replies()

    assert (await run_cli(*CACHED_EDIT_ARGUMENTS)).exit_code == 0
    assert len(model.get_calls("edit")) == 21
    assert query_cache(tmp_path, "SELECT count(*) FROM entries") == [(20,)]


@pytest.mark.parametrize("first_failure", ["empty", "server error", "truncated"])
async def test_rerun_continues_from_the_last_attempt(
    write_documents, interrupt_run, run_cli, model, first_failure
):
    write_documents("We need 3 of teh boxes.\n")
    first_replies = {
        "empty": "",
        "server error": build_error_response(500),
        "truncated": build_completion("We need", "length"),
    }
    await interrupt_run(first_replies[first_failure], reply_with_wrong_number)

    assert (await run_cli(*CACHED_EDIT_ARGUMENTS)).exit_code == 0
    assert len(model.calls) == 1


async def test_rejected_reply_is_discarded_once_its_job_has_finished(
    write_documents, interrupt_run, run_cli, model, tmp_path
):
    write_documents(TWO_PARAGRAPHS)
    await interrupt_run(reply_with_wrong_number, reply_with_wrong_number)
    model.queue_replies(*[reply_with_wrong_number] * 3)
    assert "unedited (numbers)" in (await run_cli(*CACHED_EDIT_ARGUMENTS)).stderr
    assert len(model.calls) == 1  # The last of three attempts.
    model.queue_replies()

    assert "unedited" not in (await run_cli(*CACHED_EDIT_ARGUMENTS)).stderr
    assert len(model.calls) == 2
    assert (tmp_path / "new/0.md").read_text() == TWO_PARAGRAPHS.replace("teh", "the")


async def test_job_that_fails_on_a_provider_error_retains_its_cached_replies(
    write_documents, run_cli, model
):
    write_documents(TWO_PARAGRAPHS)
    model.queue_replies(reply_with_wrong_number, build_error_response(400))
    assert (await run_cli(*CACHED_EDIT_ARGUMENTS)).exit_code == 2
    model.calls.clear()

    assert (await run_cli(*CACHED_EDIT_ARGUMENTS)).exit_code == 0
    assert [call.passage for call in model.calls] == ["We need 3 of teh boxes."]


async def test_dry_run_counts_stored_replies_and_does_not_discard_them(
    write_documents, interrupt_run, run_cli, model
):
    async def estimate_call_count():
        result = await run_cli(*EDIT_ARGUMENTS[:4], "--cache-dir", "cache", "--dry-run", "--json")
        return result.json_lines[0]["estimate"]["calls"]

    write_documents(TWO_PARAGRAPHS)
    assert await estimate_call_count() > 0
    await interrupt_run(reply_with_wrong_number)
    assert await estimate_call_count() == 0
    await run_cli(*CACHED_EDIT_ARGUMENTS)
    assert (len(model.calls), await estimate_call_count()) == (1, 0)


async def test_reply_of_a_fallback_model_is_not_stored(
    write_documents, write_config_file, start_command, run_cli, model, second_model
):
    write_config_file(scripted={"fallback": "spare"}, spare={"base_url": second_model.url})
    write_documents(TWO_PARAGRAPHS)
    model.script = lambda _: build_error_response(502)
    second_model.queue_replies(reply_with_wrong_number, hang_forever)
    process = await start_command(*CACHED_EDIT_ARGUMENTS)
    await second_model.wait_until(lambda: len(second_model.get_calls("edit")) == 2)
    process.kill()
    await process.wait()
    model.calls.clear()
    model.queue_replies()

    assert (await run_cli(*CACHED_EDIT_ARGUMENTS)).exit_code == 0
    assert [call.passage for call in model.get_calls("edit")] == [TWO_PARAGRAPHS.strip()]


async def test_concurrent_runs_store_all_of_their_replies(
    write_documents, start_command, run_cli, model
):
    model.script = gate = ReplyGate(lambda call: "Barn 0 " in call.passage)
    for name in ("Barn", "Shed"):
        write_documents(
            *(f"{name} {index} has teh boxes.\n" for index in range(30)), directory=name
        )
    options = ("-s", "teh -> the", "--diff", "--cache-dir", "cache")
    slow_process, fast_process = [
        await start_command("edit", name, *options) for name in ("Barn", "Shed")
    ]

    assert await fast_process.wait() == 0
    gate.release()
    assert await slow_process.wait() == 0
    assert (await run_cli("edit", "Barn", "Shed", *options)).exit_code == 0
    assert len(model.calls) == 60


@pytest.mark.parametrize(
    ("path", "expected_message"),
    [
        ("cache", "the path is not a directory"),
        ("cache/replies.sqlite3", "the database is corrupt"),
    ],
)
async def test_unusable_cache_directory_is_reported_before_any_call(
    write_documents, run_cli, model, tmp_path, path, expected_message
):
    write_documents(TWO_PARAGRAPHS)
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text("something else " * 100)
    result = await run_cli(*CACHED_EDIT_ARGUMENTS)

    assert (result.exit_code, model.calls) == (2, [])
    assert result.stderr.startswith(f"redraft: cannot use the cache in cache: {expected_message}")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
async def test_read_only_cache_directory_is_reported(write_documents, run_cli, tmp_path):
    write_documents(TWO_PARAGRAPHS)
    (tmp_path / "cache").mkdir(mode=0o500)

    assert "cache in cache: Permission denied" in (await run_cli(*CACHED_EDIT_ARGUMENTS)).stderr


async def test_full_disk_ends_the_run(write_documents, start_command, model, temporary_directory):
    write_documents(*(f"Shed {index} has teh boxes.\n" for index in range(30)))
    model.script = lambda call: hang_forever() if "Shed 7 " in call.passage else None
    process = await start_command(
        *CACHED_EDIT_ARGUMENTS, wrapper=("sh", "-c", 'ulimit -f 200; exec "$@"', "sh")
    )
    _, stderr = await process.communicate()

    assert process.returncode == 2
    (line,) = stderr.decode().splitlines()
    assert line.startswith("redraft: cannot use the cache in cache: ")
    assert "has free space" in line
    await wait_for_cleanup(temporary_directory)


@pytest.mark.parametrize(
    "signal_number", [SIGTERM, SIGKILL], ids=lambda signal_number: signal_number.name
)
async def test_run_without_a_cache_removes_its_files_and_processes(
    write_documents, start_command, model, temporary_directory, signal_number
):
    write_documents(TWO_PARAGRAPHS)
    model.script = hang_forever
    process = await start_command(*EDIT_ARGUMENTS)
    await model.wait_until(lambda: model.calls)
    assert any(temporary_directory.iterdir())
    process.send_signal(signal_number)

    assert b"Traceback" not in (await process.communicate())[1]
    assert process.returncode == EXIT_CODES[signal_number]
    await wait_for_cleanup(temporary_directory)


async def test_sigterm_cancels_the_jobs_on_a_fleet(
    write_documents, start_command, worker, client, model
):
    write_documents(TWO_PARAGRAPHS)
    model.script = hang_forever
    process = await start_command(*EDIT_ARGUMENTS, "--fleet")
    await model.wait_until(lambda: model.calls)
    (job_id,) = worker.executions
    process.terminate()

    assert await process.wait() == 143
    assert (await client.job(job_id).status()).status == "cancelled"


async def test_sigterm_ends_a_command_that_is_blocked_on_stdin(start_command):
    process = await start_command("edit", "-s", "proofread")
    process.stdin.write(b"a" * 200_000)  # Exceeds the pipe buffer, so the command is reading.
    await process.stdin.drain()
    process.terminate()

    assert await process.wait() == 143


async def test_sighup_is_ignored_under_nohup(write_documents, start_command, model):
    write_documents(TWO_PARAGRAPHS)
    model.script = gate = ReplyGate()
    process = await start_command(*EDIT_ARGUMENTS, wrapper=["nohup"])
    await model.wait_until(lambda: model.calls)
    process.send_signal(SIGHUP)
    gate.release()

    assert await process.wait() == 0


@pytest.mark.parametrize(
    "signal_number", [SIGTERM, SIGHUP], ids=lambda signal_number: signal_number.name
)
async def test_chat_session_is_saved_on_a_signal(
    start_command, run_cli, model, tmp_path, signal_number
):
    chat_arguments, state_variables = ("chat", "--session", "one"), {"XDG_STATE_HOME": tmp_path}
    process = await start_command(*chat_arguments, **state_variables)
    process.stdin.write(b"I am Zebedee\n")
    assert await process.stdout.readline() == b"Hello.\n"
    process.send_signal(signal_number)
    assert await process.wait() == EXIT_CODES[signal_number]

    await run_cli(*chat_arguments, stdin="Who am I?\n", **state_variables)
    assert "Zebedee" in str(model.calls[-1].messages)
    assert b"redraft:log" not in next(tmp_path.rglob("kept.rdb")).read_bytes()
