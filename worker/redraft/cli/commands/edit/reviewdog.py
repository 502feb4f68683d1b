"""`--rdjsonl`: builds the diagnostics that reviewdog posts as suggestions on a pull request."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from redraft.files.sources.source import format_path
from redraft.files.text_file import TextFile
from redraft.protocol.results import Result
from redraft.text.diffs import Difference, compute_changes, diff_sequences

_MAX_LISTED_CHANGES = 3
_MAX_QUOTATION_LENGTH = 60
_SEARCH_PREFIX_LENGTH = 40


def build_diagnostics(source: TextFile, result: Result) -> Iterator[dict[str, Any]]:
    """Yield a suggestion for each range of changed lines, and a warning for each notice.

    A suggestion covers whole lines, because GitHub can apply only one suggestion to a line.

    A notice reports a passage that was left unedited, or whose edit could not be verified.
    """
    byte_order_mark = "\ufeff" if source.raw_bytes.startswith(codecs.BOM_UTF8) else ""
    old_lines = (byte_order_mark + source.text).split("\n")
    new_lines = (byte_order_mark + (result.text or "")).split("\n")
    relative_path = format_path(source.path and Path(os.path.relpath(source.path)))

    def build_diagnostic(
        first_index: int, last_index: int, severity: str, message: str
    ) -> dict[str, Any]:
        """Return a diagnostic for `old_lines` from `first_index` to `last_index`, inclusive."""
        # Lines and columns count from 1, and columns count bytes.
        last_line_byte_count = len(old_lines[last_index].removesuffix("\r").encode())
        start = {"line": first_index + 1, "column": 1}
        end = {"line": last_index + 1, "column": last_line_byte_count + 1}
        return {
            "message": message,
            "location": {"path": relative_path, "range": {"start": start, "end": end}},
            "severity": severity,
            "source": {"name": "redraft"},
        }

    for old_start, old_end, new_start, new_end in _find_replaced_ranges(old_lines, new_lines):
        old_text = "\n".join(old_lines[old_start:old_end]).removesuffix("\r")
        new_text = "\n".join(new_lines[new_start:new_end]).removesuffix("\r")
        message = _summarize_changes(old_text, new_text)
        diagnostic = build_diagnostic(old_start, old_end - 1, "INFO", message)
        suggestion = {"range": diagnostic["location"]["range"], "text": new_text}
        yield diagnostic | {"suggestions": [suggestion]}
    for title, notices in (("Not edited", result.unedited), ("Not verified", result.doubts)):
        for notice in notices:
            line_index = _find_line_index(notice.text, old_lines, new_lines)
            location = f" ({notice.place})" if notice.place else ""
            message = f"{title}{location}: {_format_code_span(notice.reason)}"
            yield build_diagnostic(line_index, line_index, "WARNING", message)


def _find_replaced_ranges(old_lines: list[str], new_lines: list[str]) -> list[Difference]:
    """Return the differing line ranges, which do not overlap and are not empty on either side.

    A pure insertion or deletion is extended by the preceding line, or at index 0 by the next line.
    """
    ranges: list[Difference] = []
    previous_old_end = 0
    for old_start, old_end, new_start, new_end in diff_sequences(old_lines, new_lines):
        if old_start == old_end or new_start == new_end:
            if old_start and new_start:
                old_start, new_start = old_start - 1, new_start - 1
            else:
                old_end, new_end = old_end + 1, new_end + 1
        if old_start < previous_old_end:
            old_start, _, new_start, _ = ranges.pop()
        ranges.append((old_start, old_end, new_start, new_end))
        previous_old_end = old_end
    return ranges


def _summarize_changes(old_text: str, new_text: str) -> str:
    """Return the first word changes as "`old` → `new`", with the count of omitted changes."""
    word_changes = compute_changes(old_text, new_text)
    summaries = [
        f"{_format_code_span(change.before[:_MAX_QUOTATION_LENGTH])} → "
        f"{_format_code_span(change.after[:_MAX_QUOTATION_LENGTH])}"
        for change in word_changes[:_MAX_LISTED_CHANGES]
    ]
    if len(word_changes) > _MAX_LISTED_CHANGES:
        summaries.append(f"and {len(word_changes) - _MAX_LISTED_CHANGES} more")
    return "; ".join(summaries)


def _format_code_span(text: str) -> str:
    """Return `text` as a one-line Markdown code span.

    A message is rendered as Markdown, where bare text could mention a user or load an image.
    """
    single_line = " ".join(text.replace("`", "ˋ").split())
    return f"`{single_line or ' '}`"


def _find_line_index(text: str, old_lines: list[str], new_lines: list[str]) -> int:
    """Return the index of the line where `text` starts in `old_lines`, else `new_lines`, or 0.

    Only the first `_SEARCH_PREFIX_LENGTH` characters of the first line of `text` are searched for.
    The index is clamped to `old_lines`.
    """
    prefix = text.partition("\n")[0][:_SEARCH_PREFIX_LENGTH]
    for lines in (old_lines, new_lines):
        for index, line in enumerate(lines):
            if prefix in line:
                return min(index, len(old_lines) - 1)
    return 0
