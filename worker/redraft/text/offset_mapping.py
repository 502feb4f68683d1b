"""Mapping offsets between a text and its edit, given the changes between the two."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from redraft.protocol.results import Change
from redraft.text.words import Range


def compute_edited_offsets(changes: Sequence[Change]) -> list[int]:
    """Return the offset at which each change starts in the edited text."""
    shifts = accumulate((len(change.after) - len(change.before) for change in changes), initial=0)
    return [change.start + shift for change, shift in zip(changes, shifts, strict=False)]


class SourceOffsetMap:
    """Maps ranges of an edited text to its source, given the `changes` between the two."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self._changes = changes
        self._edited_offsets = compute_edited_offsets(changes)

    def to_source_range(self, start: int, end: int) -> Range:
        """Return the source range, extended to include each change that `start:end` overlaps."""
        return self._map_character(start)[0], self._map_character(end - 1)[1]

    def _map_character(self, offset: int) -> Range:
        """Return the source range of one character, or of the change that inserted it."""
        index = bisect_right(self._edited_offsets, offset) - 1
        if index < 0:
            return offset, offset + 1
        change = self._changes[index]
        distance_past_change = offset - self._edited_offsets[index] - len(change.after)
        if distance_past_change < 0:
            return change.start, change.end
        return change.end + distance_past_change, change.end + distance_past_change + 1
