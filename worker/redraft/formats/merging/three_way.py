"""The format-independent part of a merge: matching three lists, and resolving one value.

`base` is the previous output, `theirs` is that output with manual corrections, and `ours` is the
new output. The source is the input from which an output was generated. In a conflict, `theirs` is
kept, unless `ours` removed the item. A conflict is open if an earlier merge reported it. It is
reported again until the correction changes, or `ours` returns to the text that was corrected.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from redraft.formats.digest import compute_digest
from redraft.text.diffs import diff_sequences
from redraft.text.item_matching import MatchItem, match_items
from redraft.text.words import collapse_whitespace


class ItemDescription(NamedTuple):
    """The criteria by which a block, a row or an array item is matched between versions."""

    entry_texts: Iterable[str]
    other_content: str = ""
    record_id: str = ""


class MergeConflict(NamedTuple):
    """An item that both sides changed, or that the corrected version changed and the new output
    removed."""

    location: str
    text: str
    """The text that is omitted from the merged file."""
    is_removed: bool = False
    """Whether `text` is a correction of removed source. If not, `text` is from the new output."""
    key: str = ""
    base_digest: str = ""
    """The value for `key` in the next merge's `open_conflicts`, which keeps the conflict open."""


@dataclass
class ThreeWayMerge:
    """The state of one merge: its inputs other than the three files, and the detected conflicts."""

    base_texts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Maps each text of the new output to the previous output's texts for the same source."""
    source_texts: Mapping[str, str] = field(default_factory=dict)
    """Maps each translated text of the new output to its source text."""
    open_conflicts: Mapping[str, str] = field(default_factory=dict)
    """Maps the digest of an output text and its correction to the digest of the corrected base."""
    is_source_unchanged: bool = False
    """Whether the previous and the new output were generated from the same source file."""
    preserves_layout: bool = True
    """Whether the corrected version's indentation and key order are treated as corrections."""
    conflicts: list[MergeConflict] = field(default_factory=list)

    def match_items[T](
        self,
        base_list: Sequence[T],
        their_list: Sequence[T],
        our_list: Sequence[T],
        describe_item: Callable[[T], ItemDescription],
    ) -> Iterator[tuple[T | None, T | None, T | None]]:
        """Yield the three versions of each item, in the order of `our_list`.

        A missing version is None. An item that `their_list` added or moved follows its
        predecessor in `their_list`.

        Each tuple is `(base, theirs, ours)`. An item that `our_list` lacks also follows its
        predecessor in `their_list`, and an item that both sides removed is omitted. `describe_item`
        returns the criteria by which an item is matched.
        """

        def build_items(
            items: Sequence[T], aliases: Mapping[str, Sequence[str]]
        ) -> list[MatchItem]:
            return [_build_match_item(describe_item(item), aliases) for item in items]

        base_items, their_items = build_items(base_list, {}), build_items(their_list, {})
        their_index_by_base = match_items(base_items, their_items)
        our_index_by_base = match_items(base_items, build_items(our_list, self.base_texts))
        base_index_by_theirs = {
            index: base_index for base_index, index in their_index_by_base.items()
        }
        base_index_by_ours = {index: base_index for base_index, index in our_index_by_base.items()}
        our_index_by_theirs = {
            index: our_index_by_base[base_index]
            for index, base_index in base_index_by_theirs.items()
            if base_index in our_index_by_base
        }
        moved_indexes = _find_moved_indexes(
            {index: base_index_by_theirs[index] for index in our_index_by_theirs}
        )
        if len(base_index_by_theirs) < len(their_list) and len(base_index_by_ours) < len(our_list):
            our_items = build_items(our_list, {})
            our_index_by_theirs |= _pair_additions(
                their_items, base_index_by_theirs, our_items, base_index_by_ours
            )
        their_index_by_ours = {our_index: index for index, our_index in our_index_by_theirs.items()}

        def get_versions(their_index: int) -> tuple[T | None, T, T | None]:
            return (
                base_list[base_index_by_theirs[their_index]]
                if their_index in base_index_by_theirs
                else None,
                their_list[their_index],
                our_list[our_index_by_theirs[their_index]]
                if their_index in our_index_by_theirs
                else None,
            )

        # Maps an index in `our_list` to the indexes in `their_list` of the added and moved items
        # that follow that item.
        successor_indexes: dict[int, list[int]] = {}
        predecessor_index = -1
        for index in range(len(their_list)):
            if index in our_index_by_theirs and index not in moved_indexes:
                predecessor_index = our_index_by_theirs[index]
            else:
                successor_indexes.setdefault(predecessor_index, []).append(index)
        yield from map(get_versions, successor_indexes.get(-1, ()))
        for our_index, item in enumerate(our_list):
            if our_index not in their_index_by_ours:
                base_item = (
                    base_list[base_index_by_ours[our_index]]
                    if our_index in base_index_by_ours
                    else None
                )
                yield base_item, None, item
            elif their_index_by_ours[our_index] not in moved_indexes:
                yield get_versions(their_index_by_ours[our_index])
            yield from map(get_versions, successor_indexes.get(our_index, ()))

    def has_same_source(self, base_texts: Sequence[str], our_texts: Sequence[str]) -> bool:
        """Return whether both lists of entry texts were generated from the same source texts."""
        return len(base_texts) == len(our_texts) and all(
            base_text == our_text or base_text in self.base_texts.get(our_text, ())
            for base_text, our_text in zip(base_texts, our_texts, strict=True)
        )

    def is_untranslated(self, their_text: str, our_text: str) -> bool:
        """Return whether `their_text` is a copy of the source that `our_text` translates."""
        return self.source_texts.get(our_text) == their_text

    def is_conflict_open(self, base_text: str, their_text: str) -> bool:
        """Return whether `open_conflicts` has the correction of `base_text` to `their_text`."""
        return (
            bool(self.open_conflicts)
            and _digest_texts(base_text, their_text) in self.open_conflicts
        )

    def merge_value(
        self,
        base_text: str,
        their_text: str,
        our_text: str,
        location: str,
        *,
        has_same_source: bool = False,
    ) -> str:
        """Return `their_text` if it is a correction, and otherwise `our_text`.

        For a correction, also call `check_conflict`, which may record a conflict at `location`.
        `has_same_source` means that `base_text` and `our_text` are known to have the same source.
        """
        if their_text == base_text or (
            our_text != base_text
            and collapse_whitespace(their_text) == collapse_whitespace(base_text)
        ):
            return our_text  # New line wrapping is not a correction.
        self.check_conflict(
            base_text, their_text, our_text, location, has_same_source=has_same_source
        )
        return their_text

    def check_conflict(
        self,
        base_text: str,
        their_text: str,
        our_text: str,
        location: str,
        *,
        has_same_source: bool = False,
    ) -> None:
        """Record a conflict if `their_text` and `our_text` are based on different source texts.

        `their_text` is "" if the correction removed the item. `has_same_source` means that
        `base_text` and `our_text` are known to have the same source. That prevents a new conflict,
        but does not close an open one. Texts that differ only in whitespace never conflict.
        """
        if collapse_whitespace(our_text) == collapse_whitespace(their_text):
            return
        base_digest = self.open_conflicts.get(_digest_texts(base_text, their_text))
        if base_digest is None:
            if (
                has_same_source
                or self.is_source_unchanged
                or self.has_same_source([base_text], [our_text])
            ):
                return
            base_digest = _digest_texts(base_text)
        if base_digest != _digest_texts(our_text):
            key = _digest_texts(our_text, their_text)
            self.conflicts.append(
                MergeConflict(location, our_text, key=key, base_digest=base_digest)
            )

    def check_removal(self, base_text: str, their_text: str, location: str) -> None:
        """Record a conflict if `their_text` corrects an item that the new output removed."""
        if collapse_whitespace(their_text) != collapse_whitespace(base_text):
            self.conflicts.append(MergeConflict(location, their_text, is_removed=True))


def _build_match_item(
    description: ItemDescription, aliases: Mapping[str, Sequence[str]]
) -> MatchItem:
    """Return the item to compare, with each entry text replaced by its first alias, if any.

    `aliases` maps a text of the new output to the previous output's texts for the same source.
    """
    text = " ".join(aliases.get(text, [text])[0] for text in description.entry_texts)
    return MatchItem(collapse_whitespace(text), description.other_content, description.record_id)


def _find_moved_indexes(base_index_by_theirs: Mapping[int, int]) -> set[int]:
    """Return the keys of `base_index_by_theirs` whose items are out of the base version's order."""
    indexes = sorted(base_index_by_theirs)
    base_order = sorted(indexes, key=base_index_by_theirs.__getitem__)
    ranges = diff_sequences([*map(str, base_order)], [*map(str, indexes)])
    return {index for _, _, start, end in ranges for index in indexes[start:end]}


def _pair_additions(
    their_items: Sequence[MatchItem],
    their_matched_indexes: Mapping[int, int],
    our_items: Sequence[MatchItem],
    our_matched_indexes: Mapping[int, int],
) -> dict[int, int]:
    """Map the index in `their_items` to the index in `our_items` for each item that both added.

    Two items are paired if they are equal, or have the same unique `record_id`.

    The keys of `their_matched_indexes` and `our_matched_indexes` are the indexes of the items that
    match a base item, and so are not additions.
    """
    id_counts = [Counter(item.record_id for item in items) for items in (their_items, our_items)]

    def identify_item(item: MatchItem) -> MatchItem | str:
        has_unique_id = item.record_id and all(counts[item.record_id] == 1 for counts in id_counts)
        return item.record_id if has_unique_id else item

    our_indexes: dict[MatchItem | str, list[int]] = {}
    for index in reversed(range(len(our_items))):
        if index not in our_matched_indexes:
            our_indexes.setdefault(identify_item(our_items[index]), []).append(index)
    return {
        index: candidate_indexes.pop()
        for index, item in enumerate(their_items)
        if index not in their_matched_indexes
        and (candidate_indexes := our_indexes.get(identify_item(item)))
    }


def _digest_texts(*texts: str) -> str:
    """Return one digest of `texts` that ignores line wrapping."""
    return compute_digest("\0".join(map(collapse_whitespace, texts)))
