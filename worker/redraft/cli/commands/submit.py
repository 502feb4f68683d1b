"""`redraft submit`: enqueues one text, or a JSON Lines file of requests."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from redraft.cli.connection import create_client, open_client
from redraft.cli.inputs.files import detect_format, read_text_file
from redraft.cli.inputs.request_options import (
    build_edit_request,
    omit_none,
    resolve_guide_and_rules,
)
from redraft.cli.terminal.output import print_info, print_json, print_line
from redraft.cli.trust import load_client_settings, load_model_settings
from redraft.client.client import Client
from redraft.files.text_file import TextFile
from redraft.formats.registry import FORMATS
from redraft.protocol.errors import InvalidRequest, RedraftError
from redraft.protocol.pipelines import merge_table
lazy from redraft.cli.dry_run import report_estimate

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")


class _Submission(NamedTuple):
    requests: list[dict[str, Any]]
    labels: list[str]
    """The file, or the file and line, of each request, for error messages."""


async def submit_jobs(path: Path | None, encoding: str, as_json: bool, **options: Any) -> None:
    """Enqueue the jobs, and print their ids. `options` are the flags that become request fields.

    The input is a single text if `options` request an edit (steps, refining or a pipeline) and
    `path` has no JSON Lines suffix. Otherwise each line is a request, with `options` as defaults.

    A `path` of None is standard input. With `dry_run`, a cost estimate is printed instead.
    """
    options = resolve_guide_and_rules(**options)
    settings, base_request = load_client_settings(), build_edit_request(**options)
    has_json_lines_suffix = path is not None and path.suffix.lower() in _JSON_LINES_SUFFIXES
    is_edit_requested = "kind" in base_request
    if is_edit_requested and not has_json_lines_suffix:
        submission = _read_single_text(path, encoding, settings.max_text_bytes, base_request)
    else:
        submission = _read_json_lines(path, encoding, options)
    async with create_client(settings) as client:
        if "dry_run" in base_request:
            await _estimate_submission(client, submission, as_json)
        else:
            await _enqueue_submission(client, submission, as_json)


def _read_single_text(
    path: Path | None, encoding: str, max_text_bytes: int, base_request: dict[str, Any]
) -> _Submission:
    """Return one request: `base_request` with the text and the format of `path`.

    Raises InvalidRequest for a Word file, and for standard input that resembles JSON Lines.
    """
    format = detect_format(path, base_request.get("format"))
    if format and FORMATS[format].is_binary:
        raise InvalidRequest("submit does not support Word files; use `redraft edit --fleet`")
    file = read_text_file(path, encoding, max_text_bytes)
    if file.path is None and re.match(r'\s*\{.*"text"\s*:', file.text):
        raise InvalidRequest(
            "standard input resembles JSON Lines, but would be edited as a single text; "
            "pass a .jsonl file as FILE"
        )
    request = base_request | omit_none(format=format) | {"text": file.text}
    return _Submission([request], [file.name])


def _read_json_lines(path: Path | None, encoding: str, options: dict[str, Any]) -> _Submission:
    """Return a request for each line of `path`, with `options` as the default fields."""
    submission = _parse_json_lines(read_text_file(path, encoding))
    if options["job_id"] is not None and len(submission.requests) > 1:
        raise InvalidRequest(
            f"--id applies to one job, but the input has {len(submission.requests)} requests; "
            "set job_id on each line"
        )
    requests = [_apply_defaults(request, options) for request in submission.requests]
    return _Submission(requests, submission.labels)


def _parse_json_lines(file: TextFile) -> _Submission:
    """Return a request for each non-blank line.

    Raises InvalidRequest if a line is not a JSON object, or if there is no request.
    """
    requests, labels = [], []
    # splitlines() would also split at characters that are valid in a JSON string, such as U+2028.
    for line_number, line in enumerate(re.split(r"\r\n?|\n", file.text), start=1):
        if not line.strip():
            continue
        label = f"{file.name}, line {line_number}"
        try:
            request = _parse_json_line(line, line_number)
        except ValueError as error:
            hint = "write one JSON object per line or, to edit a text, pass -s STEP"
            raise _build_rejection(label, f"not JSON ({error}); {hint}") from None
        if not isinstance(request, dict):
            raise _build_rejection(label, "a request must be a JSON object")
        requests.append(request)
        labels.append(label)
    if not requests:
        raise InvalidRequest(f"{file.name} contains no requests")
    return _Submission(requests, labels)


def _parse_json_line(line: str, line_number: int) -> object:
    """Return the JSON value of `line`. Raises ValueError with the error's position in the file."""
    try:
        return from_json(line, allow_inf_nan=False)
    except ValueError:
        # The error reports line 1. Parse again with padding, so that it reports `line_number`.
        return from_json("\n" * (line_number - 1) + line, allow_inf_nan=False)


def _apply_defaults(request: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """Return `request` with its missing fields set from `options`, and with their rules merged.

    With steps from either argument, `--refine` adds a refine stage after the steps. Without steps,
    `--refine` makes the request a `refine` job.
    """
    steps = request.get("steps", options["steps"])
    merged_request = build_edit_request(**options | {"steps": steps}) | request
    if options["rules"] and isinstance(request.get("rules"), dict):
        merged_request["rules"] = merge_table("rules", options["rules"], request["rules"])
    return merged_request


async def _enqueue_submission(client: Client, submission: _Submission, as_json: bool) -> None:
    """Enqueue the requests, and print the id of each enqueued job, even after a partial failure.

    An invalid request raises InvalidRequest with its label, and no job is enqueued.
    """
    try:
        jobs = await client.submit_many(submission.requests)
    except InvalidRequest as error:
        raise _build_rejection(
            submission.labels[error.request_index], str(error.__cause__)
        ) from None
    except RedraftError as error:
        _print_job_ids(error.sent, as_json)
        raise
    _print_job_ids([job.id for job in jobs], as_json)
    if not (await client.status()).workers:
        print_info("No worker is running yet. Start one with `redraft worker`.")


async def _estimate_submission(client: Client, submission: _Submission, as_json: bool) -> None:
    """Print a usage estimate from the workers of `client` or, if none runs, a temporary worker."""
    if (await client.status()).workers:
        await report_estimate(client, submission.requests, submission.labels, as_json)
        return
    print_info("No worker is running, so the estimate uses the locally configured models.")
    async with open_client(load_model_settings()) as private_client:
        await report_estimate(private_client, submission.requests, submission.labels, as_json)


def _print_job_ids(job_ids: Sequence[str], as_json: bool) -> None:
    for job_id in job_ids:
        if as_json:
            print_json({"job_id": job_id}, flush=False)
        else:
            print_line(job_id, flush=False)
    sys.stdout.flush()


def _build_rejection(label: str, reason: str) -> InvalidRequest:
    return InvalidRequest(f"{label}: {reason}. Nothing was sent.")
