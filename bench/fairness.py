"""Measures fair queueing: the latency of short jobs behind a rate-limited backlog, and its cost."""

import asyncio
import statistics
import time
from functools import partial

from bench.harness import measure_seconds, run_fold, start_harness
from bench.report import Row
from bench.workloads import STANDARD_STEPS, build_standard_text
from tests.support.scripted_model import default_reply, estimate_usage

DOCUMENT_COUNT, DOCUMENT_BYTES = 300, 40_000
LATENCY_SECONDS, SAMPLE_COUNT, WORKER_COUNT = 1.0, 9, 2
# Each value is the number of groups, the setting that limits the rate, and that limit per minute.
BACKLOGS = {
    "in one group, at 600 requests a minute": (1, "REDRAFT_RPM", 600),
    "in one group, at 150,000 tokens a minute": (1, "REDRAFT_TPM", 150_000),
    "in 300 groups, at 600 requests a minute": (300, "REDRAFT_RPM", 600),
}
SHORT_JOB_FIELDS = {
    "a higher priority": {"priority": "high", "group": "bulk 0"},
    "another group": {},
}


class MeteredProvider:
    """Replies after `latency_seconds`, and counts requests and tokens by their limit's setting."""

    def __init__(self, latency_seconds):
        self.usage_by_setting = {"REDRAFT_RPM": 0, "REDRAFT_TPM": 0}
        self._latency_seconds = latency_seconds

    async def __call__(self, call):
        text = default_reply(call)
        self.usage_by_setting["REDRAFT_RPM"] += 1
        self.usage_by_setting["REDRAFT_TPM"] += sum(estimate_usage(call, text).values())
        await asyncio.sleep(self._latency_seconds)
        return text


def _build_document_requests(group_count):
    return [
        {
            "text": "\n\n".join(
                build_standard_text(document_index * 100 + paragraph_index, 500)
                for paragraph_index in range(DOCUMENT_BYTES // 450)
            ),
            "steps": STANDARD_STEPS[:1],
            "group": f"bulk {document_index % group_count}",
        }
        for document_index in range(DOCUMENT_COUNT)
    ]


def _build_short_requests(group_count):
    return [
        {
            "text": build_standard_text(index),
            "steps": STANDARD_STEPS[:1],
            "group": f"user {index % group_count}",
        }
        for index in range(5000)
    ]


async def _time_short_jobs(client, **request_fields):
    """Return the seconds that each of `SAMPLE_COUNT` one-sentence jobs took.

    By default each job has its own group, because consecutive jobs of one group can exceed
    that group's fair share.
    """
    durations = []
    for _ in range(SAMPLE_COUNT):
        await asyncio.sleep(0.37)
        fields = {"group": f"user {time.monotonic()}"} | request_fields
        run_job = partial(run_fold, client, "A quick note.", STANDARD_STEPS[:1], **fields)
        durations.append(await measure_seconds(run_job))
    return durations


async def benchmark_backlog_latency():
    for backlog_name, (group_count, setting, limit_per_minute) in BACKLOGS.items():
        provider = MeteredProvider(LATENCY_SECONDS)
        async with start_harness(script=provider) as harness:
            await harness.start_workers(WORKER_COUNT, 200, **{setting: limit_per_minute})
            idle_seconds = statistics.median(await _time_short_jobs(harness.client))
            await harness.client.submit_many(_build_document_requests(group_count))
            await asyncio.sleep(15)
            start_time, start_usage = time.monotonic(), provider.usage_by_setting[setting]
            for job_name, request_fields in SHORT_JOB_FIELDS.items():
                max_seconds = max(await _time_short_jobs(harness.client, **request_fields))
                yield Row(
                    f"a sentence of {job_name} behind 300 documents {backlog_name}: "
                    f"slowest of {SAMPLE_COUNT}",
                    f"idle: {idle_seconds:.2f} s",
                    f"{max_seconds:.2f} s, {max_seconds / idle_seconds:.2f} times",
                    "1.5 times",
                    max_seconds <= 1.5 * idle_seconds,
                )
            usage = provider.usage_by_setting[setting] - start_usage
            utilization = usage / (time.monotonic() - start_time) / (limit_per_minute / 60)
            running_count = (await harness.client.status()).running
            yield Row(
                "the share of that limit in use meanwhile",
                "",
                f"{utilization:.0%}, with {running_count} documents claimed",
                "90%",
                utilization >= 0.9,
            )


async def _measure_redis_cost(requests, worker_count):
    """Return Redis's milliseconds and commands per job, from submission until all have finished."""
    async with start_harness(script=MeteredProvider(0.05)) as harness:
        await harness.start_workers(worker_count, 200, REDRAFT_RPM=18_000)
        await asyncio.sleep(1)
        await harness.redis.config_resetstat()
        await harness.client.submit_many(requests)
        await harness.wait_for_finished_jobs(len(requests))
        assert not await harness.count_failed_jobs()
        stats = await harness.redis.info("commandstats")
        # The time of a script or a transaction includes the time of its commands.
        redis_microseconds = stats["cmdstat_evalsha"]["usec"] + stats["cmdstat_exec"]["usec"]
        command_count = await harness.count_redis_commands()
        return redis_microseconds / 1000 / len(requests), command_count / len(requests)


async def benchmark_many_groups():
    workloads = {
        "300 documents": _build_document_requests,
        "5,000 short jobs": _build_short_requests,
    }
    for workload_name, build_requests in workloads.items():
        one_group_ms, one_worker_command_count = await _measure_redis_cost(build_requests(1), 1)
        many_groups_ms, _ = await _measure_redis_cost(build_requests(1000), 1)
        _, eight_worker_command_count = await _measure_redis_cost(build_requests(1), 8)
        label_prefix = f"{workload_name} at 18,000 requests a minute"
        yield Row(
            f"{label_prefix}: Redis's time a job in up to 1,000 groups",
            f"in one: {one_group_ms:.2f} ms",
            f"{many_groups_ms:.2f} ms",
            "twice",
            many_groups_ms <= 2 * one_group_ms,
        )
        yield Row(
            f"{label_prefix}: Redis commands a job with 8 workers",
            f"with 1: {one_worker_command_count:.0f}",
            f"{eight_worker_command_count:.0f}",
            "no higher",
            round(eight_worker_command_count) <= round(one_worker_command_count),
        )


BENCHMARKS = {"passing": benchmark_backlog_latency, "many_groups": benchmark_many_groups}
