"""Times each kind of edit through each interface, on 2 KB and 100 KB of real news."""

import csv
import io
import json
import tempfile
from collections import defaultdict
from functools import partial
from itertools import batched
from pathlib import Path

import aiohttp

from bench.harness import measure_seconds, run_fold, start_harness
from bench.interfaces import run_job_over_http
from bench.report import Row, build_skipped_row, format_durations
from tests.support.data import DATA_DIRECTORY
from tests.support.word import build_plain_docx

STEPS = ["proofread"]
# Each value is the fields of a request, and the equivalent options of `redraft edit`.
FEATURES = {
    "a proofread": ({}, []),
    "a refine": ({"refine": {"criteria": "clear"}}, ["--criteria", "clear"]),
    "banned words": ({"rules": {"banned": ["best ever"]}}, ["--banned", "best ever"]),
    "a pipeline with a plugin": ({"pipeline": "checked"}, ["--pipeline", "checked"]),
    "a dry run": ({"dry_run": True}, ["--dry-run"]),
    "a bound in dollars": ({"max_cost": 100}, ["--max-cost", "100"]),
}
CONFIG_TOML = """
[models.scripted]
price = { input = 1, output = 5 }
[pipelines.checked]
rules = { checks = ["accept_all"] }
"""
PLUGIN_SOURCE = """
from redraft import Plugin
plugin = Plugin()
@plugin.check
def accept_all(source, edited): return []
"""


def _read_sentences(min_length):
    """Return distinct sentences of `min_length` characters in total, with a typo in every third."""
    lines = dict.fromkeys((DATA_DIRECTORY / "ntrex/eng.txt").read_text().splitlines())
    sentences, total_length = [], 0
    for index, line in enumerate(lines):
        sentences.append(line if index % 3 else line.replace(" the ", " teh ", 1))
        total_length += len(line)
        if total_length > min_length:
            break
    return sentences


def _build_file(format, sentences):
    paragraphs = [" ".join(group) for group in batched(sentences, 4, strict=False)]
    match format:
        case "markdown":
            return "\n\n".join(paragraphs)
        case "html":
            return "\n".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
        case "json":
            return json.dumps(dict(enumerate(sentences)), indent=1)
        case "csv":
            csv.writer(output := io.StringIO()).writerows([("id", "body"), *enumerate(sentences)])
            return output.getvalue()
        case "po":
            return "".join(
                f'msgid "{index}"\nmsgstr {json.dumps(sentence, ensure_ascii=False)}\n\n'
                for index, sentence in enumerate(sentences)
            )
        case "srt":
            return "".join(
                f"{number}\n00:00:01,000 --> 00:00:02,000\n{sentence}\n\n"
                for number, sentence in enumerate(sentences, start=1)
            )
    return build_plain_docx(*paragraphs)


def _iter_cases():
    """Yield the label, format, request fields and CLI options of each row."""
    for label, (request_fields, cli_options) in FEATURES.items():
        yield label, "markdown", request_fields, cli_options
    for format in ("html", "json", "csv", "po", "srt", "docx"):
        selection = ({"fields": ["body"]}, ["--field", "body"]) if format == "csv" else ({}, [])
        yield f"a proofread of {format}", format, *selection


def _correct_typos(call):
    return call.passage.replace(" teh ", " the ") if call.kind == "edit" else None


async def _edit_with_client(client, content, format, request_fields):
    if format == "docx":
        await client.edit_docx(content, STEPS)
    else:
        await run_fold(client, content, STEPS, format=format, **request_fields)


async def _edit_over_http(http_session, content, format, request_fields):
    if format == "docx":
        form = aiohttp.FormData({"request": json.dumps({"steps": STEPS})})
        form.add_field("file", content, filename="in.docx")
        response = await http_session.post("/v1/docx", data=form)
        await response.read()
    else:
        request = {"text": content, "steps": STEPS, "format": format, **request_fields}
        await run_job_over_http(http_session, request)


async def _measure_case(harness, http_session, label, format, request_fields, cli_options):
    cli_arguments = ("edit", "--fleet", "-s", *STEPS, "--format", format, *cli_options)
    durations_by_interface = defaultdict(list)
    for length in (2000, 100_000):
        content = _build_file(format, _read_sentences(length))
        operations = {
            "`Client`": partial(_edit_with_client, harness.client, content, format, request_fields),
            "HTTP": partial(_edit_over_http, http_session, content, format, request_fields),
            "`edit --fleet`": partial(harness.run_cli, *cli_arguments, stdin=content),
        }
        for interface, operation in operations.items():
            durations_by_interface[interface].append(await measure_seconds(operation, 3))
    summary = "; ".join(
        f"{interface}: {format_durations(*durations)}"
        for interface, durations in durations_by_interface.items()
    )
    return Row(f"{label}, 2 KB and 100 KB", "", summary)


async def benchmark_matrix():
    if not (DATA_DIRECTORY / "ntrex").exists():
        yield build_skipped_row("each feature through each interface")
        return
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "redraft.toml")
        config_path.write_text(CONFIG_TOML)
        Path(directory, "check_plugin.py").write_text(PLUGIN_SOURCE)
        async with start_harness(script=_correct_typos) as harness:
            await harness.start_workers(
                1,
                200,
                REDRAFT_CONFIG=config_path,
                REDRAFT_PLUGINS="check_plugin:plugin",
                PYTHONPATH=directory,
            )
            _, url = await harness.start_web_server()
            async with aiohttp.ClientSession(url, raise_for_status=True) as http_session:
                for case in _iter_cases():
                    yield await _measure_case(harness, http_session, *case)


BENCHMARKS = {"matrix": benchmark_matrix}
