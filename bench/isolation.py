"""Measures whether pathological texts stall a worker or the HTTP server.

`python -m bench.isolation [--format FORMAT]... [--size BYTES]... [SHAPE]...` measures a selection.
"""

import argparse
import asyncio
import json
import re
import resource
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import aiohttp
import psutil
import uvloop

from bench.harness import measure_seconds, start_harness, wait_for_result
from bench.report import Row, print_table
from bench.shapes import FORMATS, SHAPES
from bench.workloads import build_standard_text
from tests.support.scripted_model import default_reply

SIZES_BYTES = (200_000, 2_000_000)
MAX_PEAK_MEGABYTES = 500
MAX_LATENCY_SECONDS = 1.0
MAX_CPU_GROWTH_RATIO = 2.0
"""The maximum ratio of the CPU time per byte at the largest size to that at the smallest size."""
MIN_COMPARED_SECONDS = 0.1
"""A shorter CPU time is mostly fixed cost and noise, and is rounded up to this value."""
MEMORY_LIMIT_BYTES = 1_500_000_000
JOB_TIMEOUT_SECONDS = 180
_REPLACEMENTS = {"teh": "the", "猫": "狗", "แมว": "หมา"}
_GERMAN_WORDS = {
    "Then": "Dann",
    "teh": "die",
    "cat": "Katze",
    "sat": "saß",
    "on": "auf",
    "mat": "Matte",
}


def edit_passage(call):
    """Correct a word in every sentence, translate, or redact, according to `call.instruction`."""
    if call.kind != "edit":
        return default_reply(call)
    text = call.passage
    if "German" in call.instruction:
        return re.sub(r"[A-Za-z]+", lambda word: _GERMAN_WORDS.get(word[0], word[0]), text)
    if "[EMAIL]" in call.instruction:
        return re.sub(r"\b\w+@example\.org", "[EMAIL]", text).replace("Ann", "[NAME]")
    for word, replacement in _REPLACEMENTS.items():
        text = text.replace(word, replacement)
    return text


class ProcessMeter:
    """Limits a Linux process's memory, and measures its CPU and memory since `reset_counters`."""

    def __init__(self, service):
        self._process = psutil.Process(service.process.pid)
        self._proc_directory = Path(f"/proc/{service.process.pid}")
        self._process.rlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
        self.reset_counters()

    def reset_counters(self):
        (self._proc_directory / "clear_refs").write_text("5")  # Resets the peak resident size.
        self._start_cpu_seconds = sum(self._process.cpu_times()[:2])

    def get_cpu_seconds(self):
        return sum(self._process.cpu_times()[:2]) - self._start_cpu_seconds

    def get_peak_megabytes(self):
        status = (self._proc_directory / "status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


@dataclass
class Measurement:
    """The resource usage of one job, and the maximum latency of concurrent short jobs."""

    outcome: str
    cpu_seconds: float
    peak_megabytes: float
    max_latency_seconds: float


async def measure_max_latency(probe, awaitable):
    """Repeat `probe` until `awaitable` is done. Return its result and the slowest probe's time."""
    task, max_seconds = asyncio.ensure_future(awaitable), 0.0
    while not task.done():
        max_seconds = max(max_seconds, await measure_seconds(probe))
        await asyncio.wait([task], timeout=0.2)
    return task.result(), max_seconds


class ServicesUnderTest:
    """One worker and one HTTP server, with a `ProcessMeter` for each."""

    def __init__(self, harness, server, http_session):
        self._client, self._http_session = harness.client, http_session
        self._meters = [ProcessMeter(harness.workers[0]), ProcessMeter(server)]

    async def run_short_job(self):
        """Run a high-priority job that passes through both the server and the worker."""
        request = {"text": "teh cat", "steps": ["proofread"], "priority": "high", "group": "short"}
        async with self._http_session.post(
            "/v1/jobs", json=request, raise_for_status=True
        ) as response:
            job_id = (await response.json())["job_id"]
        await self._client.job(job_id).result()

    async def measure_shape(self, shape, format, size_bytes):
        content = shape.build(size_bytes, format)
        for meter in self._meters:
            meter.reset_counters()
        outcome, max_latency_seconds = await measure_max_latency(
            self.run_short_job, self._edit_and_review(content, format, shape.step)
        )
        cpu_seconds = sum(meter.get_cpu_seconds() for meter in self._meters)
        peak_megabytes = max(meter.get_peak_megabytes() for meter in self._meters)
        return Measurement(outcome, cpu_seconds, peak_megabytes, max_latency_seconds)

    async def _edit_and_review(self, content, format, step):
        """Edit `content`, request its diff and review view, and return the outcome's name."""
        request = {"steps": [step], "partial": True, "timeout": JOB_TIMEOUT_SECONDS}
        if format == "docx":
            return await self._edit_word_file(content, request)
        fields = {"fields": ["text"]} if format == "csv" else {}
        job = await self._client.submit({**request, **fields, "text": content, "format": format})
        result = await wait_for_result(job)
        if result.error:
            return "refused" if result.error.code == "invalid_request" else result.error.code
        events = [event async for event in job.events() if event.type in ("started", "revision")]
        for route in (f"diff?before={events[0].seq}&after={events[-1].seq}", "proof"):
            async with self._http_session.get(f"/v1/jobs/{job.id}/{route}") as response:
                await response.read()
                if response.status != 200:
                    return f"HTTP {response.status}"
        return "unchanged" if result.text == content else "edited"

    async def _edit_word_file(self, content, request):
        form = aiohttp.FormData({"request": json.dumps(request)})
        form.add_field("file", content, filename="shape.docx")
        async with self._http_session.post("/v1/docx?wait=300", data=form) as response:
            body = await response.read()
            if response.status == 200:
                return "unchanged" if body == content else "edited"
            if response.status != 422:
                return f"HTTP {response.status}"
            code = json.loads(body)["error"]["code"]
            return "refused" if code == "invalid_request" else code


@asynccontextmanager
async def start_services():
    async with start_harness(script=edit_passage) as harness:
        await harness.start_workers(1, 200)
        server, url = await harness.start_web_server()
        # The server closes an idle connection after 5 s, which must not race with a request.
        connector = aiohttp.TCPConnector(keepalive_timeout=2)
        async with aiohttp.ClientSession(url, connector=connector) as http_session:
            services = ServicesUnderTest(harness, server, http_session)
            for step in ("proofread", "redact", "translate:German"):  # Load the language data.
                await services.measure_shape(
                    replace(SHAPES["code_spans"], step=step), "markdown", 500
                )
            yield services


def build_row(shape_name, format, sizes_bytes, measurements):
    """Return the row of the shape `shape_name`, given one measurement for each of `sizes_bytes`."""
    smallest_measurement, largest_measurement = measurements[0], measurements[-1]
    cpu_ratio = largest_measurement.cpu_seconds / max(
        smallest_measurement.cpu_seconds, MIN_COMPARED_SECONDS
    )
    growth_ratio = cpu_ratio * sizes_bytes[0] / sizes_bytes[-1]
    peak_megabytes = max(measurement.peak_megabytes for measurement in measurements)
    max_latency_seconds = max(measurement.max_latency_seconds for measurement in measurements)
    outcomes = dict.fromkeys(measurement.outcome for measurement in measurements)
    cpu_summary = " and ".join(f"{measurement.cpu_seconds:.2f} s" for measurement in measurements)
    is_target_met = (
        growth_ratio <= MAX_CPU_GROWTH_RATIO
        and peak_megabytes <= MAX_PEAK_MEGABYTES
        and max_latency_seconds <= MAX_LATENCY_SECONDS
        and outcomes.keys() <= {"edited", "refused"}
    )
    summary = (
        f"{cpu_summary} of CPU, {peak_megabytes:.0f} MB, others wait {max_latency_seconds:.2f} s, "
        f"{' and '.join(outcomes)}"
    )
    return Row(f"{shape_name} as {format}", "", summary, "linear, 500 MB, 1 s", is_target_met)


async def benchmark_shapes(shape_names=tuple(SHAPES), formats=(), sizes_bytes=SIZES_BYTES):
    """Yield a row for each shape and format. `formats` defaults to each shape's worst case."""
    cases = [
        (name, format)
        for name in shape_names
        for format in formats or [SHAPES[name].format]
        if format == SHAPES[name].format or not SHAPES[name].is_whole_file
    ]
    missed_count = 0
    while cases:
        async with start_services() as services:
            while cases:
                name, format = cases.pop(0)
                measurements = [
                    await services.measure_shape(SHAPES[name], format, size_bytes)
                    for size_bytes in sizes_bytes
                ]
                row = build_row(name, format, sizes_bytes, measurements)
                yield row
                if not row.is_target_met:
                    missed_count += 1
                # Python retains freed memory, which must not count towards the next shape.
                if (
                    max(measurement.peak_megabytes for measurement in measurements)
                    > MAX_PEAK_MEGABYTES / 2
                ):
                    break
    yield Row("shapes that miss a target", "", str(missed_count), "none", not missed_count)


async def benchmark_concurrent_job_latency():
    """Time a high-priority job of 12 KB while eight jobs of 500 KB run and then time out."""
    async with start_harness(script=edit_passage) as harness:
        await harness.start_workers(1, 200)
        meter = ProcessMeter(harness.workers[0])

        async def run_high_priority_job():
            text = build_standard_text(1, 12_000).replace("the", "teh")
            job = await harness.client.fold(text, ["proofread"], priority="high", group="urgent")
            await job.result()

        await run_high_priority_job()
        for name in ("code_spans", "backslashes", "chinese", "many_strings"):
            shape = SHAPES[name]
            request = {"text": shape.build(500_000, shape.format), "format": shape.format}
            request |= {"steps": ["proofread"], "timeout": 4, "group": "large", "changes": True}
            jobs = await harness.client.submit_many([request] * 8)
            results = asyncio.gather(*map(wait_for_result, jobs))
            _, max_latency_seconds = await measure_max_latency(run_high_priority_job, results)
            meter.reset_counters()
            await asyncio.sleep(1)
            cpu_seconds = meter.get_cpu_seconds()
            yield Row(
                f"an urgent job of 12 KB beside eight of 500 KB: {name}",
                "",
                f"{max_latency_seconds:.2f} s at most; "
                f"{cpu_seconds:.2f} s of CPU in the second after they end",
                "1 s, 0.2 s",
                max_latency_seconds <= MAX_LATENCY_SECONDS and cpu_seconds <= 0.2,
            )


BENCHMARKS = {"shapes": benchmark_shapes, "neighbours": benchmark_concurrent_job_latency}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", choices=SHAPES, metavar="SHAPE")
    parser.add_argument("--format", action="append", choices=FORMATS)
    parser.add_argument("--size", action="append", type=int)
    arguments = parser.parse_args()
    rows = benchmark_shapes(
        arguments.shapes or SHAPES, arguments.format, arguments.size or SIZES_BYTES
    )
    uvloop.run(print_table(rows))
