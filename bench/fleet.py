"""Compares a fleet with plain arq workers that make the same calls."""

import asyncio
import random
import statistics
import time
from functools import partial

from bench.harness import measure_seconds, run_fold, start_harness
from bench.report import Row
from bench.workloads import STANDARD_STEPS, build_standard_text
from tests.support.providers import RateLimitedProvider, make_slow_script
from tests.support.scripted_model import hang_forever

SLOT_COUNT = 50
RATE_LIMIT_PER_SECOND = 50
PROVIDER_OPTIONS = {
    "token bucket, `x-ratelimit-*`": {"sends_headers": True},
    "token bucket, `Retry-After` alone": {},
    "sliding window, `Retry-After` alone": {"style": "window"},
    "token bucket, and 2% refused at random": {"random_rejection_rate": 0.02},
}


async def _measure_pickup_ms(library, sample_count):
    """Return the median milliseconds from enqueueing to the `started` event, and to the first call.

    The first value is 0 for arq, which publishes no `started` event.
    """
    async with start_harness(library, records_calls=True) as harness:
        await harness.start_workers(1, SLOT_COUNT)
        rng, started_delays, call_delays = random.Random(1), [], []
        for index in range(sample_count):
            await asyncio.sleep(rng.uniform(0.05, 0.55 if library == "arq" else 0.15))
            async with harness.redis.pubsub() as pubsub:
                await pubsub.psubscribe("redraft:revisions:*")
                await pubsub.get_message(timeout=1)
                call_count, start_time = len(harness.model.calls), time.perf_counter()
                await harness.submit_jobs(1)
                if library == "redraft":
                    await pubsub.get_message(timeout=5)
                    started_delays.append(time.perf_counter() - start_time)
                await harness.model.wait_until(
                    lambda call_count=call_count: len(harness.model.calls) > call_count
                )
                call_delays.append(time.perf_counter() - start_time)
            await harness.wait_for_finished_jobs(index + 1)
    return [1000 * statistics.median(delays or [0]) for delays in (started_delays, call_delays)]


async def benchmark_pickup():
    _, arq_call_ms = await _measure_pickup_ms("arq", 20)
    started_ms, call_ms = await _measure_pickup_ms("redraft", 60)
    label = "median pickup: enqueue to `started` seen"
    yield Row(label, "", f"{started_ms:.1f} ms", "2 ms", started_ms <= 2)
    label = "median pickup: enqueue to first call"
    yield Row(label, f"arq: {arq_call_ms:.0f} ms", f"{call_ms:.1f} ms")


async def _measure_loaded_fleet(library, worker_count):
    """Return the fraction of slots in a call after warm-up, and the Redis commands per job."""
    total_slot_count = worker_count * SLOT_COUNT
    job_count = total_slot_count * 8
    async with start_harness(library, make_slow_script(1)) as harness:
        await harness.start_workers(worker_count, SLOT_COUNT)
        start_command_count, in_flight_samples = await harness.count_redis_commands(), []
        await harness.submit_jobs(job_count)
        await asyncio.sleep(4)
        for _ in range(150):
            await asyncio.sleep(0.1)
            in_flight_samples.append(harness.model.in_flight_count)
        await harness.wait_for_finished_jobs(job_count)
        command_count = await harness.count_redis_commands() - start_command_count
    return statistics.mean(in_flight_samples) / total_slot_count, command_count / job_count


async def benchmark_capacity():
    arq_utilization, arq_fleet_command_count = await _measure_loaded_fleet("arq", 8)
    _, arq_single_command_count = await _measure_loaded_fleet("arq", 1)
    utilization, fleet_command_count = await _measure_loaded_fleet("redraft", 8)
    _, single_command_count = await _measure_loaded_fleet("redraft", 1)
    yield Row(
        "8 workers of 50 slots, three 1 s calls a job: capacity used",
        f"arq: {arq_utilization:.0%}",
        f"{utilization:.0%}",
        "95%",
        utilization >= 0.95,
    )
    yield Row(
        "Redis commands a job, with 8 workers and with 1",
        f"arq: {arq_fleet_command_count:.0f} and {arq_single_command_count:.0f}",
        f"{fleet_command_count:.0f} and {single_command_count:.0f}",
        "no higher with 8",
        round(fleet_command_count) <= round(single_command_count),
    )


async def _kill_worker_in_third_call(harness):
    """Submit one job, and kill its worker during the third call, once a second worker runs."""
    await harness.start_workers(1, 10)
    harness.model.queue_replies(None, None, hang_forever)
    await harness.submit_jobs(1)
    await harness.model.wait_until(lambda: len(harness.model.calls) == 3)
    await harness.start_workers(1, 10)
    await harness.workers[0].kill()


async def benchmark_resume():
    async with start_harness("arq", records_calls=True) as harness:
        await _kill_worker_in_third_call(harness)
        # arq resumes a job when its lock expires, so the lock's TTL is the time to resume.
        lock_seconds = await harness.redis.ttl("arq:in-progress:0")
    async with start_harness(records_calls=True) as harness:
        await _kill_worker_in_third_call(harness)
        resume_seconds = await measure_seconds(partial(harness.wait_for_finished_jobs, 1))
        repeated_call_count = len(harness.model.calls) - 3
    yield Row(
        "resuming after `kill -9` in the third call",
        f"arq: locked for {lock_seconds} s",
        f"{resume_seconds:.1f} s, {repeated_call_count} call again",
        "15 s, 1 call",
        resume_seconds <= 15 and repeated_call_count == 1,
    )


async def _measure_rate_limited_jobs(library, provider_options):
    """Return a summary of 500 jobs under an unknown rate limit, and whether it meets the target."""
    provider = RateLimitedProvider(RATE_LIMIT_PER_SECOND, latency_seconds=0.05, **provider_options)
    async with start_harness(library, provider) as harness:
        await harness.start_workers(4, SLOT_COUNT)
        await harness.submit_jobs(500)
        await harness.wait_for_finished_jobs(500)
        failed_count = await harness.count_failed_jobs()
    served_count = len(provider.served_times)
    duration_seconds = provider.served_times[-1] - provider.served_times[0] + 1
    utilization = served_count / (RATE_LIMIT_PER_SECOND * duration_seconds)
    rejected_fraction = provider.rejected_count / (provider.rejected_count + served_count)
    summary = (
        f"{utilization:.0%} of the limit, {rejected_fraction:.1%} refused, {failed_count} failed"
    )
    return summary, utilization >= 0.9 and rejected_fraction < 0.05 and not failed_count


async def benchmark_rate_limits():
    for name, provider_options in PROVIDER_OPTIONS.items():
        arq_summary, _ = await _measure_rate_limited_jobs("arq", provider_options)
        summary, is_target_met = await _measure_rate_limited_jobs("redraft", provider_options)
        label = f"500 jobs, 4 workers, unknown limit of 50 a second ({name})"
        yield Row(label, f"arq: {arq_summary}", summary, "90%, under 5%, none", is_target_met)


async def _measure_first_job_seconds(**environment):
    """Return the median time of a 100 KB job when the rate limiter has no stored state."""
    async with start_harness() as harness:
        await harness.start_workers(1, 200, **environment)
        durations = []
        for index in range(6):
            await harness.redis.delete("redraft:limiter:scripted")  # As after ten idle minutes.
            text = build_standard_text(index, 100_000)
            run_job = partial(run_fold, harness.client, text, STANDARD_STEPS)
            durations.append(await measure_seconds(run_job))
    return statistics.median(durations)


async def benchmark_warm_up():
    unlimited_seconds = await _measure_first_job_seconds(REDRAFT_RPM=10**8)
    default_seconds = await _measure_first_job_seconds()
    yield Row(
        "a job of 100 KB on an idle fleet",
        f"with no limiter to wait for: {unlimited_seconds:.2f} s",
        f"{default_seconds:.2f} s",
        "0.5 s more",
        default_seconds - unlimited_seconds <= 0.5,
    )


async def _measure_redis_bytes(library, job_count=3000):
    """Return a summary of Redis's memory per job, while queued and once finished."""
    async with start_harness(library) as harness:

        async def read_used_bytes():
            return (await harness.redis.info("memory"))["used_memory"]

        empty_bytes = await read_used_bytes()
        await harness.submit_jobs(job_count)
        queued_bytes = await read_used_bytes() - empty_bytes
        await harness.start_workers(1, 100, PEER_POLL=0.01)
        await harness.wait_for_finished_jobs(job_count)
        await harness.workers[0].stop()
        finished_bytes = await read_used_bytes() - empty_bytes
    return f"{queued_bytes / job_count:,.0f} and {finished_bytes / job_count:,.0f}"


async def benchmark_redis_memory():
    job_description = f"{len(build_standard_text(1))} B text, {len(STANDARD_STEPS)} steps"
    yield Row(
        f"Redis bytes a job, waiting and done ({job_description})",
        f"arq: {await _measure_redis_bytes('arq')}",
        await _measure_redis_bytes("redraft"),
    )


BENCHMARKS = {
    "pickup": benchmark_pickup,
    "capacity": benchmark_capacity,
    "resume": benchmark_resume,
    "limits": benchmark_rate_limits,
    "warm_up": benchmark_warm_up,
    "redis_memory": benchmark_redis_memory,
}
