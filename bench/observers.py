"""Measures event delivery to many observers of one HTTP server, across a restart of that server."""

import asyncio
import random
import re
import statistics
import time

from bench.harness import start_harness
from bench.report import Row
from bench.workloads import build_standard_text
from tests.support.processes import find_free_port

JOB_COUNT, OBSERVERS_PER_JOB, STEP_COUNT = 200, 10, 10
_EVENT_PATTERN = re.compile(rb'"seq":(?P<seq>\d+),"type":"(?P<type>\w+)".*"at":(?P<at>\d+)\}$')


async def _observe_job(port, job_id, delays_ms, connected_job_ids):
    """Follow a job to its end, and return True if every event arrived once and in order.

    Appends to `connected_job_ids` on each connection, and to `delays_ms` on each revision. It
    reconnects as an EventSource does, but uses raw sockets, because it shares the server's CPU.
    """
    sequence_numbers = []
    while True:
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            headers = f"Host: localhost\r\nLast-Event-ID: {len(sequence_numbers)}\r\n\r\n"
            writer.write(f"GET /v1/jobs/{job_id}/events HTTP/1.0\r\n{headers}".encode())
            await reader.readline()
            connected_job_ids.append(job_id)
            async for line in reader:
                if line.startswith(b"data") and (event := _EVENT_PATTERN.search(line.rstrip())):
                    sequence_numbers.append(int(event["seq"]))
                    if event["type"] == b"revision":
                        delays_ms.append(time.time() * 1000 - int(event["at"]))
                    elif event["type"] == b"finished":
                        writer.close()
                        return sequence_numbers == list(range(1, STEP_COUNT + 3))
        except OSError:
            pass
        await asyncio.sleep(1)


async def benchmark_observers():
    rng, all_connected_event = random.Random(1), asyncio.Event()

    async def delay_reply(_call):
        await all_connected_event.wait()
        await asyncio.sleep(rng.uniform(0.5, 3.5))

    async with start_harness(script=delay_reply) as harness:
        port, delays_ms, connected_job_ids = find_free_port(), [], []
        server, _ = await harness.start_web_server(port)
        await harness.start_workers(4, JOB_COUNT // 4)
        jobs = await harness.client.submit_many(
            {"text": build_standard_text(index), "steps": ["fix"] * STEP_COUNT}
            for index in range(JOB_COUNT)
        )
        observers = asyncio.gather(
            *(
                _observe_job(port, job.id, delays_ms, connected_job_ids)
                for job in jobs * OBSERVERS_PER_JOB
            )
        )
        while len(connected_job_ids) < JOB_COUNT * OBSERVERS_PER_JOB:
            await asyncio.sleep(0.1)
        await asyncio.sleep(1)
        all_connected_event.set()
        await asyncio.sleep(12)
        p99_delay_ms = statistics.quantiles(delays_ms, n=100)[-1]
        await server.kill()
        await harness.start_web_server(port)
        incomplete_count = (await observers).count(False)
    yield Row(
        "2,000 observers of 200 jobs: 99th percentile from stored to received",
        "",
        f"{p99_delay_ms:.0f} ms; {incomplete_count} missed an event across a restart",
        "50 ms; none",
        p99_delay_ms <= 50 and not incomplete_count,
    )


BENCHMARKS = {"observers": benchmark_observers}
