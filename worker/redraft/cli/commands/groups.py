"""`redraft group`: the commands that apply to all jobs of a group.

A group is a named set of jobs. Its caps are the token and cost totals at which its jobs pause.
"""

import asyncio
from typing import Any

from redraft.cli.connection import create_client
from redraft.cli.inputs.request_options import omit_none
from redraft.cli.terminal.output import create_progress_bar, print_info, print_line, print_result
from redraft.client.export import format_missing_lines
from redraft.client.handles import Group
from redraft.protocol.errors import NotFound, ResultsMissing
from redraft.protocol.reports import GroupCounts
from redraft.protocol.results import Status
from redraft.protocol.usage_counters import format_cost, format_dollars

_POLL_INTERVAL_SECONDS = 0.5


async def show_group_status(group_name: str, waits_for_jobs: bool, as_json: bool) -> int:
    """Print the group's counts, and return the exit code.

    With `waits_for_jobs`, first wait until all jobs have ended, and return 2 if a job failed.
    """
    async with create_client() as client:
        group = client.group(group_name)
        counts = await group.counts()
        if waits_for_jobs and not counts.total:
            raise NotFound(f"group {group_name!r} has no jobs")
        if waits_for_jobs and counts.unfinished:
            if not (await client.status()).workers:
                print_info("No worker is running (start one with `redraft worker`).")
            counts = await _wait_until_finished(group, counts)
    print_result(as_json, counts, _format_counts(counts))
    return 2 if waits_for_jobs and counts.failed else 0


async def _wait_until_finished(group: Group, counts: GroupCounts) -> GroupCounts:
    """Show a progress bar that starts at `counts`, and return the group's final counts."""
    with create_progress_bar() as progress_bar:
        task_id = progress_bar.add_task("")
        while counts.unfinished:
            progress_bar.update(
                task_id,
                completed=counts.total - counts.unfinished,
                total=counts.total,
                description=_format_counts(counts),
            )
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            counts = await group.counts()
    return counts


def _format_counts(counts: GroupCounts) -> str:
    token_cap_suffix = "" if counts.token_cap is None else f" of {counts.token_cap:,}"
    cost_cap_suffix = "" if counts.cost_cap is None else f" of {format_dollars(counts.cost_cap)}"
    expired_suffix = f" ({counts.expired:,} results have expired)" if counts.expired else ""
    cap_reached_suffix = " (at the cap)" if counts.is_capped else ""
    return (
        f"{counts.done:,} done, {counts.failed:,} failed, {counts.cancelled:,} cancelled, "
        f"{counts.unfinished:,} unfinished{expired_suffix}; "
        f"{format_cost(counts.cost)}{cost_cap_suffix}, "
        f"{counts.tokens:,}{token_cap_suffix} tokens{cap_reached_suffix}"
    )


async def export_group(group_name: str, status: Status | None) -> None:
    """Print a JSON line for each finished job or, with `status`, each job with that status.

    If results are no longer stored, lines that report them are printed last, and ResultsMissing is
    raised.
    """
    async with create_client() as client:
        group = client.group(group_name)
        if unfinished_count := (await group.counts()).unfinished:
            print_info(f"{unfinished_count:,} jobs are unfinished, and are not in this export.")
        try:
            async for job_id, result in group.results(status):
                print_line(result.to_export_line(job_id).decode(), flush=False)
        except ResultsMissing as error:
            for line in format_missing_lines(error):
                print_line(line.decode(), flush=False)
            raise


async def cancel_group(group_name: str, as_json: bool) -> None:
    async with create_client() as client:
        job_count = await client.group(group_name).cancel()
    print_result(as_json, {"cancelled": job_count}, f"Cancelled {job_count:,} jobs.")


async def delete_group(group_name: str, as_json: bool) -> None:
    async with create_client() as client:
        job_count = await client.group(group_name).delete()
    print_result(as_json, {"deleted": job_count}, f"Deleted {job_count:,} jobs.")


async def retry_group(
    group_name: str, error_code: str | None, as_json: bool, **overrides: Any
) -> None:
    """Retry the failed jobs, filtered by `error_code`, with the request fields in `overrides`."""
    async with create_client() as client:
        job_count = await client.group(group_name).retry(error_code, **omit_none(**overrides))
    print_result(as_json, {"retried": job_count}, f"Retried {job_count:,} jobs.")


async def set_group_cap(
    group_name: str, token_cap: int | None, cost_cap: float | None, as_json: bool
) -> None:
    """Set `token_cap` and `cost_cap` where not None, and print the group's status.

    If both are None, both caps are removed.
    """
    caps = omit_none(tokens=token_cap, cost=cost_cap) or {"tokens": None, "cost": None}
    async with create_client() as client:
        await client.group(group_name).set_cap(**caps)
    await show_group_status(group_name, waits_for_jobs=False, as_json=as_json)


async def set_group_webhook(group_name: str, webhook: str, as_json: bool) -> None:
    """Register the configured `webhook` for one notification, when all jobs have ended."""
    async with create_client() as client:
        await client.group(group_name).notify(webhook)
    message = f"{webhook} will be notified when the group has ended."
    print_result(as_json, {"webhook": webhook}, message)
