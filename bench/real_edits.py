"""Measures the checks and a worker's CPU time on real edits from the public test data."""

import json
import statistics
from collections import defaultdict
from itertools import batched, cycle, islice

from bench.harness import start_harness
from bench.report import Row, build_skipped_row
from bench.throughput import build_cpu_row
from tests.support.data import DATA_DIRECTORY
from tests.support.editing import classify_reply

WORKLOADS = {
    "proofread": ("cweb-dev/source.txt", "cweb-dev/ann1.txt"),
    "translate:German": ("ntrex/eng.txt", "ntrex/deu.txt"),
}
SENTENCES_PER_PARAGRAPH, PARAGRAPHS_PER_JOB = 4, 2
SLOT_COUNT, WARM_UP_JOB_COUNT, JOB_COUNT, ROUND_COUNT = 100, 300, 1500, 3


async def benchmark_real_errors():
    """Measure the checks' pass rate on machine translations with each kind of labelled error."""
    path = DATA_DIRECTORY / "model-outputs/cases.jsonl"
    if not path.exists():
        yield build_skipped_row("real model outputs")
        return
    passes_by_kind = defaultdict(list)
    for case in map(json.loads, path.read_text().splitlines()):
        outcome, _ = await classify_reply(
            case["source"], case["reply"], case["step"], format="plain"
        )
        passes_by_kind[case["kind"]].append(outcome == "passed")
    for kind, pass_flags in sorted(passes_by_kind.items()):
        yield Row(
            f"{kind} ({len(pass_flags)})", "", f"{statistics.mean(pass_flags):.0%} pass unreported"
        )


def read_paragraphs(file_name):
    lines = (DATA_DIRECTORY / file_name).read_text().removesuffix("\n").split("\n")
    groups = batched(lines, SENTENCES_PER_PARAGRAPH, strict=False)
    return [" ".join(" ".join(group).split()) for group in groups]


async def measure_cpu_ms(library, step, edits):
    """Return the worker's CPU time per job. `edits` maps each paragraph to the model's reply."""

    def build_reply(call):
        if call.kind != "edit":
            return None
        paragraphs = call.passage.split("\n\n")
        return "\n\n".join(edits.get(paragraph, paragraph) for paragraph in paragraphs)

    texts = ["\n\n".join(group) for group in batched(edits, PARAGRAPHS_PER_JOB, strict=False)]
    async with start_harness(library, build_reply) as harness:
        for text in islice(cycle(texts), WARM_UP_JOB_COUNT + JOB_COUNT):
            await harness.submit_jobs(1, text=text, steps=[step])
        await harness.start_workers(1, SLOT_COUNT, PEER_POLL=0.01)
        await harness.wait_for_finished_jobs(WARM_UP_JOB_COUNT)
        start_count = await harness.count_finished_jobs()
        start_seconds = harness.get_worker_cpu_seconds()
        await harness.wait_for_finished_jobs(WARM_UP_JOB_COUNT + JOB_COUNT)
        cpu_seconds = harness.get_worker_cpu_seconds() - start_seconds
        return 1000 * cpu_seconds / (await harness.count_finished_jobs() - start_count)


async def benchmark_real_cpu():
    if not (DATA_DIRECTORY / "ntrex").exists():
        yield build_skipped_row("worker CPU on real edits")
        return
    for step, file_names in WORKLOADS.items():
        edits = dict(zip(*map(read_paragraphs, file_names), strict=True))
        round_results = [
            [await measure_cpu_ms(library, step, edits) for library in ("arq", "redraft")]
            for _ in range(ROUND_COUNT)
        ]
        arq_ms, redraft_ms = map(statistics.median, zip(*round_results, strict=True))
        yield build_cpu_row(f"worker CPU a job: {step}", "arq", arq_ms, redraft_ms)


BENCHMARKS = {"real_errors": benchmark_real_errors, "real_cpu": benchmark_real_cpu}
