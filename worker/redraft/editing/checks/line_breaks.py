"""An edit that changes only the line breaks, reported under `markup`.

If an edit also changes words, `replies/whitespace.py` restores the source's line breaks.
"""

from collections.abc import Iterator
from dataclasses import replace

from redraft.editing.checks.base import Finding
from redraft.editing.checks.spans import MARKUP
from redraft.editing.replies.comparison import Comparison


def has_only_changed_line_breaks(source: str, edited_text: str) -> bool:
    """Return whether the texts differ only in whitespace, and have different numbers of lines."""
    return source.count("\n") != edited_text.count("\n") and source.split() == edited_text.split()


def find_changed_line_breaks(comparison: Comparison) -> Iterator[Finding]:
    """Yield at most one finding, whose repair replaces the whole edit by the source."""
    old_text, new_text = comparison.old.text, comparison.new.text
    if has_only_changed_line_breaks(old_text, new_text):
        yield LINE_BREAKS.create_finding(comparison.pairs[0], repair=[(0, len(new_text), old_text)])


LINE_BREAKS = replace(
    MARKUP,
    find=find_changed_line_breaks,
    message="the model changed the line breaks",
    permitted_by=("layout",),
)
