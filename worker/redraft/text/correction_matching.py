"""Matching corrected sentences to the ranges of a passage that they replace.

A model that returns only its corrected sentences does not report their offsets, and its sentence
boundaries often differ from a sentence splitter's. So every range between two possible
sentence boundaries is a candidate, and each sentence is matched to the candidate with the smallest
edit distance. A wrong match would corrupt the text, so any ambiguity raises an error.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import regex
from rapidfuzz import process
from rapidfuzz.distance import OSA, Levenshtein

from redraft.text.similarity import score_containment
from redraft.text.words import UNSPACED_SCRIPTS, Edit, Range, collapse_whitespace, strip_range

_TERMINATORS = r"\p{Sentence_Terminal}…:;；："
_THAI_AND_LAO = "\u0e00-\u0eff"
_QUOTES = r"""\p{Pi}\p{Pf}"'„「」『』"""
_PARAGRAPH = regex.compile(r"\S(?:[^\n]|\n(?![ \t]*\n))*")
_SEPARATOR = regex.compile(r"[\W_]+")
_THROUGH_LAST_TERMINATOR = regex.compile(rf"(?s).*[{_TERMINATORS}]")
_POSSIBLE_BOUNDARY = regex.compile(rf"(?s)^(?=.*[\s。！？；：]).*[{_TERMINATORS}{_QUOTES}()]")
_SENTENCE_END = regex.compile(
    rf"[{_TERMINATORS}](?:[{_QUOTES}\p{{Pe}}*_]|\s»)*+(?:\s+|(?<=[^\x00-\x7f…’”»]))"
    rf"|(?<=[{_THAI_AND_LAO}])\s+"
)
_THAI_BOUNDARY = regex.compile(rf"(?<=[{_THAI_AND_LAO}])\s")  # A space ends a sentence there.
_QUOTED_TEXT = regex.compile(rf"[{_QUOTES}](.+)[{_QUOTES}]")
_UNSPACED_CHARACTER = regex.compile(rf"(?![{_THAI_AND_LAO}])[{UNSPACED_SCRIPTS}]")
_INSIDE_WORD = regex.compile(rf"(?<=[^\W{UNSPACED_SCRIPTS}])[^\W{UNSPACED_SCRIPTS}]")
_TOKEN = regex.compile(r"\s+|\w+|.")
_NUMBER = regex.compile(r"\d+")

_MAX_JOINED_SENTENCES = 4
"""The maximum number of consecutive corrected sentences that can replace one candidate."""
_MAX_SPANNED_BOUNDARIES = 12
"""The maximum number of possible sentence boundaries that one candidate can span."""
_MAX_CORRECTION_DISTANCE_RATIO = 0.2
"""The edit distance per character up to which a sentence is a correction of a candidate."""
_MAX_RELATED_DISTANCE_RATIO = 0.55
"""The edit distance per character up to which a sentence is related to a candidate at all."""
_MIN_PHRASE_BYTES = 16
_MIN_CONTAINMENT_SCORE = 75
_NUMBER_MISMATCH_PENALTY = 1000
_MAX_COMPARISONS = 200_000
"""The limit on sentences times candidates, which bounds the time for punctuation-heavy text."""
_MAX_PASSAGE_LENGTH = 20_000
"""Bounds the quadratic time of each edit distance. A section is normally a tenth as long."""


class AmbiguousCorrectionError(Exception):
    """A corrected sentence belongs to the passage, but its exact range is uncertain."""


class CorrectionMatches(NamedTuple):
    """The result of `match_corrections`: the edits to apply, and the counts of sentences."""

    edits: list[Edit]
    matched_count: int
    """The number of sentences that matched a range of the passage, changed or not."""
    unrelated_count: int
    """The number of sentences that are not similar to any range of the passage."""


class _Correction(NamedTuple):
    """One or more consecutive sentences of the reply, with their similar candidates."""

    text: str
    ranked_candidates: list[tuple[int, str]]
    """The edit distance (with any penalty) and the text of each related candidate, best first."""

    @property
    def best_candidate(self) -> str:
        return self.ranked_candidates[0][1]

    @property
    def cost(self) -> float:
        """The edit distance to the best candidate, without the penalty for different numbers.

        Without a candidate, it is the greatest distance at which one would still be related.
        """
        if not self.ranked_candidates:
            return _MAX_RELATED_DISTANCE_RATIO * len(self.text)
        return self.ranked_candidates[0][0] % _NUMBER_MISMATCH_PENALTY


def match_corrections(passage: str, lines: Sequence[str]) -> CorrectionMatches:
    """Return the edits that apply the corrected sentences in `lines` to `passage`.

    The lines can be in any order. Raises AmbiguousCorrectionError if any match is uncertain.
    """
    if max(len(passage), sum(map(len, lines))) > _MAX_PASSAGE_LENGTH:
        raise AmbiguousCorrectionError
    ranges_by_text: dict[str, list[Range]] = {}
    for start, end in _find_candidate_ranges(passage):
        ranges_by_text.setdefault(collapse_whitespace(passage[start:end]), []).append((start, end))
    sentences = [sentence for line in lines for sentence in _split_sentences(_strip_quotes(line))]
    if len(sentences) * sum(map(len, ranges_by_text.values())) > _MAX_COMPARISONS:
        raise AmbiguousCorrectionError
    corrections = _group_sentences(sentences, list(ranges_by_text))
    matched_corrections = [correction for correction in corrections if correction.ranked_candidates]
    unrelated_texts = [
        correction.text for correction in corrections if not correction.ranked_candidates
    ]
    if any(
        len(text.encode()) >= _MIN_PHRASE_BYTES and _is_fuzzy_substring(text, passage)
        for text in unrelated_texts
    ):
        raise AmbiguousCorrectionError
    edits = _build_edits(passage, matched_corrections, ranges_by_text)
    return CorrectionMatches(edits, len(matched_corrections), len(unrelated_texts))


def _build_edits(
    passage: str, corrections: list[_Correction], ranges_by_text: dict[str, list[Range]]
) -> list[Edit]:
    """Return the sorted edits that replace every occurrence of each correction's best candidate.

    `ranges_by_text` maps each candidate's text to its ranges in `passage`. Raises
    AmbiguousCorrectionError if a match is uncertain or implausible, or if two edits overlap.
    """
    matched_ranges = [
        text_range
        for correction in corrections
        for text_range in ranges_by_text[correction.best_candidate]
    ]
    edits = set()
    for correction in corrections:
        best_distance, old_text = correction.ranked_candidates[0]
        # A candidate that is almost as close makes the match ambiguous, unless it overlaps a match.
        competing_ranges = (
            text_range
            for distance, text in correction.ranked_candidates
            if distance <= max(2 * best_distance, best_distance + 1)
            for text_range in ranges_by_text[text]
        )
        if not all(_overlaps_any(text_range, matched_ranges) for text_range in competing_ranges):
            raise AmbiguousCorrectionError
        if old_text == correction.text:
            continue
        # If the same sentence occurs twice, both occurrences have the mistake.
        for start, end in ranges_by_text[old_text]:
            if not _is_plausible_correction(correction.text, passage, start, end):
                raise AmbiguousCorrectionError
            edits.add((start, end, correction.text))
    sorted_edits = sorted(edits)
    if any(end > next_start for (_, end, _), (next_start, _, _) in pairwise(sorted_edits)):
        raise AmbiguousCorrectionError
    return [
        (start, end, _restore_line_breaks(passage[start:end], new_text))
        for start, end, new_text in sorted_edits
    ]


def _find_candidate_ranges(passage: str) -> set[Range]:
    """Return each range that can be a few sentences, with and without its outer punctuation."""
    ranges = set()
    for paragraph in _PARAGRAPH.finditer(passage):
        boundaries = list(_iter_possible_boundaries(passage, *paragraph.span()))
        for index, starts in enumerate(boundaries):
            for ends in islice(boundaries, index + 1, index + 1 + _MAX_SPANNED_BOUNDARIES):
                ranges |= {strip_range(passage, start, end) for start in starts for end in ends}
    return ranges


def _iter_possible_boundaries(text: str, start: int, end: int) -> Iterator[Collection[int]]:
    """For each word separator in which a sentence can end, yield the possible end offsets."""
    if not _SEPARATOR.match(text, start, end):
        yield [start]
    for separator in _SEPARATOR.finditer(text, start, end):
        separator_start, separator_end = separator.span()
        ends_line = "\n" in separator[0] and not text[separator_end : separator_end + 1].islower()
        if (
            separator_start == start
            or separator_end == end
            or ends_line
            or _THAI_BOUNDARY.match(text, separator_start)
            or _POSSIBLE_BOUNDARY.match(separator[0])
        ):
            first_offset = separator_start
            if separator_start > start and (
                terminator_match := _THROUGH_LAST_TERMINATOR.match(separator[0])
            ):
                first_offset += terminator_match.end()
            offsets = range(first_offset, separator_end + 1)
            yield {*offsets[:4], *offsets[-2:]}  # Only the ends of a long separator, to bound time.
    if not _SEPARATOR.match(text, end - 1, end):
        yield [end]


def _split_sentences(line: str) -> Iterator[str]:
    """Yield the sentences of `line`, each with the trailing space that joins it to another."""
    ends = (match.end() for match in _SENTENCE_END.finditer(line))
    pieces = (line[start:end] for start, end in pairwise([0, *ends, len(line)]))
    *sentences, last_sentence = [piece for piece in pieces if piece] or [""]
    yield from sentences
    yield last_sentence if _UNSPACED_CHARACTER.search(line) else f"{last_sentence} "


def _strip_quotes(text: str) -> str:
    """Return `text` without enclosing quotes. The source's quotes stay outside the match.

    Whitespace is collapsed too.
    """
    text = collapse_whitespace(text)
    match = _QUOTED_TEXT.fullmatch(text)
    return match[1].strip() if match else text


def _group_sentences(sentences: list[str], candidates: list[str]) -> list[_Correction]:
    """Partition `sentences` into the corrections with the lowest total cost.

    This is dynamic programming over prefixes. On a tie, the longer group is preferred.
    """
    best_partitions_by_prefix: list[tuple[float, list[_Correction]]] = [(0, [])]
    for end in range(1, len(sentences) + 1):
        partitions = []
        for start in range(max(0, end - _MAX_JOINED_SENTENCES), end):
            group = sentences[start:end]
            correction = _rank_candidates(_strip_quotes("".join(group)), candidates)
            # The candidate must contain every sentence, or the longest would determine the match.
            if len(group) == 1 or (
                correction.ranked_candidates
                and all(_is_fuzzy_substring(text, correction.best_candidate) for text in group)
            ):
                prefix_cost, prefix_corrections = best_partitions_by_prefix[start]
                partitions.append(
                    (prefix_cost + correction.cost, [*prefix_corrections, correction])
                )
        best_partitions_by_prefix.append(min(partitions, key=lambda partition: partition[0]))
    return best_partitions_by_prefix[-1][1]


def _rank_candidates(text: str, candidates: list[str]) -> _Correction:
    """Rank the candidates that are related to `text` by edit distance, then longest first.

    A candidate whose numbers differ from those of `text` ranks after all others.
    """
    max_distance, numbers = int(_MAX_RELATED_DISTANCE_RATIO * len(text)), _NUMBER.findall(text)
    ranked_candidates = []
    for candidate, distance, _ in process.extract(
        text, candidates, scorer=OSA.distance, score_cutoff=max_distance, limit=None
    ):
        # Product descriptions may differ only in a number, which no correction changes.
        penalty = 0 if _NUMBER.findall(candidate) == numbers else _NUMBER_MISMATCH_PENALTY
        ranked_candidates.append((int(distance) + penalty, candidate))
    ranked_candidates.sort(key=lambda ranked_pair: (ranked_pair[0], -len(ranked_pair[1])))
    return _Correction(text, ranked_candidates)


def _is_plausible_correction(new_text: str, passage: str, start: int, end: int) -> bool:
    """Return whether `new_text` is a small correction of exactly `passage[start:end]`.

    Returns False if `new_text` omits a phrase, or if moving `start` or `end` reduces the distance.
    """
    old_text = collapse_whitespace(passage[start:end])
    distance = OSA.distance(old_text, new_text)
    removed_bytes = len(old_text.encode()) - len(new_text.encode())
    max_distance = _MAX_CORRECTION_DISTANCE_RATIO * len(new_text) + 1
    if distance > max_distance or removed_bytes >= _MIN_PHRASE_BYTES:
        return False

    def iter_nearby_boundaries(center_offset: int) -> Iterator[int]:
        offsets = range(
            max(0, center_offset - 2 * distance),
            min(len(passage), center_offset + 2 * distance) + 1,
        )
        return (offset for offset in offsets if not _INSIDE_WORD.match(passage, offset))

    alternative_ranges = [
        *((offset, end) for offset in iter_nearby_boundaries(start)),
        *((start, offset) for offset in iter_nearby_boundaries(end)),
    ]
    return all(
        OSA.distance(collapse_whitespace(passage[other_start:other_end]), new_text) >= distance
        for other_start, other_end in alternative_ranges
    )


def _is_fuzzy_substring(needle: str, haystack: str) -> bool:
    return score_containment(needle.strip(), haystack) >= _MIN_CONTAINMENT_SCORE


def _overlaps_any(text_range: Range, other_ranges: list[Range]) -> bool:
    return any(start < text_range[1] and text_range[0] < end for start, end in other_ranges)


def _restore_line_breaks(old_text: str, new_text: str) -> str:
    """Return the one-line `new_text` with the whitespace of `old_text` where the two match."""
    old_tokens, new_tokens = _TOKEN.findall(old_text), _TOKEN.findall(new_text)
    normalized_tokens = [" " if token.isspace() else token for token in old_tokens]
    for block in Levenshtein.opcodes(normalized_tokens, new_tokens):
        if block.tag == "equal":
            old_block = old_tokens[block.src_start : block.src_end]
            new_tokens[block.dest_start : block.dest_end] = old_block
    return "".join(new_tokens)
