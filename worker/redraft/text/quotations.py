"""Locating the range of a quotation in the text that it was taken from."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate
from operator import sub

from redraft.text.words import WORD, Range, split_words

# Each quotation that is out of order requires a scan of the text. The search budget is counted in
# scanned characters. Once it is exhausted, only `_NEARBY_LENGTH` characters after the
# previous quotation are searched.
_BUDGET_PASSES = 500
_BASE_BUDGET_CHARACTERS = 100_000_000
_MATCH_COST_CHARACTERS = 500
_NEARBY_LENGTH = 10_000


class QuotationFinder:
    """Finds quotations in one text, which are expected in reading order.

    Only words are compared, because a quotation may omit the text's line breaks and block markers.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._word_starts, self._word_ends = array("L"), array("L")
        for word in WORD.finditer(text, concurrent=False):
            self._word_starts.append(word.start())
            self._word_ends.append(word.end())
        word_ranges = zip(self._word_starts, self._word_ends, strict=True)
        self._joined_words = f" {' '.join(text[start:end] for start, end in word_ranges)} "
        lengths = map(sub, self._word_ends, self._word_starts, strict=True)
        self._joined_offsets = array("L", accumulate((length + 1 for length in lengths), initial=0))
        """For each word, the offset of the space before it in `_joined_words`."""
        self._remaining_budget = _BUDGET_PASSES * len(self._joined_words) + _BASE_BUDGET_CHARACTERS
        self._search_start = 0

    def find_range(self, quotation: str, range_predicate: Callable[[Range], bool]) -> Range | None:
        """Return the first range of `quotation` that satisfies `range_predicate`, else the first.

        Returns None if `quotation` does not occur in the text.

        The search starts after the last occurrence that satisfied a predicate, and wraps around.
        Once the finder's search budget is exhausted, a distant occurrence is not found.
        """
        first_range = None
        quoted_words = split_words(quotation)
        for offset in self._iter_occurrences(quoted_words):
            text_range = self._to_text_range(offset, quotation, quoted_words)
            if range_predicate(text_range):
                self._search_start = offset + 1
                return text_range
            first_range = first_range or text_range
        return first_range

    def _iter_occurrences(self, quoted_words: list[str]) -> Iterator[int]:
        """Yield the match offsets in `_joined_words`, from `_search_start` and then from 0.

        The scanned characters are subtracted from `_remaining_budget`.
        """
        if not quoted_words:
            return
        needle = f" {' '.join(quoted_words)} "
        search_ranges = (
            (self._search_start, len(self._joined_words)),
            (0, self._search_start + len(needle) - 1),
        )
        for start, end in search_ranges:
            while start < end:
                search_end = start + len(needle) + max(_NEARBY_LENGTH, self._remaining_budget)
                offset = self._joined_words.find(needle, start, min(end, search_end))
                if offset < 0:
                    self._remaining_budget -= end - start
                    break
                self._remaining_budget -= offset - start + _MATCH_COST_CHARACTERS
                yield offset
                if self._remaining_budget <= 0:
                    return
                start = offset + 1

    def _to_text_range(self, joined_offset: int, quotation: str, quoted_words: list[str]) -> Range:
        """Return the range of an occurrence, with the quotation's outer punctuation if present."""
        word_index = bisect_left(self._joined_offsets, joined_offset)
        start = self._word_starts[word_index]
        end = self._word_ends[word_index + len(quoted_words) - 1]
        prefix = quotation.partition(quoted_words[0])[0]
        suffix = quotation.rpartition(quoted_words[-1])[2]
        if self._text.endswith(prefix, 0, start):
            start -= len(prefix)
        if self._text.startswith(suffix, end):
            end += len(suffix)
        return start, end
