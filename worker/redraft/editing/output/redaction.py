"""Completes a redaction step on its whole output, including text that the model never saw."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.output.step_output import StepOutput
from redraft.editing.rules.violations import RuleViolation
from redraft.protocol.formats import AnyFormat
from redraft.redaction.notices import merge_report
from redraft.redaction.removed import RemovedData
from redraft.redaction.texts import TextRedactor


async def complete_redaction(
    source: str,
    output: StepOutput,
    *,
    format: AnyFormat,
    fields: Sequence[str] | None,
    keep_terms: Sequence[str],
    find_violations: Callable[[str], Awaitable[list[RuleViolation]]],
) -> StepOutput:
    """Return `output` without other occurrences of the data that the step removed from `source`.

    Personal data that remains is listed as unedited. If the text changes, `find_violations` is
    called on the new text.

    Its result replaces `violations`. `fields` selects the entries of a structured file, and
    `keep_terms` are the terms that the request protects from edits.
    """
    redact = partial(_redact_output, source, output, format, fields, keep_terms)
    redacted_output = await run_cpu_bound(len(source) + len(output.text), redact)
    if redacted_output.text != output.text:
        redacted_output.violations = await find_violations(redacted_output.text)
    return redacted_output


def _redact_output(
    source: str,
    output: StepOutput,
    format: AnyFormat,
    fields: Sequence[str] | None,
    keep_terms: Sequence[str],
) -> StepOutput:
    """Return `output` with the remaining occurrences replaced, and notices about any leaks."""
    removed_data = RemovedData()
    removed_data.record_removals(source, output.text, format)
    redactor = TextRedactor(removed_data, format, fields, keep_terms)
    text, report = redactor.complete_redaction(output.text)
    unedited_notices, doubts, leak_notices = merge_report(
        report, output.unedited, output.doubts, 0, redactor.scanner
    )
    redactor.add_locations(unedited_notices, text)
    return replace(output, text=text, unedited=[*unedited_notices, *leak_notices], doubts=doubts)
