"""Compares a dry run's estimate with the real usage, on the model that the environment names.

python deploy/with_model.py python -m bench.estimates
"""

import asyncio

from bench.changes import compute_cost
from bench.harness import run_fold, wait_for_result
from bench.report import print_cells, print_header
from redraft.cli.connection import open_client
from redraft.config.settings import WorkerSettings
from tests.support.data import DATA_DIRECTORY, MISSING_DATA_REASON

PRESETS = ("proofread", "shorten", "simplify", "formal", "markdown", "redact", "translate:French")


def _load_texts():
    """Return the texts by column name. The estimator's ratios were measured on other news."""
    news_lines = (DATA_DIRECTORY / "ntrex/eng.txt").read_text().splitlines()[-60:]
    manual_lines = (
        (DATA_DIRECTORY / "markdown/rust-book-ch02.md").read_text().splitlines(keepends=True)
    )
    return {
        "a sentence": news_lines[0],
        "news": " ".join(news_lines[10:14]) + "\n\n" + " ".join(news_lines[14:18]),
        "a manual": "".join(manual_lines[:26]),
    }


async def _measure_estimate_error(client, preset, text):
    """Return a table cell with the relative error of the estimated cost, and both call counts."""
    estimate = (await run_fold(client, text, [preset], dry_run=True)).estimate
    usage = (await wait_for_result(await client.fold(text, [preset]))).usage
    relative_error = compute_cost(estimate) / compute_cost(usage) - 1
    return f"{relative_error:+.0%} ({estimate.calls} and {usage.calls} calls)"


async def main():
    if not (DATA_DIRECTORY / "ntrex").exists():
        print(f"bench.estimates is skipped: {MISSING_DATA_REASON}")
        return
    texts = _load_texts()
    print_header("error of the estimated cost", *texts)
    async with open_client(WorkerSettings()) as client:
        for preset in PRESETS:
            cells = [await _measure_estimate_error(client, preset, text) for text in texts.values()]
            print_cells(f"`{preset}`", *cells)


if __name__ == "__main__":
    asyncio.run(main())
