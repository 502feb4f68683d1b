"""Measures the overhead of rules, pipelines, plugins, webhooks, traces and slow actions."""

import asyncio
import json
import random
import statistics
import string
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from bench.harness import measure_seconds, run_fold, start_harness, wait_for_result
from bench.report import Row, format_durations
from bench.workloads import STANDARD_STEPS, build_standard_text
from redraft import App
from tests.support.apps import Tally
from tests.support.receivers import WEBHOOK_SECRET, TraceCollector, WebhookReceiver
from tests.support.tools import follow_action_commands, format_action_command

WARM_UP_JOB_COUNT, JOB_COUNT, ROUND_COUNT = 100, 500, 3
_rng = random.Random(1)
LARGE_GLOSSARY = {"parcel": "parcel"} | {
    "".join(_rng.choices(string.ascii_lowercase, k=9)): f"term {index}" for index in range(9999)
}
RULES = {"max_chars": 2000, "banned": ["cheap", "best ever"], "glossary": {"parcel": "parcel"}}
BASELINE_NAME = "none of these"
REQUEST_FIELDS_BY_FEATURE = {
    BASELINE_NAME: {},
    "a pipeline": {"pipeline": "plain"},
    "a limit, banned words and a glossary": {"rules": RULES},
    "a glossary of 10,000 terms in a pipeline": {"pipeline": "large"},
    "a glossary of 10,000 terms in the request": {"rules": {"glossary": LARGE_GLOSSARY}},
    "a sync plugin's step and check": {
        "steps": [{"use": "tidy"}, *STANDARD_STEPS],
        "rules": {"checks": ["no_shouting"]},
    },
    "a webhook": {"webhook": "cms"},
    "tracing": {},
}

app = App("slow", Tally)


@app.action
def block_thread(tally: Tally):
    time.sleep(12)


@asynccontextmanager
async def _start_extended_worker(**environment):
    """Yield a harness with pipelines, a plugin and a webhook, and the webhook's receiver."""
    async with start_harness() as harness, WebhookReceiver() as receiver:
        with tempfile.TemporaryDirectory() as directory:
            terms = "\n".join(
                f"{term} = {json.dumps(target_term)}"
                for term, target_term in LARGE_GLOSSARY.items()
            )
            config_path = Path(directory, "redraft.toml")
            config_path.write_text(
                f'[webhooks.cms]\nurl = "{receiver.url}"\nsecret_env = "SECRET"\n'
                f"[pipelines.plain]\nretention = 600\n[pipelines.large.rules.glossary]\n{terms}"
            )
            await harness.start_workers(
                1,
                100,
                SECRET=WEBHOOK_SECRET,
                REDRAFT_RPM=10**7,
                REDRAFT_CONFIG=config_path,
                REDRAFT_PLUGINS="tests.support.plugins:plugin",
                **environment,
            )
        yield harness, receiver


async def _measure_cpu_ms(request_fields, environment):
    """Return the worker's CPU milliseconds per job."""
    async with _start_extended_worker(**environment) as (harness, _):
        await harness.submit_jobs(WARM_UP_JOB_COUNT, **request_fields)
        await harness.wait_for_finished_jobs(WARM_UP_JOB_COUNT)
        start_seconds = harness.get_worker_cpu_seconds()
        await harness.submit_jobs(JOB_COUNT, **request_fields)
        await harness.wait_for_finished_jobs(WARM_UP_JOB_COUNT + JOB_COUNT)
        assert not await harness.count_failed_jobs()
        return 1000 * (harness.get_worker_cpu_seconds() - start_seconds) / JOB_COUNT


async def benchmark_features():
    samples_ms = {feature: [] for feature in REQUEST_FIELDS_BY_FEATURE}
    async with TraceCollector() as collector:
        tracing_environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url.removesuffix("/v1")}
        for _ in range(ROUND_COUNT):
            for feature, request_fields in REQUEST_FIELDS_BY_FEATURE.items():
                environment = tracing_environment if feature == "tracing" else {}
                samples_ms[feature].append(await _measure_cpu_ms(request_fields, environment))
    baseline = f"{BASELINE_NAME}: {statistics.median(samples_ms.pop(BASELINE_NAME)):.2f} ms"
    for feature, feature_samples_ms in samples_ms.items():
        median_ms = statistics.median(feature_samples_ms)
        yield Row(f"worker CPU a job with {feature}", baseline, f"{median_ms:.2f} ms")


async def benchmark_large_rules():
    async with _start_extended_worker() as (harness, receiver):

        async def edit_text(length, **request_fields):
            text = build_standard_text(0, length)
            await run_fold(harness.client, text, STANDARD_STEPS[:1], **request_fields)

        async def time_large_texts(**request_fields):
            durations = [
                await measure_seconds(partial(edit_text, length, **request_fields))
                for length in (100_000, 1_000_000)
            ]
            return format_durations(*durations)

        async def edit_and_wait_for_webhook():
            expected_count = len(receiver.messages) + 1
            await harness.client.fold("a quick cat", STANDARD_STEPS[:1], webhook="cms")
            await receiver.wait_for_messages(expected_count)

        await edit_text(100, pipeline="large")  # Compiles the glossary.
        yield Row(
            "one step on 100 KB and 1 MB with 10,000 terms",
            f"with none: {await time_large_texts()}",
            await time_large_texts(pipeline="large"),
        )
        result_seconds = await measure_seconds(partial(edit_text, 80), 50)
        yield Row(
            "from sending a one-step job to its webhook's message",
            f"to `result()`: {format_durations(result_seconds)}",
            format_durations(await measure_seconds(edit_and_wait_for_webhook, 50)),
        )


async def benchmark_slow_actions():
    async with start_harness(script=follow_action_commands) as harness:
        await harness.start_workers(1, 200, "--app", "bench.extensions:app")
        message, start_time = format_action_command("block_thread"), time.monotonic()
        jobs = [await harness.client.agent(message, app="slow") for _ in range(190)]
        results = await asyncio.gather(*map(wait_for_result, jobs))
        error_count = sum(result.text != "Done." for result in results)
        yield Row(
            "190 jobs of a 12 s sync action on one worker",
            "",
            f"{time.monotonic() - start_time:.0f} s, {error_count} actions failed",
            "none",
            not error_count,
        )


BENCHMARKS = {
    "features": benchmark_features,
    "large_rules": benchmark_large_rules,
    "slow_actions": benchmark_slow_actions,
}
