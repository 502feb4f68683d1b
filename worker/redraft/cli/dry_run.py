"""`--dry-run`: estimates the total usage of a list of requests without calling a model."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from redraft.cli.terminal.formatting import format_estimate
from redraft.cli.terminal.output import create_progress_bar, print_result
from redraft.cli.terminal.wait_reporter import report_waits
from redraft.client.client import Client
from redraft.client.handles import Job
from redraft.protocol.errors import InvalidRequest, JobFailed
from redraft.protocol.results import Usage

_REAL_RUN_FIELDS = ("job_id", "delay", "deadline", "retention")
"""The request fields that apply only to the real run."""
_BATCH_SIZE = 200
"""The number of results that are awaited concurrently."""


async def report_estimate(
    client: Client, requests: Sequence[Mapping[str, Any]], labels: Sequence[str], as_json: bool
) -> None:
    """Run `requests` as dry runs, and print the sum of their estimates.

    `labels` has the name of each request for error messages. The jobs get new ids and a temporary
    group, so that no id conflicts with the real run. The group is deleted afterwards.
    """
    group = client.group(f"dry run {secrets.token_hex(6)}")
    try:
        jobs = await client.submit_many(_build_dry_run(request, group.id) for request in requests)
    except InvalidRequest as error:
        raise InvalidRequest(f"{labels[error.request_index]}: {error.__cause__}") from None
    try:
        total_usage = await _sum_estimates(jobs, labels)
    finally:
        await group.delete()
    print_result(
        as_json, {"jobs": len(jobs), "estimate": total_usage}, format_estimate(total_usage)
    )


def _build_dry_run(request: Mapping[str, Any], group_id: str) -> dict[str, Any]:
    """Return `request` as a dry run in the group `group_id`, without `_REAL_RUN_FIELDS`."""
    fields = {name: value for name, value in request.items() if name not in _REAL_RUN_FIELDS}
    return fields | {"dry_run": True, "group": group_id}


async def _sum_estimates(jobs: Sequence[Job], labels: Sequence[str]) -> Usage:
    """Wait for `jobs`, and return the sum of their estimates.

    Raises InvalidRequest with the item of `labels` for the first failed job.
    """
    total_usage = Usage(cost=0)
    with create_progress_bar(is_visible=len(jobs) > 1) as progress_bar:
        task_id = progress_bar.add_task("", total=len(jobs))
        for start_index in range(0, len(jobs), _BATCH_SIZE):
            end_index = start_index + _BATCH_SIZE
            with report_waits(jobs[start_index]):
                results = await asyncio.gather(
                    *(job.result() for job in jobs[start_index:end_index]), return_exceptions=True
                )
            for label, result in zip(labels[start_index:end_index], results, strict=True):
                if isinstance(result, JobFailed):
                    raise InvalidRequest(f"{label}: {result}")
                if isinstance(result, BaseException):
                    raise result
                total_usage = total_usage.add(result.estimate or Usage())
            progress_bar.update(task_id, advance=len(results))
    return total_usage
