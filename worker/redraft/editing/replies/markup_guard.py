"""Discards each typographic change that would alter the markup or a `keep` term of a checked edit.

A line break that is restored before "-" starts a list, for example, and one after a backslash is a
hard break. The parser decides what is safe, so there is no list of such cases.

A `keep` term is one that the request protects from edits. A span is a range that is not prose, such
as code or a list marker. A section is the part of the source that was edited.
"""

import re
from collections import Counter
from collections.abc import Sequence

from propcache import cached_property

from redraft.editing.checks.spans import get_comparison_key
from redraft.editing.sections.section import Section
from redraft.formats.markup.document import find_spans
from redraft.formats.markup.spans import Span, SpanKind
from redraft.text.words import Edit, apply_edits, collapse_whitespace

_MAX_BISECTION_STEPS = 40
"""Each step parses the text, so this keeps the time linear. Untested changes are discarded."""
_HTML_BLOCK_OPENINGS = ("\n<!", "\n<?")
"""In Markdown, a comment or declaration at the start of a line makes all of that line raw HTML."""
_TYPOGRAPHY_AND_CHARACTER = re.compile(r"""([\s'"‘’“”\xad\u200b\ufeff.:。：]*+)(?:.|\Z)""")
"""Group 1 is a run of the characters that typography.py can change. It may be empty."""

type _SpanCounts = Counter[tuple[SpanKind, str, bool]]
"""Keyed by the kind and the comparison key of a span, and by whether it is a block."""


class MarkupGuard:
    """Protects `checked_text`, which is an edit of `section` that has been through the checks."""

    def __init__(self, section: Section, checked_text: str, keep_terms: Sequence[str]) -> None:
        self._section = section
        self._checked_text = checked_text
        self._keep_terms = keep_terms
        document = section.document
        source_spans = document.get_spans_in_range(*section.range)
        self._source_counts = self._count_spans(document.source, source_spans)

    def apply_safe_changes(self, restored_text: str) -> str:
        """Return `checked_text` with each safe change that `restored_text` makes to it.

        `restored_text` is `checked_text` with the source's whitespace, quotes and final
        punctuation. The unsafe changes are found by bisection.
        """
        if self._is_safe(restored_text):
            return restored_text
        text = self._checked_text
        safe_edits: list[Edit] = []
        # A stack, with the group that is first in the text on top.
        pending_groups = [_diff_typography(text, restored_text)]
        for _ in range(_MAX_BISECTION_STEPS):
            if not pending_groups:
                break
            group = pending_groups.pop()
            if self._is_safe(apply_edits(text, [*safe_edits, *group])):
                safe_edits += group
            elif middle_index := len(group) // 2:
                pending_groups += group[middle_index:], group[:middle_index]
        return apply_edits(text, safe_edits)

    def _is_safe(self, text: str) -> bool:
        """Return whether `text` changes markup only towards the source, and loses no `keep` term.

        The count of each span must lie between its counts in the source and in `checked_text`.
        """
        counts, source_counts = self._parse_and_count_spans(text), self._source_counts
        if counts != source_counts:
            checked_counts = self._checked_counts
            if not checked_counts & source_counts <= counts <= checked_counts | source_counts:
                return False
        return not self._has_lost_keep_term(text)

    def _has_lost_keep_term(self, text: str) -> bool:
        """Return whether `text` has a `keep` term less often than both the source and the edit."""
        if not self._keep_terms:
            return False
        source_text, checked_text, new_text = map(
            collapse_whitespace, (self._section.text, self._checked_text, text)
        )
        return any(
            new_text.count(term) < min(source_text.count(term), checked_text.count(term))
            for term in self._keep_terms
        )

    @cached_property
    def _checked_counts(self) -> _SpanCounts:
        return self._parse_and_count_spans(self._checked_text)

    def _parse_and_count_spans(self, text: str) -> _SpanCounts:
        """Parse `text` as a document and not as a fragment, so that a single "1." is a list."""
        return self._count_spans(text, find_spans(text, self._section.document.format))

    def _count_spans(self, text: str, spans: Sequence[Span]) -> _SpanCounts:
        """Count the non-empty `spans` of `text`."""
        has_html_blocks = self._section.document.format_spec.has_block_markers
        return Counter(
            (
                span.kind,
                get_comparison_key(span, text[span.start : span.end]),
                span.ends_segment
                or (has_html_blocks and text.startswith(_HTML_BLOCK_OPENINGS, span.start - 1)),
            )
            for span in spans
            if span.start < span.end
        )


def _diff_typography(old_text: str, new_text: str) -> list[Edit]:
    """Return the edits that turn `old_text` into `new_text`. The two differ only in typography.

    Any subset of the edits keeps the words. A general diff may remove a word in one edit and
    insert it in another.
    """
    old_runs, new_runs = map(_TYPOGRAPHY_AND_CHARACTER.finditer, (old_text, new_text))
    return [
        (*old_run.span(1), new_run[1])
        for old_run, new_run in zip(old_runs, new_runs, strict=False)
        if old_run[1] != new_run[1]
    ]
