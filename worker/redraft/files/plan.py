"""Plans the jobs for a whole file, or for selected entries of it.

An entry is a separately editable text, such as a paragraph, a JSON string or a CSV cell. A part is
a job for some of the entries. Revision N is a job's text after step N. A redaction is a step that
removes personal data. A notice reports an unedited passage or an unverified edit (a doubt).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from redraft.files.redaction import Redaction, enforce_redaction, find_redacting_steps
from redraft.files.sources.source import Source
from redraft.protocol.entries import Entry
from redraft.protocol.errors import JobFailed
from redraft.protocol.requests import EditRequest
from redraft.protocol.results import Notice, Result


@dataclass(frozen=True)
class JobOutput:
    """The result and the requested revisions of one finished job."""

    result: Result
    revisions: Mapping[int, str] = field(default_factory=dict)
    """The texts of the plan's `revision_numbers`."""


@dataclass(frozen=True)
class Output:
    """An edited file, with the merged result of its jobs."""

    result: Result
    """For a text file, its `text` equals `content`."""
    content: str | bytes
    """The edited text, or the bytes of a Word file."""
    entry_texts: Mapping[Entry, str] = field(default_factory=dict)
    """The edited text of each entry, if the file was sent in parts."""
    redactions: Sequence[Redaction] = ()
    is_precomputed: bool = False
    """Whether `content` was known without any job."""
    write_file: Callable[[], None] | None = None
    """Writes the output file. None unless the plan has an output path."""
    next_plan: Plan | None = None
    """If set, this output is incomplete, and the output of that plan replaces it."""


@dataclass(frozen=True)
class Plan:
    """The requests for a file, and the function that builds its output from their results."""

    requests: list[dict[str, Any]]
    build_output: Callable[[Sequence[JobOutput]], Output]
    """Takes one `JobOutput` for each request. Raises JobFailed."""
    revision_numbers: frozenset[int] = frozenset()
    """The revisions that `build_output` needs of each job, in addition to its result."""
    is_whole_file_job: bool = False
    """Whether a single job edits the file's full text, and the job's result is the output."""


def plan_file(source: Source) -> Plan:
    """Plan the edit of all of `source`, as a single job if possible.

    A Word file, or a structured file (such as JSON) above the size limit, is sent in parts. A blank
    file gets no job, unless it was read from a stream.
    """
    text = source.get_job_text()
    if text is None:
        return plan_entries(source, source.entries)
    if source.file.path and not text.strip():
        return plan_constant(text)
    request = source.options.build_request(source.job_format) | {"text": text}

    def build_output(job_outputs: Sequence[JobOutput]) -> Output:
        result = job_outputs[0].result
        if result.status != "done":
            raise JobFailed(result)
        redactions = _collect_redactions(source, [request], job_outputs)
        return Output(result, result.text or "", redactions=redactions)

    return Plan(
        [request], build_output, get_revision_numbers(source.request), is_whole_file_job=True
    )


def plan_constant(content: str | bytes) -> Plan:
    """Return a plan without jobs, whose output is `content`."""
    text = content if isinstance(content, str) else None
    result = Result(status="done", stop_reason="completed", text=text)
    return Plan([], lambda _: Output(result, content, is_precomputed=True))


def plan_entries(
    source: Source, entries: Sequence[Entry], cached_texts: Mapping[Entry, str] | None = None
) -> Plan:
    """Plan jobs for `entries` only. `cached_texts` has the output texts of other entries."""
    parts = source.split_entries(entries)

    def build_output(job_outputs: Sequence[JobOutput]) -> Output:
        result = parts.merge_results([job_output.result for job_output in job_outputs])
        entry_texts = parts.parse_texts(
            [
                job_output.result.text or request["text"]  # A dry run has no text.
                for job_output, request in zip(job_outputs, parts.requests, strict=True)
            ]
        )
        entry_texts |= cached_texts or {}
        _sort_notices(source, result)
        redactions = _collect_redactions(source, parts.requests, job_outputs)
        content = source.assemble_output(entry_texts, result)
        return finalize_output(source, Output(result, content, entry_texts, redactions))

    return Plan(parts.requests, build_output, get_revision_numbers(source.request))


def finalize_output(source: Source, output: Output, reviewed_text: str | None = None) -> Output:
    """Enforce any redaction on `output.content`, and return `output` with the final content.

    `output.result` is modified: it gets the redaction's notices, and its `text` becomes the
    content, or None for a Word file. Raises JobFailed if personal data remains and the request is
    not `partial`. A dry run is not checked.

    Every output that was assembled outside a worker must pass through this function.
    `reviewed_text` is the job's JSON text after a reviewer has accepted or rejected each change.
    Its personal data is kept.
    """
    result, content = output.result, output.content
    if (output.redactions or find_redacting_steps(source.request)) and not result.estimate:
        content = enforce_redaction(source, content, result, output.redactions, reviewed_text)
    result.text = content if isinstance(content, str) else None
    return replace(output, content=content)


def _sort_notices(source: Source, result: Result) -> None:
    """Order the notices by step, and then by the index of their entry in the file."""
    if not (result.unedited or result.doubts):
        return
    entry_indexes = {entry.location: index for index, entry in enumerate(source.entries)}

    def get_sort_key(notice: Notice) -> tuple[int, int]:
        return notice.step, entry_indexes.get(notice.place or "", len(entry_indexes))

    result.unedited.sort(key=get_sort_key)
    result.doubts.sort(key=get_sort_key)


def get_revision_numbers(request: EditRequest) -> frozenset[int]:
    """Return the revisions before and after each redaction, except 0, which is the job's text."""
    step_numbers = find_redacting_steps(request)
    return frozenset(
        revision_number
        for step_number in step_numbers
        for revision_number in (step_number - 1, step_number)
        if revision_number
    )


def _collect_redactions(
    source: Source, requests: Sequence[Mapping[str, Any]], job_outputs: Sequence[JobOutput]
) -> list[Redaction]:
    """Return the text of each job before and after each redacting step. Empty for a dry run."""
    redactions = []
    for step_number in find_redacting_steps(source.request):
        for request, job_output in zip(requests, job_outputs, strict=True):
            texts_by_revision = {0: request["text"], **job_output.revisions}
            if not job_output.result.estimate:  # A dry run has no revisions.
                text_before, text_after = (
                    texts_by_revision[step_number - 1],
                    texts_by_revision[step_number],
                )
                redactions.append(Redaction(request["format"], text_before, text_after))
    return redactions
