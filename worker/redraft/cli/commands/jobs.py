"""The commands that take a job id, and `redraft jobs`."""

from typing import Any

from redraft.cli.connection import create_client
from redraft.cli.inputs.request_options import omit_none
from redraft.cli.terminal.event_printer import EventPrinter
from redraft.cli.terminal.formatting import format_local_time
from redraft.cli.terminal.output import (
    format_single_line,
    print_info,
    print_json,
    print_line,
    print_result,
    stdout_console,
)
from redraft.cli.terminal.wait_reporter import format_wait_reason, report_waits
from redraft.protocol.events import Finished
from redraft.protocol.reports import JobSummary, ListStatus


async def watch_job(job_id: str, as_json: bool) -> int:
    """Print the job's events until `finished`. Return exit code 0 if the job is done, else 2.

    The events are printed as JSON lines if `as_json` is set or stdout is not a terminal.
    """
    async with create_client() as client:
        job, printer = client.job(job_id), EventPrinter(stdout_console)
        with report_waits(job):
            async for raw_event in job.raw_events():
                event = raw_event.parse()
                if as_json or not stdout_console.is_terminal:
                    print_line(raw_event.json)
                elif event:
                    printer.print_event(event)
        return 0 if isinstance(event, Finished) and event.result.status == "done" else 2


async def show_job(job_id: str, as_json: bool) -> None:
    """Print the job's stored events with their full texts, and why the job is waiting."""
    async with create_client() as client:
        job, printer = client.job(job_id), EventPrinter(stdout_console, prints_full_text=True)
        for event in await job.log():
            if as_json:
                print_json(event)
            else:
                printer.print_event(event)
        if wait_reason := format_wait_reason(await job.status()):
            print_info(f"The job is waiting: {wait_reason}.")


async def list_jobs(
    status: ListStatus | None, group: str | None, limit: int, cursor: str | None, as_json: bool
) -> None:
    """Print one page of jobs, and the cursor of the next page."""
    async with create_client() as client:
        page = await client.jobs(status, group=group, limit=limit, cursor=cursor)
    id_width = max((len(summary.job_id) for summary in page.jobs), default=0)
    for summary in page.jobs:
        print_result(as_json, summary, _format_job_row(summary, id_width))
    if page.cursor:
        print_info(f"{page.total:,} in all. Next page: --cursor {page.cursor}")
    elif not page.jobs:
        print_info("No jobs.")


def _format_job_row(summary: JobSummary, id_width: int) -> str:
    """Return the id, the status, the finish time (or due time, if unfinished) and the details."""
    group_label = f"group {summary.group}" if summary.group else None
    details = [summary.kind, group_label, summary.error, format_wait_reason(summary)]
    columns = [
        format_single_line(summary.job_id).ljust(id_width),
        f"{summary.status:9}",
        format_local_time(summary.at or 0),
        format_single_line(", ".join(filter(None, details))),
    ]
    return "  ".join(columns)


async def cancel_job(job_id: str, as_json: bool) -> None:
    async with create_client() as client:
        is_cancelled = await client.job(job_id).cancel()
    message = f"Cancelled {job_id}." if is_cancelled else f"{job_id} had already ended."
    print_result(as_json, {"job_id": job_id, "cancelled": is_cancelled}, message)


async def retry_job(job_id: str, as_json: bool, **overrides: Any) -> None:
    """Retry the job with the request fields in `overrides`, and print the new job's id."""
    async with create_client() as client:
        new_job = await client.job(job_id).retry(**omit_none(**overrides))
    print_result(as_json, {"job_id": new_job.id, "retry_of": job_id}, new_job.id)


async def delete_job(job_id: str, as_json: bool) -> None:
    async with create_client() as client:
        await client.job(job_id).delete()
    print_result(as_json, {"job_id": job_id, "deleted": True}, f"Deleted {job_id}.")
