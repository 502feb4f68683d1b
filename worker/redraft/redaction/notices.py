"""Merges a `RedactionReport` into the existing notices of a redacting step.

A notice reports a passage to the user: `unedited` lists those that the step left unchanged, and
`doubts` those to verify. A leak is confirmed personal data that remains in the output.
"""

from collections.abc import Sequence
from typing import NamedTuple

from redraft.protocol.checks import CheckName
from redraft.protocol.results import Notice
from redraft.redaction.report import RedactionReport, ReportItem
from redraft.redaction.scanner import PersonalDataScanner


class MergedNotices(NamedTuple):
    """A step's notices after `merge_report`. `unedited` and `doubts` are as in `Result`."""

    unedited: list[Notice]
    doubts: list[Notice]
    leaks: list[Notice]
    """The report's leaks that no notice of `unedited` contains."""


def merge_report(
    report: RedactionReport,
    unedited: Sequence[Notice],
    doubts: Sequence[Notice],
    step_number: int,
    scanner: PersonalDataScanner,
) -> MergedNotices:
    """Return masked copies of `unedited` and `doubts`, merged with the items of `report`.

    Masking replaces the data that the step removed with placeholders. A leak within an unedited
    notice only sets that notice's `place`, and other leaks are returned in `leaks`. The report's
    doubts are appended unless already present.
    """

    def build_notice(item: ReportItem) -> Notice:
        return Notice(
            step=step_number,
            text=item.text,
            check=CheckName.CONTACTS,
            reason=item.reason,
            place=item.location,
        )

    merged_notices = MergedNotices(
        [_mask_notice(notice, scanner) for notice in unedited],
        [_mask_notice(notice, scanner) for notice in doubts],
        leaks=[],
    )
    for leak in report.leaks:
        if notice := _find_notice(merged_notices.unedited, leak):
            notice.place = leak.location
        else:
            merged_notices.leaks.append(build_notice(leak))
    existing_doubts = {(doubt.text, doubt.reason, doubt.place) for doubt in merged_notices.doubts}
    merged_notices.doubts.extend(
        build_notice(doubt) for doubt in report.doubts if doubt not in existing_doubts
    )
    return merged_notices


def _mask_notice(notice: Notice, scanner: PersonalDataScanner) -> Notice:
    """Return a copy of `notice` with placeholders for the removed data in its string fields."""
    fields = {"text": notice.text, "reason": notice.reason, "place": notice.place}
    return notice.model_copy(
        update={name: value and scanner.mask(value) for name, value in fields.items()}
    )


def _find_notice(notices: Sequence[Notice], leak: ReportItem) -> Notice | None:
    """Return the first of `notices` that contains `leak` and has no other `place`, or None."""
    for notice in notices:
        if leak.text and leak.text in notice.text and notice.place in (None, leak.location):
            return notice
    return None
