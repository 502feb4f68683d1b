"""The output and the exit codes of the commands, each run as a separate process."""

import asyncio
import json
import subprocess

import pytest

from tests.support.processes import REDRAFT_COMMAND, build_environment, find_free_port
from tests.support.scripted_model import build_error_response
from tests.support.waiting import wait_for_failure

TERMINAL_VARIABLES = {"TTY_COMPATIBLE": 1, "TERM": "xterm"}


def assert_single_error_line(result, *expected_texts):
    lines = [line for line in result.stderr.splitlines() if not line.startswith("● fold")]
    assert (result.exit_code, result.stdout, len(lines)) == (2, "", 1), result.stderr
    assert all(text in lines[0] for text in expected_texts), result.stderr


async def test_edit_prints_the_text_to_stdout_and_revisions_to_stderr(run_cli, redis):
    result = await run_cli("edit", "-s", "cat -> dog", "--refine", stdin="a cat\n")

    assert (result.exit_code, result.stdout) == (0, "a dog\n")
    assert "a [-cat-]{+dog+}" in result.stderr
    assert "approved" in result.stderr
    assert not await redis.keys(), "without --fleet, the Redis at REDIS_URL must not be used"


@pytest.mark.parametrize(
    ("status", "expected_text"),
    [(401, "OPENAI_API_KEY"), (404, "'scripted' was not found"), (402, "credit")],
)
async def test_edit_does_not_retry_a_fatal_provider_error(run_cli, model, status, expected_text):
    model.script = lambda _: build_error_response(status, "sk-secret is wrong")
    result = await run_cli("edit", "-s", "fix", stdin="a cat", OPENAI_API_KEY="sk-secret")

    assert_single_error_line(result, expected_text)
    assert "sk-secret" not in result.stderr
    assert len(model.calls) == 1


@pytest.mark.parametrize(
    ("command", "variables", "expected_text"),
    [
        ("edit -s fix", {"OPENAI_BASE_URL": "http://127.0.0.1:{port}"}, "cannot reach the model"),
        ("edit -s fix", {"OPENAI_BASE_URL": ""}, "OPENAI_API_KEY is not set"),
        ("edit -s fix", {"REDRAFT_MODEL": ""}, "REDRAFT_MODEL is not set"),
        ("edit -s fix missing.md", {}, "missing.md"),
        ("edit", {}, "-s STEP"),
        ("worker", {"REDRAFT_CONCURRENCY": "many"}, "REDRAFT_CONCURRENCY"),
        ("worker", {"REDIS_URL": "redis://127.0.0.1:{port}"}, "cannot reach Redis"),
        ("submit -s fix", {"REDIS_URL": "localhost"}, "REDIS_URL"),
        ("watch nobody", {}, "no job 'nobody'"),
    ],
)
async def test_usage_or_setup_error_prints_one_line_and_exits_with_2(
    run_cli, command, variables, expected_text
):
    variables = {name: value.format(port=find_free_port()) for name, value in variables.items()}

    assert_single_error_line(
        await run_cli(*command.split(), stdin="a cat", **variables), expected_text
    )


async def test_watch_and_show_print_the_events_of_a_submitted_job(
    run_cli, start_worker, environment_variables, tmp_path
):
    (tmp_path / ".env").write_text(
        f"REDIS_URL={environment_variables['REDIS_URL']}\n", encoding="utf-8-sig"
    )
    submit_result = await run_cli(
        "submit", "-s", "cat -> dog", "--id", "one", stdin="a cat", REDIS_URL=""
    )
    assert submit_result.stdout == "one\n"
    watch_process = await asyncio.create_subprocess_exec(
        *REDRAFT_COMMAND,
        "watch",
        "one",
        env=build_environment(**environment_variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert b"no worker is running" in await watch_process.stderr.readline()
    await start_worker()

    watch_output, _ = await watch_process.communicate()
    assert [json.loads(line)["seq"] for line in watch_output.splitlines()] == [1, 2, 3]
    output = (await run_cli("show", "one")).stdout
    assert all(part in output for part in ("a cat", "cat -> dog", "a dog", "done"))


async def test_watch_colours_diffs_and_escapes_control_characters(worker, run_cli, client):
    await (await client.fold("a cat \x1b[2J[bold]", ["cat -> dog"], job_id="one")).result()
    output = (await run_cli("watch", "one", **TERMINAL_VARIABLES)).stdout

    assert "\x1b[4;32mdog" in output
    assert "\\u001b[2J[bold]" in output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_submit_reads_json_lines_with_crlf_in_each_encoding(
    worker, run_cli, client, encoding
):
    line = json.dumps({"text": "a\u2028café", "steps": ["fix"]}, ensure_ascii=False)
    submit_result = await run_cli("submit", stdin=f"{line}\r\n\r\n{line}".encode(encoding))

    texts = [(await client.job(job_id).result()).text for job_id in submit_result.stdout.split()]
    assert texts == ["a\u2028café"] * 2


async def test_submit_reports_an_invalid_line_and_enqueues_nothing(run_cli, redis):
    result = await run_cli("submit", stdin='{"text": "a", "steps": ["fix"]}\n\n{"text": "b"}\n')

    assert_single_error_line(result, "line 3", "steps")
    assert not await redis.keys()


async def test_submit_reports_a_json_syntax_error_at_its_line_in_the_file(run_cli, redis):
    result = await run_cli("submit", stdin='{"text": "a", "steps": ["fix"]}\n\n{"text": x}\n')

    assert_single_error_line(result, "line 3: not JSON", "line 3 column 10")
    assert not await redis.keys()


async def test_worker_logs_are_json_with_the_job_id_and_without_text_or_key(
    start_worker_process, client, model
):
    worker = await start_worker_process(REDRAFT_LOG_LEVEL="debug", OPENAI_API_KEY="sk-secret")
    await (await client.fold("private cat", ["cat -> dog"], job_id="one")).result()
    model.script = lambda call: (
        build_error_response(400, call.prompt) if call.kind != "probe" else None
    )
    await wait_for_failure(await client.fold("private cat", ["fix"]))
    await worker.stop()

    records = [json.loads(line) for line in worker.log_lines]
    job_loggers = {record.get("logger") for record in records if record.get("job_id") == "one"}
    assert job_loggers == {None, "arq.worker"}
    assert not [line for line in worker.log_lines if "private" in line or "sk-secret" in line]


async def test_plugin_imports_are_not_lazy(run_cli, tmp_path):
    (tmp_path / "registry.py").write_text("WORDS = []")
    (tmp_path / "entry.py").write_text("from registry import WORDS\nWORDS.append('registered')")
    (tmp_path / "word_plugin.py").write_text(
        "import entry, registry\nfrom redraft import Plugin\nplugin = Plugin()\n"
        "@plugin.step\ndef words(text): return f'{registry.WORDS}'"
    )
    (tmp_path / "redraft.toml").write_text("[pipelines.p]\nsteps = [{use = 'words'}]")

    result = await run_cli(
        "edit", "--pipeline", "p", "--plugin", "word_plugin:plugin", stdin="a cat"
    )

    assert result.stdout == "['registered']"
