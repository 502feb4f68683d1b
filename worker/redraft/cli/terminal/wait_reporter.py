"""Prints why a job is waiting, until a worker claims the job."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redraft.cli.connection import has_private_worker
from redraft.cli.terminal.formatting import format_local_time
from redraft.cli.terminal.output import print_info
from redraft.client.handles import Job
from redraft.protocol.errors import RedraftError
from redraft.protocol.reports import JobSummary

_INITIAL_DELAY_SECONDS = 0.3
_POLL_INTERVAL_SECONDS = 2


def format_wait_reason(summary: JobSummary) -> str | None:
    """Return the wait reason and end time in `summary`, or None if the job is not waiting."""
    if not summary.detail:
        return None
    if summary.until:
        return f"{summary.detail}, until {format_local_time(summary.until)}"
    return summary.detail


async def fetch_wait_message(job: Job) -> str | None:
    """Return a sentence on why `job` is waiting.

    Returns None if `job` is not waiting, has been claimed by a worker, or waits only for the
    command's own worker to start.
    """
    summary = await job.status()
    if summary.worker:  # A claimed job reports its waits in `waiting` events.
        return None
    if summary.reason == "worker" and has_private_worker.get():  # The worker is still starting.
        return None
    reason = format_wait_reason(summary)
    return f"The job is waiting: {reason}." if reason else None


@contextmanager
def report_waits(job: Job, *, is_enabled: bool = True) -> Iterator[None]:
    """While the block runs, poll `job` in the background, and print each new wait message.

    The messages go to stderr. Without `is_enabled`, nothing is polled or printed.
    """
    if not is_enabled:
        yield
        return
    polling_task = asyncio.create_task(_poll_wait_messages(job))
    try:
        yield
    finally:
        polling_task.cancel()


async def _poll_wait_messages(job: Job) -> None:
    """Print the wait message of `job` whenever it changes, until cancelled or a poll fails."""
    previous_message = None
    await asyncio.sleep(_INITIAL_DELAY_SECONDS)
    with suppress(RedraftError):
        while True:
            message = await fetch_wait_message(job)
            if message and message != previous_message:
                print_info(message)
            previous_message = message
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
