"""Assembles Markdown, HTML or plain text from edited paragraphs, and checks the whole text.

A notice reports a passage that was left unedited, or whose edit could not be verified (a doubt). A
violation raises JobFailed or, if the request is `partial`, becomes an unedited notice.
"""

from collections.abc import Mapping

from redraft.editing.output.notices import get_excerpt
from redraft.editing.rules.limits import get_length_limits
from redraft.editing.steps.step_policy import is_complete_edit_declared
from redraft.files.failures import report_violations
from redraft.formats.markup.document import Document
from redraft.formats.markup.links import restore_reference_labels
from redraft.formats.markup.segment_file import SegmentFile
from redraft.protocol.checks import LIMIT_CHECKS, CheckName
from redraft.protocol.entries import Entry
from redraft.protocol.requests import EditRequest
from redraft.protocol.results import Notice, Result

_REMOVED_LINK_REASON = "the edit removed a reference link"


def assemble_document(
    segment_file: SegmentFile, request: EditRequest, texts: Mapping[Entry, str], result: Result
) -> str:
    """Return the document with the paragraphs in `texts` replaced. Raises JobFailed.

    An edit that removes a reference link is discarded, and the length limits are checked on the
    whole text. The notices of `result` are updated to match those of a whole-document job, which
    have no `place`.
    """
    link_labels = segment_file.document.link_labels
    valid_texts = {}
    for entry, text in texts.items():
        # A job for one paragraph has no link definitions, so it cannot protect `[label]`.
        if link_labels and restore_reference_labels(entry.text, text, link_labels) is None:
            _report_removed_link(entry, request, result)
        else:
            valid_texts[entry] = text
    for notice in (*result.unedited, *result.doubts):
        notice.place = None
    text = segment_file.serialize(valid_texts)
    if request.list_rules() and not result.estimate:
        _check_length_limits(Document(text, segment_file.document.format), request, result)
    return text


def _report_removed_link(entry: Entry, request: EditRequest, result: Result) -> None:
    """Replace the notices of `entry`, whose edit is discarded, by a `links` notice.

    Without `request.partial`, raise JobFailed if a step redacts or translates.
    """
    steps = request.get_stages()[0]
    result.doubts = [doubt for doubt in result.doubts if doubt.place != entry.location]
    result.unedited = [notice for notice in result.unedited if notice.place != entry.location]
    notice = Notice(
        step=len(steps),
        text=entry.text,
        check=CheckName.LINKS,
        reason=_REMOVED_LINK_REASON,
        place=entry.location,
    )
    requires_complete_edit = any(map(is_complete_edit_declared, steps))
    report_violations(result, [notice], partial=request.partial or not requires_complete_edit)


def _check_length_limits(document: Document, request: EditRequest, result: Result) -> None:
    """Check the length limits on all of `document`. The worker checked only each paragraph.

    Violations replace the last step's length notices in `result`, or raise JobFailed without
    `request.partial`.
    """
    steps, refine_stage = request.get_stages()
    last_step_number = len(steps)
    rule_sets = [None if refine_stage else steps[-1].rules, request.rules]
    violations = [
        Notice(
            step=last_step_number,
            text=get_excerpt(document.source),
            check=finding.check,
            reason=finding.reason,
        )
        for rules in filter(None, rule_sets)
        for limit in get_length_limits(rules)
        for finding in limit.find_violations(document)
    ]
    if violations:
        result.unedited = [
            notice
            for notice in result.unedited
            if notice.check not in LIMIT_CHECKS or notice.step < last_step_number
        ]
        stage = "refine" if refine_stage else ""
        report_violations(result, violations, partial=request.partial, stage=stage)
