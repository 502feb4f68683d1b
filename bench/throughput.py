"""Measures a worker's CPU time per job against other queue libraries, and its memory."""

import asyncio
import statistics
import sys

from bench.harness import PEERS_VENV, start_harness
from bench.report import Row
from bench.workloads import STANDARD_STEPS
from tests.support.processes import REPOSITORY_ROOT, run_process
from tests.support.providers import make_slow_script

BASELINE_NAME = "arq, tuned, default transport"
# Each value is a library and its worker's environment.
PEERS = {
    BASELINE_NAME: ("arq", {"PEER_POLL": 0.01}),
    "arq, tuned, aiohttp": ("arq", {"PEER_POLL": 0.01, "PEER_AIOHTTP": 1}),
    "SAQ, aiohttp": ("saq", {"PEER_AIOHTTP": 1}),
    "streaQ, aiohttp": ("streaq", {"PEER_AIOHTTP": 1}),
    "taskiq, aiohttp": ("taskiq", {"PEER_AIOHTTP": 1}),
    "Celery, threads, aiohttp": ("celery", {"PEER_AIOHTTP": 1}),
}
ALIGNED_STEPS = ["Our -> The", "depot -> depot,", "The -> This"]
"""Steps whose edits need alignment, unlike the plain word replacements of `STANDARD_STEPS`."""
SLOT_COUNT, WARM_UP_JOB_COUNT, JOB_COUNT, ROUND_COUNT = 100, 500, 2000, 3


async def _install_peers():
    uv_command = (sys.executable, "-m", "uv")
    requirements_path = REPOSITORY_ROOT / "bench/peers/requirements.txt"
    await run_process(*uv_command, "venv", "--allow-existing", "-p", sys.executable, PEERS_VENV)
    output = await run_process(
        *uv_command, "pip", "install", "-p", PEERS_VENV, "-r", requirements_path
    )
    assert output.exit_code == 0, output.stderr


async def _read_counters(harness):
    """Return the number of finished jobs, the worker's CPU seconds and Redis's CPU seconds."""
    redis_cpu = await harness.redis.info("cpu")
    redis_seconds = redis_cpu["used_cpu_user"] + redis_cpu["used_cpu_sys"]
    return await harness.count_finished_jobs(), harness.get_worker_cpu_seconds(), redis_seconds


async def _measure_cpu_ms(library, environment, steps=STANDARD_STEPS):
    """Return the CPU milliseconds per job of the worker, and of Redis."""
    async with start_harness(library) as harness:
        await harness.submit_jobs(WARM_UP_JOB_COUNT + JOB_COUNT, steps=steps)
        await harness.start_workers(1, SLOT_COUNT, **environment)
        await harness.wait_for_finished_jobs(WARM_UP_JOB_COUNT)
        start_counters = await _read_counters(harness)
        await harness.wait_for_finished_jobs(WARM_UP_JOB_COUNT + JOB_COUNT)
        end_counters = await _read_counters(harness)
        assert not await harness.count_failed_jobs()
    job_count, worker_seconds, redis_seconds = (
        end - start for start, end in zip(start_counters, end_counters, strict=True)
    )
    return 1000 * worker_seconds / job_count, 1000 * redis_seconds / job_count


def build_cpu_row(label, peer_name, peer_ms, redraft_ms, min_ratio=2):
    ratio = peer_ms / redraft_ms
    return Row(
        label,
        f"{peer_name}: {peer_ms:.2f} ms",
        f"{redraft_ms:.2f} ms, {ratio:.2f} times the jobs",
        "more" if min_ratio == 1 else f"{min_ratio} times",
        ratio > min_ratio,
    )


async def benchmark_cpu():
    await _install_peers()
    setups = PEERS | {"redraft": ("redraft", {"REDRAFT_HEALTH_PORT": 0})}
    rounds = [
        {name: await _measure_cpu_ms(*setup) for name, setup in setups.items()}
        for _ in range(ROUND_COUNT)
    ]
    worker_ms, redis_ms = {}, {}
    for name in setups:
        samples = [round_results[name] for round_results in rounds]
        worker_ms[name], redis_ms[name] = map(statistics.median, zip(*samples, strict=True))
    for name in PEERS:
        min_ratio = 2 if name == BASELINE_NAME else 1
        yield build_cpu_row(
            "worker CPU a job", name, worker_ms[name], worker_ms["redraft"], min_ratio
        )
    yield Row(
        "Redis CPU a job", f"arq: {redis_ms[BASELINE_NAME]:.2f} ms", f"{redis_ms['redraft']:.2f} ms"
    )
    aligned_ms, _ = await _measure_cpu_ms(*setups["redraft"], ALIGNED_STEPS)
    label = "worker CPU a job, if each step changes every sentence in a way that must be checked"
    yield build_cpu_row(label, BASELINE_NAME, worker_ms[BASELINE_NAME], aligned_ms)


async def benchmark_memory():
    async with start_harness(script=make_slow_script(9)) as harness:
        await harness.start_workers(1, 5000)
        await harness.submit_jobs(6000)
        async with asyncio.timeout(120):
            await harness.model.wait_until(lambda: harness.model.in_flight_count >= 5000)
        await asyncio.sleep(10)
        rss_megabytes = harness.get_worker_rss_megabytes()
    label = "one worker with 5,000 jobs in flight"
    yield Row(label, "", f"{rss_megabytes:.0f} MB", "400 MB", rss_megabytes < 400)

    async with start_harness() as harness:
        await harness.start_workers(1, 200)
        samples_megabytes = []
        for submitted_count in range(20_000, 200_001, 20_000):
            await harness.submit_jobs(20_000, steps=STANDARD_STEPS[:1], retention=20)
            await harness.wait_for_finished_jobs(submitted_count)
            samples_megabytes.append(harness.get_worker_rss_megabytes())
    first_megabytes, *_, last_megabytes = samples_megabytes
    yield Row(
        "its memory after 20,000 and 200,000 one-step jobs",
        "",
        f"{first_megabytes:.0f} MB and {last_megabytes:.0f} MB",
        "flat",
        last_megabytes < 1.1 * first_megabytes,
    )


BENCHMARKS = {"cpu": benchmark_cpu, "memory": benchmark_memory}
