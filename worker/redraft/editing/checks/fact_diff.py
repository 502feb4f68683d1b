"""Finding the facts (numbers or names) that an edit removed or added, except moved facts.

A pair is some source sentences (`old`) aligned with their edit (`new`). `prose` is a text with its
markup masked.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from redraft.editing.replies.comparison import AlignedPair, Comparison, SentenceRange

_MAX_MOVE_DISTANCE_PAIRS = 30
"""A moved fact is searched for within this distance of its pair, which keeps the time linear."""


class FactDiff[Fact](NamedTuple):
    """All facts in the source and the edit of `pair`, and the facts that only one side has."""

    pair: AlignedPair
    old_facts: list[Fact]
    new_facts: list[Fact]
    removed_facts: list[Fact]
    added_facts: list[Fact]


def diff_facts[Fact](
    comparison: Comparison,
    pairs: Sequence[AlignedPair],
    *,
    extract_facts: Callable[[str, str], list[Fact]],
    select_missing: Callable[[list[Fact], list[SentenceRange], list[Fact]], list[Fact]],
    can_differ: Callable[[AlignedPair], bool],
) -> Iterator[FactDiff[Fact]]:
    """Yield the diff of each changed pair that passes the fast test `can_differ`.

    `extract_facts(prose, language)` returns the facts of a text. `select_missing(facts, ranges,
    range_facts)` returns the `facts` that do not occur in `ranges`, whose facts are `range_facts`.

    A fact that a nearby pair has on its other side counts as moved, and is neither removed nor
    added. The exception is a pair with few changed words (`is_similar`) that both lost and gained
    facts. A yielded diff can have no removed and no added facts.
    """
    facts_by_range: dict[SentenceRange, list[Fact]] = {}

    def get_facts(sentences: SentenceRange) -> list[Fact]:
        if sentences not in facts_by_range:
            old_language, new_language = comparison.languages
            language = new_language if sentences.parent is comparison.new else old_language
            facts_by_range[sentences] = extract_facts(sentences.prose, language)
        return facts_by_range[sentences]

    def find_missing(facts: list[Fact], ranges: list[SentenceRange]) -> list[Fact]:
        if not facts:
            return []
        range_facts = [fact for sentences in ranges for fact in get_facts(sentences)]
        return select_missing(facts, ranges, range_facts)

    for index, pair in enumerate(pairs):
        if pair.old.text == pair.new.text or not can_differ(pair):
            continue
        old_facts, new_facts = get_facts(pair.old), get_facts(pair.new)
        removed_facts, added_facts = (
            find_missing(old_facts, [pair.new]),
            find_missing(new_facts, [pair.old]),
        )
        is_replaced_in_place = removed_facts and added_facts and pair.is_similar
        if (removed_facts or added_facts) and not is_replaced_in_place:
            neighbors = pairs[
                max(0, index - _MAX_MOVE_DISTANCE_PAIRS) : index + _MAX_MOVE_DISTANCE_PAIRS
            ]
            removed_facts = find_missing(removed_facts, [neighbor.new for neighbor in neighbors])
            added_facts = find_missing(added_facts, [neighbor.old for neighbor in neighbors])
        yield FactDiff(pair, old_facts, new_facts, removed_facts, added_facts)
