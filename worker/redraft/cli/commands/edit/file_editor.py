"""Plans, submits and awaits the jobs of each file, and passes its output to the destination.

A plan is a file's job requests, with a function that builds the output from their results. A part
is a job for a subset of a file. A revision is a job's text after a step. A notice reports an
unedited passage or an unverified edit.
"""

import asyncio
import secrets
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from redraft.cli.commands.edit.destination import Destination
from redraft.cli.dry_run import report_estimate
from redraft.cli.git.changes import GitChanges
from redraft.cli.inputs.files import STDIN_PATH, detect_format, read_source
from redraft.cli.terminal.event_printer import EventPrinter
from redraft.cli.terminal.formatting import format_usage
from redraft.cli.terminal.output import (
    create_progress_bar,
    print_error,
    print_info,
    stderr_console,
)
from redraft.cli.terminal.wait_reporter import report_waits
from redraft.client.client import Client
from redraft.client.files import fetch_job_outputs
from redraft.client.handles import Job, wait_for_parts
from redraft.files.options import FileOptions
from redraft.files.plan import Plan, plan_file
from redraft.files.sources.source import Source, UnreadableFileError, format_path
from redraft.formats.registry import MARKDOWN
from redraft.protocol.errors import InvalidRequest, JobFailed
from redraft.protocol.results import Result, Usage
lazy from redraft.files.changes_plan import plan_changes
lazy from redraft.files.incremental.output_plan import plan_output

_MAX_CONCURRENT_FILES = 200
_FATAL_ERROR_CODES = ("bad_key", "no_credit", "model_not_found", "model_unreachable")
"""The error codes that would fail every file. The first such error aborts the command."""


@dataclass
class EditTotals:
    """The number of files with each outcome, and the usage of their jobs."""

    changed_count: int = 0
    unchanged_count: int = 0
    failed_count: int = 0
    incomplete_count: int = 0
    """The number of changed or unchanged files that have unedited parts."""
    usage: Usage = field(default_factory=lambda: Usage(cost=0))

    def format_summary(self) -> str:
        file_count = self.changed_count + self.unchanged_count + self.failed_count
        summary = (
            f"{file_count} files: {self.changed_count} changed, "
            f"{self.unchanged_count} unchanged, {self.failed_count} failed"
        )
        if self.incomplete_count:
            summary += f"; {self.incomplete_count} with unedited parts"
        return f"{summary}; {format_usage(self.usage)}"


class FileEditor:
    """Edits `destination.files`, showing a single file's revisions, or otherwise a progress bar.

    With `git_changes`, only the changed entries (paragraphs, strings or cells) are edited.
    `dismisses_conflicts` is the value of `--resolved`.
    """

    def __init__(
        self,
        client: Client,
        options: FileOptions,
        destination: Destination,
        git_changes: GitChanges | None,
        *,
        dismisses_conflicts: bool,
    ) -> None:
        self._client = client
        self._options = options
        self._destination = destination
        self._git_changes = git_changes
        self._dismisses_conflicts = dismisses_conflicts
        self._is_single_file = len(destination.files) == 1
        self._real_paths = {path: path.resolve() for path in destination.files}
        self._totals = EditTotals()
        self._unfinished_jobs: set[Job] = set()

    async def estimate_files(self) -> None:
        """Print the usage that editing the files is expected to have."""
        requests, labels = [], []
        for path in self._destination.files:
            try:
                file_requests = self._create_plan(path, self._read_source(path)).requests
            except InvalidRequest as error:
                raise InvalidRequest(_format_file_error(path, error)) from None
            requests += file_requests
            labels += [format_path(path)] * len(file_requests)
        await report_estimate(self._client, requests, labels, self._destination.as_json)

    async def edit_files(self) -> EditTotals:
        """Edit the files concurrently, and return the totals. An interrupt cancels their jobs.

        For several files, a summary is printed. A job error in `_FATAL_ERROR_CODES` raises
        JobFailed, and also cancels the unfinished jobs.
        """
        file_count = len(self._destination.files)
        remaining_paths = iter(self._destination.files)
        with create_progress_bar(is_visible=not self._is_single_file) as progress_bar:
            task_id = progress_bar.add_task("", total=file_count)

            async def edit_remaining_files() -> None:
                for path in remaining_paths:
                    await self._edit_file(path)
                    description = format_usage(self._totals.usage)
                    progress_bar.update(task_id, advance=1, description=description)

            task_count = min(file_count, _MAX_CONCURRENT_FILES)
            tasks = [asyncio.create_task(edit_remaining_files()) for _ in range(task_count)]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
                # After Ctrl-C, a fleet would otherwise pay for results that are never read.
                cancel_calls = (job.cancel() for job in self._unfinished_jobs)
                await asyncio.gather(*cancel_calls, return_exceptions=True)
        if not self._is_single_file:
            print_info(self._totals.format_summary())
        return self._totals

    async def _edit_file(self, path: Path) -> None:
        """Edit `path`, write its output, and count its outcome in `_totals`.

        A failure is printed and counted, except that an error in `_FATAL_ERROR_CODES` is raised.
        """
        try:
            source = self._read_source(path)
            self._destination.check_source(source)
            plan: Plan | None = self._create_plan(path, source)
            while plan:
                # The revisions of a part are in redraft's own JSON, not in the file's format.
                prints_revisions = self._is_single_file and plan.is_whole_file_job
                jobs = [await self._submit_job(request) for request in plan.requests]
                results = await self._wait_for_results(jobs, prints_revisions=prints_revisions)
                output = plan.build_output(await fetch_job_outputs(plan, jobs, results))
                plan = output.next_plan
            self._check_real_path(path)
            is_changed = self._destination.write_output(path, source, output)
        except (InvalidRequest, JobFailed, OSError) as error:
            result = error.result if isinstance(error, JobFailed) else None
            if result and result.error and result.error.code in _FATAL_ERROR_CODES:
                raise
            self._destination.write_failure(path, result, str(error))
            print_error(_format_file_error(path, error))
            self._totals.failed_count += 1
            return
        if is_changed:
            self._totals.changed_count += 1
        else:
            self._totals.unchanged_count += 1
        if output.result.unedited:
            self._totals.incomplete_count += 1
        if not prints_revisions:
            self._print_file_result(source, output.result)

    def _read_source(self, path: Path) -> Source:
        """Read `path` in the format of `--format`, its suffix or the pipeline, else as Markdown."""
        self._check_real_path(path)
        options = self._options
        format = detect_format(path, options.request.get("format"), options.get_field("format"))
        return read_source(path, format or MARKDOWN.name, options)

    def _check_real_path(self, path: Path) -> None:
        """Raise InvalidRequest if `path` no longer resolves to the file that was selected."""
        if path.resolve() != self._real_paths[path]:
            raise InvalidRequest("skipped, because a symlink in its path changed during the run")

    def _create_plan(self, path: Path, source: Source) -> Plan:
        """Return the plan for `source`: for `--out`, for `--since`, or for the whole file."""
        if output_path := self._destination.get_output_path(path):
            return plan_output(source, output_path, dismisses_conflicts=self._dismisses_conflicts)
        if self._git_changes:
            return plan_changes(source, self._git_changes.read_base_content(path))
        return plan_file(source)

    async def _submit_job(self, request: dict[str, Any]) -> Job:
        """Submit `request`, and return its job.

        The job is added to `_unfinished_jobs` first, so that a signal during submission cancels it.
        """
        job = self._client.job(secrets.token_hex(12))
        self._unfinished_jobs.add(job)
        try:
            await self._client.submit(request | {"job_id": job.id})
        except InvalidRequest:
            self._unfinished_jobs.remove(job)
            raise
        return job

    async def _wait_for_results(self, jobs: list[Job], *, prints_revisions: bool) -> list[Result]:
        """Return the results of one file's `jobs`, and add their usage to the totals.

        A failed job's result is returned, not raised, and the file's other jobs are cancelled. If
        the command has a single file, the first job's events are printed: all of them with
        `prints_revisions`, otherwise only progress and waits.
        """
        if not jobs:
            return []
        # One file at a time reports its waits, so that the message is not repeated for each file.
        has_all_unfinished_jobs = len(self._unfinished_jobs) == len(jobs)
        with report_waits(jobs[0], is_enabled=has_all_unfinished_jobs):
            if self._is_single_file:
                await _print_events(jobs[0], prints_revisions=prints_revisions)
            results = await wait_for_parts(jobs)
        self._unfinished_jobs.difference_update(jobs)
        usages = (result.usage for result in results)
        self._totals.usage = reduce(Usage.add, usages, self._totals.usage)
        return results

    def _print_file_result(self, source: Source, result: Result) -> None:
        """Print the notices of `result` to stderr and, if there is only one file, its summary."""
        printer = EventPrinter(stderr_console)
        if self._is_single_file:
            printer.print_notices(result)
            printer.print_summary(result)
        else:
            printer.print_notices(result, prefix=f"{source.file.name}: ")


async def _print_events(job: Job, *, prints_revisions: bool) -> None:
    """Print the events of `job`: only `progress` and `waiting`, unless `prints_revisions`."""
    printer = EventPrinter(stderr_console)
    async for event in job.events():
        if event.type == "finished" and event.result.status != "done":
            continue  # The caller prints the error.
        if prints_revisions or event.type in ("progress", "waiting"):
            printer.print_event(event)


def _format_file_error(path: Path, error: Exception) -> str:
    """Return the message of `error`, prefixed with `path` unless redundant or `path` is stdin."""
    if isinstance(error, UnreadableFileError) or path == STDIN_PATH:
        return str(error)
    return f"{format_path(path)}: {error}"
