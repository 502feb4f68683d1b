"""Times each interface on a small input and on a large one."""

import asyncio
import json
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import aiohttp
from playwright.async_api import async_playwright

from bench.harness import measure_seconds, run_fold, start_harness
from bench.report import Row, format_durations
from bench.workloads import (
    MARKDOWN_SECTION_TEMPLATE,
    STANDARD_STEPS,
    build_standard_text,
    repeat_template,
)
from redraft import SyncClient
from tests.support.processes import REDRAFT_COMMAND, REPOSITORY_ROOT, run_process
from tests.support.tools import follow_action_commands, format_action_command

SHORT_REQUEST = {"text": "A short text.", "steps": STANDARD_STEPS}
SIZES_BY_JOB_ID = {"small": 100_000, "large": 2_000_000}


async def _time_operations(label, *operations, repeat_count=1):
    """Return a row with the median duration of each of `operations`."""
    durations = [await measure_seconds(operation, repeat_count) for operation in operations]
    return Row(label, "", format_durations(*durations))


async def benchmark_start_up():
    commands = {
        "redraft --help": (*REDRAFT_COMMAND, "--help"),
        "from redraft import Client": (sys.executable, "-c", "from redraft import Client"),
    }
    for name, command in commands.items():
        seconds = await measure_seconds(partial(run_process, *command), 7)
        yield Row(f"`{name}`", "", format_durations(seconds), "0.4 s", seconds < 0.4)


async def benchmark_backlog():
    """Time the operator's commands while a million jobs are queued."""
    async with start_harness() as harness:
        client = harness.client
        requests = [
            {"text": build_standard_text(index), "steps": STANDARD_STEPS, "group": "all"}
            for index in range(100_000)
        ]
        jobs_per_second = len(requests) / await measure_seconds(
            partial(client.submit_many, requests)
        )
        label = "bulk submit, 1 KB texts"
        yield Row(
            label, "", f"{jobs_per_second:,.0f} jobs a second", "20,000", jobs_per_second >= 20_000
        )
        json_lines = "\n".join(map(json.dumps, requests))
        yield await _time_operations(
            "`submit` of 100,000 lines", partial(harness.run_cli, "submit", stdin=json_lines)
        )

        for _ in range(8):
            await client.submit_many([SHORT_REQUEST] * 100_000)
        yield await _time_operations(
            "`status` with a backlog of 1,000,000", client.status, repeat_count=5
        )
        yield await _time_operations("cancelling a group of 200,000", client.group("all").cancel)
        yield await _time_operations(
            "a page of `jobs` among 200,000 finished",
            partial(client.jobs, "cancelled"),
            repeat_count=5,
        )
        yield await _time_operations(
            "`group export` of those", partial(harness.run_cli, "group", "export", "all")
        )

        group = client.group("retried")
        await client.submit_many(request | {"group": group.id} for request in requests[:20_000])
        await group.cancel()
        yield await _time_operations(
            "retrying, and then deleting, a group of 20,000",
            partial(group.retry, "cancelled"),
            group.delete,
        )

        await client.submit_many([SHORT_REQUEST] * 200_000)
        await harness.start_workers(1, 200)
        await harness.wait_for_finished_jobs(await harness.count_finished_jobs() + 2000)
        yield await _time_operations(
            "a high-priority job past that backlog",
            partial(run_fold, client, "a cat", STANDARD_STEPS, priority="high"),
            repeat_count=9,
        )


async def run_job_over_http(http_session, request):
    """Submit `request` through `http_session`, and wait until the job has succeeded."""
    job_id = (await (await http_session.post("/v1/jobs", json=request)).json())["job_id"]
    job = await (await http_session.get(f"/v1/jobs/{job_id}?wait=60")).json()
    assert job["status"] == "done"


async def _run_job_with_plain_redis(harness, text):
    job_id = str(time.time_ns())
    envelope = {"f": "fold", "k": {"text": text, "steps": STANDARD_STEPS}}
    async with harness.redis.pipeline() as pipeline:
        pipeline.set(f"arq:job:{job_id}", json.dumps(envelope))
        pipeline.zadd("redraft:queue", {job_id: 1})
        pipeline.publish("redraft:wake", "")
        await pipeline.execute()
    await harness.client.job(job_id).result()


async def _time_job_submission(harness, url):
    """Yield, for each interface, the time from submitting a three-step job to its result."""
    large_template = MARKDOWN_SECTION_TEMPLATE.replace("cat", "quick cat")
    texts = build_standard_text(1), repeat_template(large_template, 100_000)
    step_options = [f"-s{step}" for step in STANDARD_STEPS]
    with closing(SyncClient(harness.redis_server.url)) as sync_client:
        async with aiohttp.ClientSession(url) as http_session:
            job_runners = {
                "`Client`": lambda text: run_fold(harness.client, text, STANDARD_STEPS),
                "`SyncClient`": lambda text: asyncio.to_thread(
                    lambda: sync_client.fold(text, STANDARD_STEPS).result()
                ),
                "plain Redis": partial(_run_job_with_plain_redis, harness),
                "HTTP": lambda text: run_job_over_http(
                    http_session, {"text": text, "steps": STANDARD_STEPS}
                ),
                "`redraft edit`": lambda text: harness.run_cli("edit", *step_options, stdin=text),
            }
            for interface, run_job in job_runners.items():
                yield await _time_operations(
                    f"a job of 1 KB and of 100 KB through {interface}",
                    *(partial(run_job, text) for text in texts),
                    repeat_count=5,
                )


async def _time_review_page(chromium_path, url):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium_path)
        page = await browser.new_page()

        async def open_job(job_id):
            await page.goto("about:blank")
            await page.goto(f"{url}/#/jobs/{job_id}")
            await page.locator(".review ins").first.wait_for()

        return await _time_operations(
            "the page's review, 100 KB and 2 MB",
            *(partial(open_job, job_id) for job_id in SIZES_BY_JOB_ID),
            repeat_count=3,
        )


async def benchmark_interfaces():
    """Time running and viewing jobs, on a model with zero latency."""
    async with start_harness() as harness:
        await harness.start_workers(1, 200)
        _, url = await harness.start_web_server()
        async for row in _time_job_submission(harness, url):
            yield row

        for job_id, size_bytes in SIZES_BY_JOB_ID.items():
            text = repeat_template(MARKDOWN_SECTION_TEMPLATE, size_bytes)
            await run_fold(harness.client, text, ["cat -> dog"], job_id=job_id)
        for command in ("show", "watch"):
            yield await _time_operations(
                f"`{command}` on a terminal, 100 KB and 2 MB",
                *(
                    partial(harness.run_cli, command, job_id, TTY_COMPATIBLE=1)
                    for job_id in SIZES_BY_JOB_ID
                ),
            )
        yield await _time_operations(
            "`status` and `jobs`",
            partial(harness.run_cli, "status"),
            partial(harness.run_cli, "jobs"),
            repeat_count=3,
        )
        if chromium_path := shutil.which("chromium"):
            yield await _time_review_page(chromium_path, url)


async def benchmark_many_files():
    durations = []
    async with start_harness() as harness:
        for file_count in (100, 1000):
            with tempfile.TemporaryDirectory() as directory:
                for index in range(file_count):
                    Path(directory, f"{index}.md").write_text(build_standard_text(index, 3000))
                arguments = ("edit", directory, "-s", STANDARD_STEPS[0], "--in-place")
                durations.append(await measure_seconds(partial(harness.run_cli, *arguments)))
    yield Row("`edit --in-place` of 100 and 1,000 files", "", format_durations(*durations))


async def benchmark_long_session():
    """Compare the time and tokens of a session's turns around the 50th and around the 500th."""
    durations, token_counts = [], []
    async with start_harness(script=follow_action_commands) as harness:
        await harness.start_workers(
            1, 200, "--app", "examples.cart:app", PYTHONPATH=REPOSITORY_ROOT
        )
        session = harness.client.session("long", app="cart")

        async def run_turn():
            job = await session.say(format_action_command("add_item", name="tea"))
            token_counts.append((await job.result()).usage.tokens)

        for _ in range(510):
            durations.append(await measure_seconds(run_turn))
    windows = [slice(turn_index - 10, turn_index + 10) for turn_index in (50, 500)]
    duration_summary = format_durations(
        *(statistics.median(durations[window]) for window in windows)
    )
    turn_50_tokens, turn_500_tokens = (statistics.mean(token_counts[window]) for window in windows)
    yield Row(
        "a session's turns around the 50th and the 500th",
        "",
        f"{duration_summary}; {turn_50_tokens:,.0f} and {turn_500_tokens:,.0f} tokens",
        "the same",
        turn_500_tokens < 1.1 * turn_50_tokens,
    )


BENCHMARKS = {
    "start_up": benchmark_start_up,
    "backlog": benchmark_backlog,
    "interfaces": benchmark_interfaces,
    "files": benchmark_many_files,
    "session": benchmark_long_session,
}
