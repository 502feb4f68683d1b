"""Looking up ranges of a text in logarithmic time."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate

from redraft.text.words import Range


class RangeIndex:
    """An index for overlap queries on `ranges`, which may overlap and may be in any order."""

    def __init__(self, ranges: Iterable[Range]) -> None:
        sorted_ranges = sorted(ranges)
        self._starts = [start for start, _ in sorted_ranges]
        self._max_ends = list(accumulate((end for _, end in sorted_ranges), max))

    def overlaps(self, start: int, end: int) -> bool:
        """Return whether any range starts before `end` and ends after `start`."""
        earlier_count = bisect_left(self._starts, end)
        return earlier_count > 0 and self._max_ends[earlier_count - 1] > start
