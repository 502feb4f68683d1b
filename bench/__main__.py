"""`python -m bench [NAME...]` prints a Markdown table. With no name, it runs every benchmark."""

import gc
import sys

import uvloop

from bench import (
    costs,
    damage,
    documents,
    extensions,
    fairness,
    fleet,
    formats,
    interfaces,
    isolation,
    matrix,
    observers,
    real_edits,
    throughput,
)
from bench.report import print_table
from redraft.runtime.process import tune_process

MODULES = (
    throughput,
    fleet,
    fairness,
    documents,
    isolation,
    formats,
    costs,
    damage,
    observers,
    real_edits,
    interfaces,
    matrix,
    extensions,
)
BENCHMARKS = {name: run for module in MODULES for name, run in module.BENCHMARKS.items()}


async def main(names):
    tune_process()
    gc.set_threshold(20_000)  # The scripted model runs here, and should not be the bottleneck.
    await print_table(row for name in names async for row in BENCHMARKS[name]())


if unknown_names := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"unknown benchmark {unknown_names.pop()!r}; choose from {', '.join(BENCHMARKS)}")
uvloop.run(main(sys.argv[1:] or BENCHMARKS))
