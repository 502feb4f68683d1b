"""Sentence alignment: which sentences of an edit correspond to which sentences of its source.

The core is the dynamic programme of Gale and Church (1993). An alignment is a monotonic sequence of
links (their "beads"). A link pairs up to three consecutive source sentences with up to three
edited sentences, in one of the `_LINK_SHAPES`: 1-1 is a substitution, 1-0 a deletion, 0-1 an
insertion, and the other shapes are splits and merges. Cell (i, j) of the table stores the minimum
total cost of aligning the first i source sentences with the first j edited sentences. Backtracking
from the last cell yields the links. Only a diagonal band is filled, so the time is linear.

There are two cost functions:

- Within one language, the lexical cost counts the word features that only one side of a link has.
- Across languages, the length cost is a negative log probability, based on the z-score of the
  difference in length. Shared anchors, such as digits and names, lower it.

`align_translation` is one search with the length cost. `align_sentences` has five passes:

1. A longest-common-subsequence diff links the identical sentences.
2. At both ends of each differing block, sentences with a small edit distance are linked 1-1.
3. The remainder of each block is searched with the lexical cost.
4. A deleted or inserted fragment is merged into an adjacent link that accounts for its words, and
   the deletion and insertion of an identical sentence become a move.
5. Adjacent deletions and insertions are searched with the length cost, as possible paraphrases.

Throughout, `old` is the source and `new` is the edit. Word features are the lower-case prefixes and
suffixes of the words. A normalized length is a count of word characters, weighted by script. With
`can_join_paragraphs`, one link can contain source sentences of several paragraphs.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import NamedTuple

import regex
from anyascii import anyascii
from propcache import cached_property
from rapidfuzz.distance import OSA

from redraft.text.diffs import diff_sequences
from redraft.text.length import compute_length_z_score, measure_normalized_length
from redraft.text.sentences import get_final_character
from redraft.text.similarity import score_similarity
from redraft.text.words import extract_features

_LINK_SHAPES = ((1, 1), (1, 0), (0, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1))
"""The numbers of source sentences and of edited sentences that one link can have."""
_MAX_GROUP_SIZE = max(map(max, _LINK_SHAPES))
_BAND_RADIUS = 6
"""The maximum number of sentences by which an alignment can deviate from the table's diagonal."""
MAX_SEARCHED_SENTENCES = 10_000
"""The limit for both sides of one table together, which takes several KB for each sentence."""
_MAX_EDIT_DISTANCE_CHARS = 4000
"""The limit for both sides of a link together, because the edit distance takes quadratic time."""
_ANCHOR = regex.compile(r"\d+|\p{Lu}\w{3}|[?？:：\ufffc]")

# The similarity, from 0 to 100, at which two sentences are linked without a search. Unrelated
# sentences score under 55. The lower threshold applies if every sentence of a block reaches it.
_MIN_EDGE_SIMILARITY = 85
_MIN_BLOCK_SIMILARITY = 70

# The lexical cost, in unshared features. With these values, two sentences are linked if they share
# about a third of their features.
_UNLINKED_FEATURE_COST = 0.7
_UNLINKED_SENTENCE_COST = 0.1
_LEXICAL_MERGE_COST = 1.5
_SHORT_PAIR_FEATURE_COUNT = 20
_MIN_SHORT_PAIR_SIMILARITY = 60

# The length cost, in negative log probabilities.
_UNLINKED_BASE_COST = 5
_MAX_LENGTH_MISMATCH_COST = 11
_LENGTH_MERGE_COST = 2.2
_SHARED_ANCHOR_BONUS = 1.2
_PARAGRAPH_MISMATCH_COST = 3
_COLON_MISMATCH_COST = 2


@dataclass
class Sentence:
    """A sentence to align, with cached values for the cost functions."""

    text: str
    paragraph_index: int
    ends_paragraph: bool = False

    @cached_property
    def features(self) -> frozenset[str]:
        return extract_features(self.text)

    @cached_property
    def normalized_length(self) -> float:
        return measure_normalized_length(self.text)

    @cached_property
    def ends_with_colon(self) -> bool:
        return get_final_character(self.text) in (":", "：")

    @cached_property
    def anchors(self) -> frozenset[str]:
        """The tokens that a translation tends to preserve: digits, name prefixes, "?" and ":"."""
        return frozenset(anyascii(anchor) or anchor for anchor in _ANCHOR.findall(self.text))


class Link(NamedTuple):
    """The indexes of corresponding sentences in the source and in the edit.

    `old_indexes` is empty for an insertion, and `new_indexes` is empty for a deletion.
    """

    old_indexes: range
    new_indexes: range
    shares_words: bool = True
    """False if the link was found by the length cost, as in a translation or a paraphrase."""
    is_moved: bool = False


class _SentenceGroup:
    """Consecutive sentences that are a candidate for one side of a link.

    The search compares each group with many others, so its aggregates are cached.
    """

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.sentences = sentences
        self.sentence_count = len(sentences)

    @cached_property
    def features(self) -> frozenset[str]:
        return frozenset().union(*[sentence.features for sentence in self.sentences])

    @cached_property
    def feature_count(self) -> int:
        return sum([len(sentence.features) for sentence in self.sentences])

    @cached_property
    def anchors(self) -> frozenset[str]:
        return frozenset().union(*[sentence.anchors for sentence in self.sentences])

    @cached_property
    def normalized_length(self) -> float:
        return sum([sentence.normalized_length for sentence in self.sentences])

    @cached_property
    def paragraph_break_count(self) -> int:
        return sum([sentence.ends_paragraph for sentence in self.sentences[:-1]])


_CostFunction = Callable[[_SentenceGroup, _SentenceGroup], float]
_CostTable = dict[tuple[int, int], tuple[float, int, int]]
"""Maps two prefix lengths to the minimum cost of aligning them and the shape of the last link."""


def align_sentences(
    old_sentences: list[Sentence], new_sentences: list[Sentence], *, can_join_paragraphs: bool
) -> list[Link]:
    """Align a source with an edit in the same language. Every sentence is in exactly one link.

    With `can_join_paragraphs`, a link can contain source sentences of several paragraphs.
    """
    old_texts, new_texts = (
        [sentence.text.strip() for sentence in side] for side in (old_sentences, new_sentences)
    )
    final_block = (len(old_sentences), len(old_sentences), len(new_sentences), len(new_sentences))
    links: list[Link] = []
    old_index = new_index = 0
    for old_start, old_end, new_start, new_end in [
        *diff_sequences(old_texts, new_texts),
        final_block,
    ]:
        head_count, tail_count = _count_similar_edges(
            old_texts[old_start:old_end], new_texts[new_start:new_end]
        )
        links += _link_one_to_one(old_index, new_index, old_start + head_count - old_index)
        links += _search_links(
            old_sentences,
            new_sentences,
            range(old_start + head_count, old_end - tail_count),
            range(new_start + head_count, new_end - tail_count),
            _compute_lexical_cost,
            can_join_paragraphs,
        )
        links += _link_one_to_one(old_end - tail_count, new_end - tail_count, tail_count)
        old_index, new_index = old_end, new_end
    if all(link.old_indexes and link.new_indexes for link in links):
        return links
    links = _merge_fragments(links, old_sentences, new_sentences, can_join_paragraphs)
    links = _link_moved_sentences(links, old_texts, new_texts)
    return list(_link_paraphrases(links, old_sentences, new_sentences, can_join_paragraphs))


def align_translation(
    old_sentences: list[Sentence],
    new_sentences: list[Sentence],
    length_ratio: float,
    *,
    can_join_paragraphs: bool,
) -> list[Link]:
    """Align a source with its translation, whose expected relative length is `length_ratio`."""
    compute_cost = _create_length_cost_function(length_ratio)
    links = _search_links(
        old_sentences,
        new_sentences,
        range(len(old_sentences)),
        range(len(new_sentences)),
        compute_cost,
        can_join_paragraphs,
    )
    return [link._replace(shares_words=False) for link in links]


def compute_removal_gains(
    old_sentences: Sequence[Sentence], new_sentences: Sequence[Sentence], length_ratio: float
) -> tuple[list[float], list[float]]:
    """Return, for each sentence of both sides, the decrease in alignment cost if it is removed.

    `new_sentences` is the translation of the paragraph `old_sentences`. A large gain suggests that
    the sentence has no counterpart. A forward and a backward table yield the gains of all sentences
    in linear time.
    """
    compute_cost = _create_length_cost_function(length_ratio, is_within_paragraph=True)
    forward_table = _build_cost_table(
        old_sentences, new_sentences, compute_cost, can_join_paragraphs=True
    )
    backward_table = _build_cost_table(
        old_sentences[::-1], new_sentences[::-1], compute_cost, can_join_paragraphs=True
    )
    total_cost = forward_table[len(old_sentences), len(new_sentences)][0]
    old_gains, new_gains = [-math.inf] * len(old_sentences), [-math.inf] * len(new_sentences)
    for (old_index, new_index), (prefix_cost, _, _) in forward_table.items():
        old_suffix_length, new_suffix_length = (
            len(old_sentences) - old_index,
            len(new_sentences) - new_index,
        )
        if suffix_cell := backward_table.get((old_suffix_length - 1, new_suffix_length)):
            old_gains[old_index] = max(
                old_gains[old_index], total_cost - prefix_cost - suffix_cell[0]
            )
        if suffix_cell := backward_table.get((old_suffix_length, new_suffix_length - 1)):
            new_gains[new_index] = max(
                new_gains[new_index], total_cost - prefix_cost - suffix_cell[0]
            )
    return old_gains, new_gains


def _count_similar_edges(old_texts: list[str], new_texts: list[str]) -> tuple[int, int]:
    """Return the numbers of leading and of trailing sentences of a block that can be linked 1-1."""
    if (
        len(old_texts)
        == len(new_texts)
        == _count_similar_prefix(old_texts, new_texts, _MIN_BLOCK_SIMILARITY)
    ):
        return len(old_texts), 0
    # The innermost similar pair is still searched, because a neighbour may be merged into it.
    head_count = max(0, _count_similar_prefix(old_texts, new_texts, _MIN_EDGE_SIMILARITY) - 1)
    reversed_old_texts, reversed_new_texts = (
        old_texts[head_count:][::-1],
        new_texts[head_count:][::-1],
    )
    tail_count = max(
        0, _count_similar_prefix(reversed_old_texts, reversed_new_texts, _MIN_EDGE_SIMILARITY) - 1
    )
    return head_count, tail_count


def _count_similar_prefix(
    old_texts: Iterable[str], new_texts: Iterable[str], min_similarity: int
) -> int:
    """Return how many leading pairs of texts reach `min_similarity`, a score from 0 to 100."""
    scores = map(score_similarity, old_texts, new_texts, strict=False)
    return sum(1 for _ in takewhile(lambda score: score >= min_similarity, scores))


def _link_one_to_one(old_start: int, new_start: int, link_count: int) -> Iterator[Link]:
    for offset in range(link_count):
        old_index, new_index = old_start + offset, new_start + offset
        yield Link(range(old_index, old_index + 1), range(new_index, new_index + 1))


def _compute_lexical_cost(old_group: _SentenceGroup, new_group: _SentenceGroup) -> float:
    """Return the number of features that only one group has, plus a penalty for each merge.

    A deletion or an insertion has a lower cost per feature. For two short sentences, the cost of
    their differing characters is used if it is lower.
    """
    feature_count = old_group.feature_count + new_group.feature_count
    if not (old_group.sentence_count and new_group.sentence_count):
        return _UNLINKED_FEATURE_COST * feature_count + _UNLINKED_SENTENCE_COST
    unshared_count: float = feature_count - 2 * len(old_group.features & new_group.features)
    if merge_count := old_group.sentence_count + new_group.sentence_count - 2:
        break_count = old_group.paragraph_break_count + new_group.paragraph_break_count
        return unshared_count + _LEXICAL_MERGE_COST * (merge_count + break_count)
    if feature_count < _SHORT_PAIR_FEATURE_COUNT:
        # With one typo, two short sentences may share no feature, so compare their characters.
        old_text, new_text = (
            group.sentences[0].text.strip().lower() for group in (old_group, new_group)
        )
        similarity = score_similarity(old_text, new_text, _MIN_SHORT_PAIR_SIMILARITY)
        return min(unshared_count, feature_count * (1 - similarity / 100))
    return unshared_count


def _create_length_cost_function(
    length_ratio: float, *, is_within_paragraph: bool = False
) -> _CostFunction:
    """Return the length cost function for edits that are `length_ratio` times the source length.

    With `is_within_paragraph`, it ignores paragraph breaks and final colons.
    """

    def compute_length_cost(old_group: _SentenceGroup, new_group: _SentenceGroup) -> float:
        old_length, new_length = old_group.normalized_length, new_group.normalized_length
        if not (old_group.sentence_count and new_group.sentence_count):
            return _UNLINKED_BASE_COST + math.log1p(old_length + new_length) / 2
        z_score = compute_length_z_score(old_length * length_ratio, new_length)
        cost = min(z_score**2 / 2, _MAX_LENGTH_MISMATCH_COST)
        merge_count = old_group.sentence_count + new_group.sentence_count - 2
        anchor_count = len(old_group.anchors & new_group.anchors)
        cost += _LENGTH_MERGE_COST * merge_count - _SHARED_ANCHOR_BONUS * anchor_count
        if is_within_paragraph:
            return cost
        old_last_sentence, new_last_sentence = old_group.sentences[-1], new_group.sentences[-1]
        mismatch_count = old_group.paragraph_break_count + new_group.paragraph_break_count
        if old_last_sentence.ends_paragraph != new_last_sentence.ends_paragraph:
            mismatch_count += 1
        cost += _PARAGRAPH_MISMATCH_COST * mismatch_count
        if old_last_sentence.ends_with_colon != new_last_sentence.ends_with_colon:
            cost += _COLON_MISMATCH_COST
        return cost

    return compute_length_cost


def _search_links(
    old_sentences: list[Sentence],
    new_sentences: list[Sentence],
    old_indexes: range,
    new_indexes: range,
    compute_cost: _CostFunction,
    can_join_paragraphs: bool,
) -> list[Link]:
    """Return the minimum-cost alignment of two index ranges, in windows if they are too long."""
    links: list[Link] = []
    while (sentence_count := len(old_indexes) + len(new_indexes)) > MAX_SEARCHED_SENTENCES:
        old_window, new_window = (
            indexes[: math.ceil(len(indexes) * MAX_SEARCHED_SENTENCES / sentence_count)]
            for indexes in (old_indexes, new_indexes)
        )
        window_links = _search_window(
            old_sentences, new_sentences, old_window, new_window, compute_cost, can_join_paragraphs
        )
        # The last links of a window are forced to meet its end, so they are searched again.
        for link in window_links[: len(window_links) * 7 // 8]:
            links.append(link)
            old_indexes, new_indexes = (
                old_indexes[len(link.old_indexes) :],
                new_indexes[len(link.new_indexes) :],
            )
    return links + _search_window(
        old_sentences, new_sentences, old_indexes, new_indexes, compute_cost, can_join_paragraphs
    )


def _search_window(
    old_sentences: list[Sentence],
    new_sentences: list[Sentence],
    old_indexes: range,
    new_indexes: range,
    compute_cost: _CostFunction,
    can_join_paragraphs: bool,
) -> list[Link]:
    """Build the cost table of two index ranges, and backtrack through it to get the links."""
    if not (old_indexes or new_indexes):
        return []
    table = _build_cost_table(
        old_sentences[old_indexes.start : old_indexes.stop],
        new_sentences[new_indexes.start : new_indexes.stop],
        compute_cost,
        can_join_paragraphs,
    )
    links = []
    old_end, new_end = len(old_indexes), len(new_indexes)
    while old_end or new_end:
        _, old_group_size, new_group_size = table[old_end, new_end]
        old_start, new_start = old_end - old_group_size, new_end - new_group_size
        links.append(Link(old_indexes[old_start:old_end], new_indexes[new_start:new_end]))
        old_end, new_end = old_start, new_start
    return links[::-1]


def _build_cost_table(
    old_sentences: Sequence[Sentence],
    new_sentences: Sequence[Sentence],
    compute_cost: _CostFunction,
    can_join_paragraphs: bool,
) -> _CostTable:
    """Fill the cells that are within `_BAND_RADIUS` of the diagonal."""
    old_count, new_count = len(old_sentences), len(new_sentences)
    table: _CostTable = {(0, 0): (0, 0, 0)}
    new_groups_by_end = [_list_groups_ending_at(new_sentences, end) for end in range(new_count + 1)]
    for old_end in range(old_count + 1):
        old_groups = _list_groups_ending_at(old_sentences, old_end)
        shapes = [
            (old_group_size, new_group_size)
            for old_group_size, new_group_size in _LINK_SHAPES
            if old_group_size <= old_end
            and (
                can_join_paragraphs
                or old_group_size < 2
                or old_sentences[old_end - old_group_size].paragraph_index
                == old_sentences[old_end - 1].paragraph_index
            )
        ]
        band_start = max(0, old_end * new_count // max(old_count, 1) - _BAND_RADIUS)
        band_end = min(new_count, (old_end + 1) * new_count // max(old_count, 1) + _BAND_RADIUS)
        for new_end in range(band_start, band_end + 1):
            new_groups = new_groups_by_end[new_end]
            candidates = [
                (
                    cell[0] + compute_cost(old_groups[old_group_size], new_groups[new_group_size]),
                    old_group_size,
                    new_group_size,
                )
                for old_group_size, new_group_size in shapes
                if (cell := table.get((old_end - old_group_size, new_end - new_group_size)))
            ]
            if candidates:
                table[old_end, new_end] = min(candidates)
    return table


def _list_groups_ending_at(sentences: Sequence[Sentence], end: int) -> list[_SentenceGroup]:
    """Return the groups that end before the index `end`. The list is indexed by group size."""
    group_sizes = range(min(end, _MAX_GROUP_SIZE) + 1)
    return [_SentenceGroup(sentences[end - group_size : end]) for group_size in group_sizes]


def _merge_fragments(
    links: list[Link],
    old_sentences: list[Sentence],
    new_sentences: list[Sentence],
    can_join_paragraphs: bool,
) -> list[Link]:
    """Merge each deletion or insertion into an adjacent link whose other side contains it.

    This handles splits and merges of more sentences than `_LINK_SHAPES` allows. It also rejoins
    the end of a sentence that only one side splits off, as happens when a paragraph is rewrapped.
    """

    def merge_links(first_link: Link, second_link: Link) -> Link | None:
        """Return two adjacent links as one, or None if they must stay separate.

        One must be a deletion or an insertion (the fragment), and the other (the host) must have
        both sides.
        """
        host_link, fragment_link = (
            (first_link, second_link)
            if first_link.old_indexes and first_link.new_indexes
            else (second_link, first_link)
        )
        if not (host_link.old_indexes and host_link.new_indexes) or (
            fragment_link.old_indexes and fragment_link.new_indexes
        ):
            return None
        combined_link = Link(
            range(first_link.old_indexes.start, second_link.old_indexes.stop),
            range(first_link.new_indexes.start, second_link.new_indexes.stop),
        )
        is_one_paragraph = (
            old_sentences[combined_link.old_indexes[0]].paragraph_index
            == old_sentences[combined_link.old_indexes[-1]].paragraph_index
        )
        if not (can_join_paragraphs or is_one_paragraph):
            return None
        old_features = _collect_features(old_sentences, host_link.old_indexes)
        new_features = _collect_features(new_sentences, host_link.new_indexes)
        if fragment_link.old_indexes:
            fragment_features = _collect_features(old_sentences, fragment_link.old_indexes)
            unmatched_features = new_features - old_features
            sentence_before_boundary = old_sentences[second_link.old_indexes.start - 1]
        else:
            fragment_features = _collect_features(new_sentences, fragment_link.new_indexes)
            unmatched_features = old_features - new_features
            sentence_before_boundary = new_sentences[second_link.new_indexes.start - 1]
        if 2 * len(fragment_features & unmatched_features) >= len(fragment_features) > 0:
            return combined_link
        if sentence_before_boundary.ends_paragraph:
            return None
        # Features miss a fragment whose words are misspelt, or also occur elsewhere in the host.
        is_part_of_host = _reduces_edit_distance(
            _join_texts(host_link, old_sentences, new_sentences),
            _join_texts(combined_link, old_sentences, new_sentences),
        )
        return combined_link if is_part_of_host else None

    merged_links: list[Link] = []
    for link in links:
        while merged_links and (merged_link := merge_links(merged_links[-1], link)):
            merged_links.pop()
            link = merged_link
        merged_links.append(link)
    return merged_links


def _join_texts(
    link: Link, old_sentences: list[Sentence], new_sentences: list[Sentence]
) -> tuple[str, str]:
    """Return the source and the edit of `link`, without whitespace."""
    old_text = "".join(old_sentences[index].text for index in link.old_indexes)
    new_text = "".join(new_sentences[index].text for index in link.new_indexes)
    return "".join(old_text.split()), "".join(new_text.split())


def _reduces_edit_distance(host_texts: tuple[str, str], combined_texts: tuple[str, str]) -> bool:
    """Return whether adding a fragment reduces the edit distance by over a third of its length.

    `host_texts` are the source and the edit without the fragment, and `combined_texts` with it.
    The distance is optimal string alignment, in which two swapped letters are one edit.
    """
    combined_length = sum(map(len, combined_texts))
    if combined_length > _MAX_EDIT_DISTANCE_CHARS:
        return False
    fragment_length = combined_length - sum(map(len, host_texts))
    reduction = OSA.distance(*host_texts) - OSA.distance(*combined_texts)
    return 3 * reduction > fragment_length


def _collect_features(sentences: list[Sentence], indexes: range) -> frozenset[str]:
    return frozenset().union(*[sentences[index].features for index in indexes])


def _link_moved_sentences(
    links: list[Link], old_texts: list[str], new_texts: list[str]
) -> list[Link]:
    """Replace a deletion and an insertion of the same text by one link, at the insertion."""
    deletions_by_text = {
        old_texts[link.old_indexes[0]]: link.old_indexes for link in links if not link.new_indexes
    }
    sources_by_insertion = {
        link.new_indexes: deletions_by_text.pop(new_texts[link.new_indexes[0]])
        for link in links
        if not link.old_indexes and new_texts[link.new_indexes[0]] in deletions_by_text
    }
    moved_sources = set(sources_by_insertion.values())
    return [
        Link(sources_by_insertion[link.new_indexes], link.new_indexes, is_moved=True)
        if link.new_indexes in sources_by_insertion
        else link
        for link in links
        if link.new_indexes or link.old_indexes not in moved_sources
    ]


def _link_paraphrases(
    links: list[Link],
    old_sentences: list[Sentence],
    new_sentences: list[Sentence],
    can_join_paragraphs: bool,
) -> Iterator[Link]:
    """Realign by length each run of links that has both deletions and insertions."""
    for is_linked, group in groupby(
        links, lambda link: bool(link.old_indexes and link.new_indexes)
    ):
        run_links = list(group)
        old_indexes = [index for link in run_links for index in link.old_indexes]
        new_indexes = [index for link in run_links for index in link.new_indexes]
        if is_linked or not (old_indexes and new_indexes):
            yield from run_links
            continue
        old_range = range(old_indexes[0], old_indexes[-1] + 1)
        new_range = range(new_indexes[0], new_indexes[-1] + 1)
        if len(old_range) > len(old_indexes):  # A moved sentence makes the range discontiguous.
            yield from run_links
            continue
        compute_cost = _create_length_cost_function(1)
        for link in _search_links(
            old_sentences, new_sentences, old_range, new_range, compute_cost, can_join_paragraphs
        ):
            yield link._replace(shares_words=False)
