"""Formats the benchmarks' results as a Markdown table."""

from dataclasses import dataclass

from tests.support.data import MISSING_DATA_REASON


@dataclass
class Row:
    """One measurement. `is_target_met` is None if the measurement has no target."""

    label: str
    baseline: str
    result: str
    target: str = ""
    is_target_met: bool | None = None

    def __str__(self):
        verdict = {None: "", True: " (met)", False: " (**missed**)"}[self.is_target_met]
        return f"| {self.label} | {self.baseline} | {self.result} | {self.target}{verdict} |"


def build_skipped_row(label):
    """Return the row of a measurement whose public test data is missing."""
    return Row(label, "", f"skipped: {MISSING_DATA_REASON}")


def format_durations(*durations_seconds):
    return " and ".join(
        f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"
        for seconds in durations_seconds
    )


def print_cells(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*column_names):
    print_cells(*column_names)
    print("|---" * len(column_names) + "|", flush=True)


async def print_table(rows):
    """Print each `Row` of the async iterable `rows` as soon as it is measured."""
    print_header("measure", "baseline", "redraft", "target")
    async for row in rows:
        print(row, flush=True)
