"""Matching the items of a list with the items of a later version, despite edits and reordering.

Each pass considers only the items that are still unmatched:

1. A longest-common-subsequence diff matches the unchanged items.
2. Identical items are matched at any index, and then records with the same unique id.
3. Very similar items are matched at any index, the most similar first.
4. Within each differing block of the diff, the best order-preserving matching is chosen.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple

from rapidfuzz import fuzz, process

from redraft.text.diffs import diff_sequences

_MIN_MOVED_SIMILARITY = 85
"""The similarity, from 0 to 100, at which two items match regardless of their positions."""
_MAX_COMPARISONS = 250_000
"""The limit on old times new items, above which pass 3 is skipped and pass 4's band narrows."""
_MIN_BAND_RADIUS = 20
_SAMPLE_LENGTH = 300


class MatchItem(NamedTuple):
    """The content by which one item of a list is matched."""

    text: str
    other_content: str = ""
    """The item's content other than `text`, which distinguishes items with the same `text`."""
    record_id: str = ""

    @property
    def sample(self) -> str:
        """A string of bounded length for similarity scores."""
        return self.text[:_SAMPLE_LENGTH] + self.other_content[:_SAMPLE_LENGTH]

    def is_compatible_with(self, other_item: MatchItem) -> bool:
        """Return whether `other_item` can be a later version of this item.

        It can if both have the same non-empty text, or if they have the same `record_id` and both
        or neither have text.
        """
        is_same_kind = self.record_id == other_item.record_id and bool(self.text) == bool(
            other_item.text
        )
        return is_same_kind or bool(self.text and self.text == other_item.text)


_ItemsByIndex = dict[int, MatchItem]
_IndexPairs = list[tuple[int, int]]
type _Chain = tuple[int, int, _Chain] | None
"""A linked list of matches, last first: the old index, the new index and the earlier matches."""


def match_items(old_items: Sequence[MatchItem], new_items: Sequence[MatchItem]) -> dict[int, int]:
    """Return a mapping from `old_items` indexes to `new_items` indexes, without deleted items."""
    text_counts = [Counter(item.text for item in items) for items in (old_items, new_items)]
    id_counts = [Counter(item.record_id for item in items) for items in (old_items, new_items)]

    def get_content_key(item: MatchItem) -> str:
        """Return the item's text, with its other content if the text is empty or repeated."""
        is_unique = item.text and all(counts[item.text] <= 1 for counts in text_counts)
        return item.text if is_unique else f"{item.text}\0{item.other_content}"

    def get_unique_id(item: MatchItem) -> str:
        """Return the item's `record_id` if each list has it exactly once, or else ""."""
        return item.record_id if all(counts[item.record_id] == 1 for counts in id_counts) else ""

    blocks = list(
        diff_sequences([*map(get_content_key, old_items)], [*map(get_content_key, new_items)])
    )
    matches: dict[int, int] = {}
    old_offset = new_offset = 0
    for old_start, old_end, new_start, new_end in [*blocks, (len(old_items), 0, len(new_items), 0)]:
        matches |= zip(range(old_offset, old_start), range(new_offset, new_start), strict=True)
        old_offset, new_offset = old_end, new_end
    removed_items = {
        index: old_items[index] for start, end, _, _ in blocks for index in range(start, end)
    }
    added_items = {
        index: new_items[index] for _, _, start, end in blocks for index in range(start, end)
    }

    def record_matches(index_pairs: _IndexPairs) -> None:
        """Add each pair to `matches` if both its items are unmatched, and mark them as matched."""
        for old_index, new_index in index_pairs:
            if old_index in removed_items and new_index in added_items:
                matches[old_index] = new_index
                del removed_items[old_index], added_items[new_index]

    record_matches(_match_by_key(removed_items, added_items, get_content_key))
    record_matches(_match_by_key(removed_items, added_items, get_unique_id))
    record_matches(_match_by_similarity(removed_items, added_items))
    for old_start, old_end, new_start, new_end in blocks:
        old_block = _select_items(removed_items, range(old_start, old_end))
        new_block = _select_items(added_items, range(new_start, new_end))
        record_matches(_match_in_order(old_block, new_block))
    return matches


def _select_items(items: _ItemsByIndex, indexes: range) -> _ItemsByIndex:
    return {index: items[index] for index in indexes if index in items}


def _match_by_key(
    old_items: _ItemsByIndex, new_items: _ItemsByIndex, get_key: Callable[[MatchItem], str]
) -> _IndexPairs:
    """Match the items that have the same non-empty key, in their order."""
    new_indexes_by_key: dict[str, list[int]] = {}
    for new_index in reversed(new_items):
        new_indexes_by_key.setdefault(get_key(new_items[new_index]), []).append(new_index)
    new_indexes_by_key.pop("", None)
    return [
        (old_index, new_indexes.pop())
        for old_index, item in old_items.items()
        if (new_indexes := new_indexes_by_key.get(get_key(item)))
    ]


def _match_by_similarity(old_items: _ItemsByIndex, new_items: _ItemsByIndex) -> _IndexPairs:
    """Return all very similar pairs, best first, or an empty list above `_MAX_COMPARISONS`.

    An index can occur in several pairs.
    """
    if len(old_items) * len(new_items) > _MAX_COMPARISONS:
        return []
    samples = {index: item.sample for index, item in new_items.items()}
    ranked_pairs = (
        (-score, abs(old_index - new_index), old_index, new_index)
        for old_index, item in old_items.items()
        for _, score, new_index in process.extract(
            item.sample, samples, scorer=fuzz.ratio, score_cutoff=_MIN_MOVED_SIMILARITY, limit=None
        )
        if item.is_compatible_with(new_items[new_index])
    )
    return [(old_index, new_index) for _, _, old_index, new_index in sorted(ranked_pairs)]


def _match_in_order(old_items: _ItemsByIndex, new_items: _ItemsByIndex) -> _IndexPairs:
    """Return the order-preserving matching with the highest total similarity.

    This is a weighted longest common subsequence, computed row by row in a diagonal band.
    """
    if not (old_items and new_items):
        return []
    new_indexes, samples = list(new_items), [item.sample for item in new_items.values()]
    band_radius = max(_MIN_BAND_RADIUS, _MAX_COMPARISONS // len(old_items)) + len(new_items) // len(
        old_items
    )
    # Cell `n` stores the score and the chain of the best matching with the first `n` new items.
    cells: list[tuple[float, _Chain]] = [(0, None)] * (len(new_items) + 1)
    for row_index, (old_index, item) in enumerate(old_items.items()):
        center_index, sample = row_index * len(new_items) // len(old_items), item.sample
        first_column_index = max(0, center_index - band_radius)
        diagonal_score, diagonal_chain = cells[first_column_index]
        for column_index in range(
            first_column_index, min(len(new_items), center_index + band_radius)
        ):
            candidates = [cells[column_index + 1], cells[column_index]]
            if item.is_compatible_with(new_items[new_indexes[column_index]]):
                # Squared, so that one close match outweighs several accidental similarities.
                score = 1 + fuzz.ratio(sample, samples[column_index]) ** 2
                extended_chain = (old_index, new_indexes[column_index], diagonal_chain)
                candidates.append((diagonal_score + score, extended_chain))
            diagonal_score, diagonal_chain = cells[column_index + 1]
            cells[column_index + 1] = max(candidates, key=itemgetter(0))
    index_pairs = []
    _, chain = max(cells, key=itemgetter(0))
    while chain:
        old_index, new_index, chain = chain
        index_pairs.append((old_index, new_index))
    return index_pairs
