"""Checks a redaction on the final content of a file that was assembled outside a worker.

A redaction is a step that replaces personal data by placeholders. A leak is personal data that
remains in the output. A doubt is a notice about text that could not be verified.
"""

from collections.abc import Sequence
from typing import NamedTuple

from redraft.files.failures import report_violations
from redraft.files.sources.source import Source
from redraft.formats.registry import DOCX
from redraft.protocol.checks import CheckName
from redraft.protocol.formats import AnyFormat
from redraft.protocol.presets import REDACT_PRESET
from redraft.protocol.requests import EditRequest
from redraft.protocol.results import Result
lazy from redraft.formats.word.file import WordFile
lazy from redraft.redaction.decoding import DecodedText
lazy from redraft.redaction.notices import merge_report
lazy from redraft.redaction.removed import RemovedData
lazy from redraft.redaction.report import RedactionReport, ReportItem
lazy from redraft.redaction.scanner import PersonalDataScanner
lazy from redraft.redaction.texts import TextRedactor
lazy from redraft.redaction.word import complete_word_redaction

_HIDDEN_TEXT_REASON = (
    "the model did not read the comments, deletions, hidden text, fields or link targets, "
    "which may contain other names; review the file in Word"
)


class Redaction(NamedTuple):
    """The text of one job before and after one redacting step."""

    format: AnyFormat
    """The job's format, which for a part may differ from the file's."""
    text_before: str
    text_after: str


def find_redacting_steps(request: EditRequest) -> list[int]:
    """Return the numbers of the steps that redact, counting from 1."""
    numbered_steps = enumerate(request.get_stages()[0], start=1)
    return [
        step_number
        for step_number, step in numbered_steps
        if step.instruction.strip().lower() == REDACT_PRESET
    ]


def enforce_redaction(
    source: Source,
    content: str | bytes,
    result: Result,
    redactions: Sequence[Redaction],
    reviewed_text: str | None = None,
) -> str | bytes:
    """Return `content` with the data that the jobs removed also redacted in the rest of the file.

    `content` is the assembled text, or the bytes of a Word file. `reviewed_text` is the job's JSON
    text after a reviewer has accepted or rejected each change. Its personal data is kept.

    Notices are added to `result`. A remaining leak raises JobFailed or, if the request is
    `partial`, is added to `result.unedited`.
    """
    request, removed_data = source.request, _collect_removed_data(redactions)
    kept_terms = request.keep
    if reviewed_text is not None and redactions:
        kept_terms = [*kept_terms, *_find_restored_terms(removed_data, reviewed_text)]
    step_number = max(find_redacting_steps(request), default=0)
    if isinstance(content, bytes):
        scanner, redactor = PersonalDataScanner(removed_data, kept_terms), None
        content, report = _redact_word_file(content, scanner, result)
    else:
        redactor = TextRedactor(removed_data, source.job_format, request.fields, kept_terms)
        scanner = redactor.scanner
        content, report = redactor.complete_redaction(content)
    result.unedited, result.doubts, leaks = merge_report(
        report, result.unedited, result.doubts, step_number, scanner
    )
    if redactor and isinstance(content, str):
        step_notices = [notice for notice in result.unedited if notice.step == step_number]
        redactor.add_locations(step_notices, content)
    report_violations(result, leaks, partial=request.partial)
    return content


def _find_restored_terms(removed_data: RemovedData, job_text: str) -> list[str]:
    """Return the personal data in the JSON `job_text`, where a reviewer has rejected changes."""
    text = DecodedText(job_text, DOCX.job_format).text
    occurrences = PersonalDataScanner(removed_data).scan(text)
    terms = (
        text[occurrence.start : occurrence.end]
        for occurrence in occurrences
        if occurrence.placeholder or occurrence.severity == "leak"
    )
    return list(dict.fromkeys(terms))


def _collect_removed_data(redactions: Sequence[Redaction]) -> RemovedData:
    """Return the personal data that `redactions` removed, by comparing their two texts."""
    removed_data = RemovedData()
    for redaction in redactions:
        removed_data.record_removals(redaction.text_before, redaction.text_after, redaction.format)
    return removed_data


def _redact_word_file(
    content: bytes, scanner: PersonalDataScanner, result: Result
) -> tuple[bytes, RedactionReport]:
    """Return the fully redacted file, and a report without the notices already in `result`.

    The report gets a doubt if the file has text that was not sent to the model, such as comments.
    """
    has_hidden_text = WordFile(content).has_hidden_text
    content, report = complete_word_redaction(content, scanner)
    # The jobs' notices are preferred, because their locations are paragraphs and not XML parts.
    job_notices = [
        notice
        for notice in (*result.unedited, *result.doubts)
        if notice.check == CheckName.CONTACTS
    ]
    reported_text = "\n".join(notice.text for notice in job_notices)
    for items in (report.leaks, report.doubts):
        items[:] = [item for item in items if not (item.text and item.text in reported_text)]
    if has_hidden_text:
        report.doubts.append(ReportItem("", _HIDDEN_TEXT_REASON, None))
    return content, report
