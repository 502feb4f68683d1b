"""Groups the changes that a reviewer must accept or reject together into single changes.

A change replaces `text[start:end]`, which is `before`, with `after`. In a file of entries (JSON
strings, CSV cells, PO messages or cues), its `place` is the entry's location. A span is a range of
markup. A pair is an opening and a closing span, such as `<b>` and `</b>`.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from redraft.formats.markup.document import find_spans
from redraft.formats.markup.spans import BLANK_LINE, Span
from redraft.protocol.formats import Format
from redraft.protocol.results import Change
from redraft.text.offset_mapping import compute_edited_offsets
from redraft.text.ranges import RangeIndex
from redraft.text.words import Range, apply_edits

# If changes cover this many characters and this fraction of a line, as in a translation, no mix of
# old and new words would be readable.
_MIN_REWRITE_LENGTH = 20
_MIN_REWRITE_FRACTION = 0.75
_LINE_END = re.compile(r"\r?\n|\Z")
_MARKUP_CHARACTER = re.compile(r"[^\w\s]|_")


class _PairedSpan(NamedTuple):
    span: Span
    change_indexes: range
    """The indexes of the changes that overlap `span`."""


def group_line_rewrites(text: str, changes: Sequence[Change]) -> Iterator[Change]:
    """Yield `changes`, with the changes of each mostly rewritten line combined into one change.

    In an entry file, a line also contains syntax, so the range from the first change to the last
    change is measured instead of the line.

    The combined change has `is_rewrite` set to true only if it covers the line, and not an entry.
    """
    has_entries = any(change.place for change in changes)
    for line_changes in _group_by_line(text, changes):
        start, end = line_changes[0].start, line_changes[-1].end
        if not has_entries:
            start = text.rfind("\n", 0, start) + 1
            includes_line_end = line_changes[-1].before.endswith("\n")
            if not includes_line_end and (line_end := _LINE_END.search(text, end)):
                end = line_end.start()
        changed_length = sum(len(change.before) for change in line_changes)
        if changed_length >= max(_MIN_REWRITE_LENGTH, _MIN_REWRITE_FRACTION * (end - start)):
            rewrite_change = _combine_changes(text, line_changes, start, end)
            yield rewrite_change.model_copy(update={"is_rewrite": not has_entries})
        else:
            yield from line_changes


def _group_by_line(text: str, changes: Sequence[Change]) -> list[list[Change]]:
    """Group the consecutive changes that are on the same line and in the same entry."""
    groups: list[list[Change]] = []
    for change in changes:
        previous_change = groups[-1][-1] if groups else None
        if (
            previous_change
            and previous_change.place == change.place
            and _is_same_line(text, previous_change, change)
        ):
            groups[-1].append(change)
        else:
            groups.append([change])
    return groups


def _is_same_line(text: str, first_change: Change, second_change: Change) -> bool:
    return (
        not first_change.before.endswith("\n")
        and text.find("\n", first_change.end, second_change.start) < 0
    )


def group_paired_markup_changes(
    old_text: str, new_text: str, changes: list[Change], format: Format
) -> list[Change]:
    """Combine the `changes` to paired markup, so that any subset keeps the markup balanced."""
    # Parsing is as slow as the diff, and most edits change only words.
    markup_change_count = sum(_may_change_markup(old_text, change) for change in changes)
    if markup_change_count < 2:
        return changes
    index_ranges = RangeIndex(
        (min(indexes), max(indexes))
        for indexes in _find_dependent_changes(old_text, new_text, changes, format)
        if indexes
    )
    grouped_changes, first_index = [], 0
    for index, change in enumerate(changes):
        if not index_ranges.overlaps(index, index + 1):
            group = changes[first_index : index + 1]
            grouped_changes.append(_combine_changes(old_text, group, group[0].start, change.end))
            first_index = index + 1
    return grouped_changes


def _may_change_markup(old_text: str, change: Change) -> bool:
    """Return whether `change` involves a symbol or the name of a tag."""
    is_in_tag_name = old_text.endswith(("<", "</"), 0, change.start)
    return is_in_tag_name or bool(_MARKUP_CHARACTER.search(change.before + change.after))


def _find_dependent_changes(
    old_text: str, new_text: str, changes: list[Change], format: Format
) -> Iterator[list[int]]:
    """Yield the indexes of each set of `changes` that must be applied together.

    A set has the changes to one pair, or to all inline pairs of one block. It may be empty.
    """
    old_spans = find_spans(old_text, format)
    old_ranges = [(change.start, change.end) for change in changes]
    new_ranges = [
        (start, start + len(change.after))
        for start, change in zip(compute_edited_offsets(changes), changes, strict=True)
    ]
    old_paired_spans = _find_paired_spans(old_spans, old_ranges)
    new_paired_spans = _find_paired_spans(find_spans(new_text, format), new_ranges)
    yield from _group_indexes_by_pair(old_paired_spans)
    yield from _group_indexes_by_pair(new_paired_spans)
    # An edit can pair inline delimiters differently, so a block's delimiters form one set.
    inline_indexes = {
        index
        for span, indexes in (*old_paired_spans, *new_paired_spans)
        if not span.ends_segment
        for index in indexes
    }
    block_ends = [match.start() for match in BLANK_LINE.finditer(old_text)]
    block_ends += (span.start for span in old_spans if span.ends_segment)
    block_ends.sort()
    for _, block_indexes in groupby(
        sorted(inline_indexes), lambda index: bisect_left(block_ends, changes[index].start)
    ):
        yield list(block_indexes)


def _find_paired_spans(spans: list[Span], change_ranges: list[Range]) -> list[_PairedSpan]:
    """Return each span that belongs to a pair, with the indexes of the overlapping changes."""
    starts, ends = [start for start, _ in change_ranges], [end for _, end in change_ranges]
    return [
        _PairedSpan(span, range(bisect_right(ends, span.start), bisect_left(starts, span.end)))
        for span in spans
        if span.pair_name
    ]


def _group_indexes_by_pair(paired_spans: list[_PairedSpan]) -> Iterator[list[int]]:
    """For each complete pair, yield the change indexes of its opening and its closing span."""
    open_indexes: defaultdict[str, list[range]] = defaultdict(list)
    for span, indexes in paired_spans:
        if span.nesting > 0:
            open_indexes[span.pair_name].append(indexes)
        elif span.nesting < 0 and open_indexes[span.pair_name]:
            yield [*open_indexes[span.pair_name].pop(), *indexes]


def _combine_changes(text: str, changes: Sequence[Change], start: int, end: int) -> Change:
    """Return one change of `text[start:end]` that has the effect of all `changes`."""
    old_text = text[start:end]
    edits = ((change.start - start, change.end - start, change.after) for change in changes)
    new_text = apply_edits(old_text, edits)
    return Change(start=start, end=end, before=old_text, after=new_text, place=changes[0].place)
