"""A source text and its edit, parsed and aligned by sentence. This is the input of every check.

Throughout, `old` is the source and `new` is the edit. A span is a range that is not prose, such as
code or a tag. A segment is a paragraph, heading, cell or label. `features` are the lower-case
prefixes and suffixes of a text's words, which measure how much two texts overlap.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from propcache import cached_property
from rapidfuzz import fuzz

from redraft.formats.markup.document import find_spans
from redraft.formats.markup.spans import Span, get_spans_starting_in, mask_spans
from redraft.formats.markup.visible_text import build_term_search_text
from redraft.protocol.formats import Format
from redraft.text.alignment import Link, Sentence, align_sentences, align_translation
from redraft.text.diffs import Difference, diff_words, trim_common_ends
from redraft.text.language import detect_language
from redraft.text.length import get_relative_length
from redraft.text.ranges import RangeIndex
from redraft.text.sentences import find_sentence_starts
from redraft.text.similarity import score_similarity
from redraft.text.term_search import TokenizedText
from redraft.text.words import (
    INVISIBLE_SENTINEL,
    WORD_SENTINEL,
    Edit,
    Range,
    apply_edits,
    extract_features,
    has_mostly_same_words,
    split_words,
    strip_range,
)

_WORD_CHARACTER = re.compile(rf"[^\W\d]|{WORD_SENTINEL}")
_PARAGRAPH_BREAK = re.compile(r"\n[ \t]*+\n(?:[ \t]*+\n)*+")
_LINE_START = re.compile(r"\n[ \t]*+(?=\S)")
# Two corrections of a sentence are rarely less similar than this, and two rewordings often are.
_MIN_CORRECTION_SIMILARITY = 72
_MIN_RESPELLING_SIMILARITY = 60
_MAX_COMPARED_CHARS = 4000
_CONTEXT_WORD_COUNT = 3
"""The greatest distance at which a word can affect how a number is parsed."""


class ParsedText:
    """A source or an edit, with its protected spans, paragraphs and sentences."""

    def __init__(
        self,
        text: str,
        format: Format,
        segment_starts: Sequence[int] = (),
        spans: list[Span] | None = None,
    ) -> None:
        """Pass `segment_starts`, which become the paragraphs, and `spans` if they are known."""
        self.text = text
        self.format: Format = format
        self.spans = find_spans(text, format, is_fragment=True) if spans is None else spans
        self.prose = mask_spans(text, self.spans)
        """`text` with sentinels in place of the spans. Offsets are the same in both."""
        self._segment_starts = segment_starts

    @property
    def excludes_block_markup(self) -> bool:
        """Whether `text` is the prose of segments, without block markup such as "# " or "<p>"."""
        return bool(self._segment_starts)

    @cached_property
    def language(self) -> str:
        """The detected language code, or "" if it is uncertain."""
        return detect_language(self.prose)

    @cached_property
    def features(self) -> frozenset[str]:
        return extract_features(self.prose)

    @cached_property
    def tokenized(self) -> TokenizedText:
        """The visible text, prepared for a search for banned words and glossary terms."""
        return build_term_search_text(self.text, self.spans)

    def apply_edits(self, edits: Sequence[Edit]) -> ParsedText:
        """Return the text with the sorted `edits` applied. None may cross a segment's start."""
        edit_ends = [end for _, end, _ in edits]
        shifts = [
            0,
            *accumulate(len(replacement) - (end - start) for start, end, replacement in edits),
        ]
        starts = [start + shifts[bisect_right(edit_ends, start)] for start in self._segment_starts]
        return ParsedText(apply_edits(self.text, edits), self.format, starts)

    @cached_property
    def paragraph_starts(self) -> Sequence[int]:
        """The offsets of the segments if they were given, or else 0 and those after blank lines."""
        if self._segment_starts:
            return self._segment_starts
        return [0, *(match.end() for match in _PARAGRAPH_BREAK.finditer(self.prose))]

    @cached_property
    def sentence_boundaries(self) -> list[int]:
        """The start of each sentence and the end of the last. The sentences cover all of `text`."""
        text, prose = self.text, self.prose
        candidates = {
            *self.paragraph_starts,
            *find_sentence_starts(prose, self.language),
            len(text),
        }
        candidates.update(
            span.end if span.nesting < 0 else span.start for span in self.spans if span.ends_segment
        )
        # A line can be a sentence without a full stop, as in a list or an address.
        candidates.update(
            match.end() for match in _LINE_START.finditer(prose) if not text[match.end()].islower()
        )
        paragraph_boundaries = {*self.paragraph_starts, len(text)}
        boundaries = [0]
        # A piece without words joins the next sentence or, at a paragraph's end, the previous one.
        for start, end in pairwise(sorted(candidates | {0})):
            has_words = _WORD_CHARACTER.search(prose, start, end)
            ends_paragraph = end in paragraph_boundaries
            if ends_paragraph and not has_words and boundaries[-1] not in paragraph_boundaries:
                boundaries[-1] = end
            elif has_words or ends_paragraph:
                boundaries.append(end)
        return boundaries

    @cached_property
    def sentences(self) -> list[Sentence]:
        """The sentences for the aligner. They keep the spans that act as words, such as URLs."""
        visible_text = mask_spans(self.text, (span for span in self.spans if not span.is_word))
        sentences = [
            Sentence(
                visible_text[start:end].replace(INVISIBLE_SENTINEL, ""),
                paragraph_index=bisect_right(self.paragraph_starts, start) - 1,
                ends_paragraph=True,
            )
            for start, end in pairwise(self.sentence_boundaries)
        ]
        for sentence, next_sentence in pairwise(sentences):
            sentence.ends_paragraph = next_sentence.paragraph_index != sentence.paragraph_index
        return sentences


class SentenceRange:
    """Consecutive sentences of a `ParsedText`. It is falsy if it has none.

    `start` and `end` are offsets in `parent`. `text` and `prose` are slices of the parent's.
    """

    def __init__(self, parent: ParsedText, sentence_indexes: range) -> None:
        self.parent = parent
        self.sentence_indexes = sentence_indexes
        self.start = start = parent.sentence_boundaries[sentence_indexes.start]
        self.end = end = parent.sentence_boundaries[sentence_indexes.stop]
        self.text = parent.text[start:end]
        self.prose = parent.prose[start:end]

    def __bool__(self) -> bool:
        return bool(self.sentence_indexes)

    @cached_property
    def words(self) -> list[str]:
        return split_words(self.prose)

    @cached_property
    def features(self) -> frozenset[str]:
        return extract_features(self.prose)

    @cached_property
    def spans(self) -> list[Span]:
        return get_spans_starting_in(self.parent.spans, self.start, self.end)

    @property
    def sentences(self) -> list[Sentence]:
        return self.parent.sentences[self.sentence_indexes.start : self.sentence_indexes.stop]

    @property
    def stripped_range(self) -> Range:
        """`start` and `end` without the surrounding whitespace."""
        return strip_range(self.parent.text, self.start, self.end)

    def to_absolute_range(self, start: int, end: int) -> Range:
        """Convert offsets in `text` to offsets in `parent.text`."""
        return self.start + start, self.start + end


@dataclass
class AlignedPair:
    """Source sentences and their edit. An insertion has no `old`, and a deletion no `new`."""

    old: SentenceRange
    new: SentenceRange
    paragraph_index: int
    """The paragraph of the source that the pair belongs to."""
    shares_words: bool = True
    """False if it was aligned by length, as a translation or a paraphrase is."""
    is_moved: bool = False

    @cached_property
    def is_similar(self) -> bool:
        """Whether the edit is the source with a few words changed, as in a correction."""
        old_text = self.old.text[:_MAX_COMPARED_CHARS].lower()
        new_text = self.new.text[:_MAX_COMPARED_CHARS].lower()
        return self.shares_words and fuzz.ratio(old_text, new_text) >= _MIN_CORRECTION_SIMILARITY

    @cached_property
    def differing_words(self) -> str:
        """The words that only one side has, joined by spaces, for a check's fast path."""
        return " ".join(set(self.old.prose.split()).symmetric_difference(self.new.prose.split()))

    @cached_property
    def changed_regions(self) -> tuple[str, str]:
        """The prose of each side from its first change to its last, with a few words of context."""
        return trim_common_ends(self.old.prose, self.new.prose, _CONTEXT_WORD_COUNT)[1:]

    @cached_property
    def changes(self) -> list[Difference]:
        """The runs of words that differ, as offsets in the two parent texts."""
        old_text, new_text = self.old.parent.text, self.new.parent.text
        changes: list[Difference] = []
        follows_respelling = False
        for difference in diff_words(self.old.text.rstrip(), self.new.text.rstrip()):
            old_start, old_end = self.old.to_absolute_range(*difference[:2])
            new_start, new_end = self.new.to_absolute_range(*difference[2:])
            old_words, new_words = old_text[old_start:old_end], new_text[new_start:new_end]
            is_respelling = (
                old_words.isalpha()
                and score_similarity(old_words, new_words) >= _MIN_RESPELLING_SIMILARITY
            )
            # Changes with only whitespace between them are merged. A spelling correction stays
            # separate, so that reverting its neighbor does not revert it.
            is_adjacent = changes and old_text[changes[-1][1] : old_start].isspace()
            if is_adjacent and not (is_respelling or follows_respelling):
                old_start, _, new_start, _ = changes.pop()
            changes.append((old_start, old_end, new_start, new_end))
            follows_respelling = is_respelling
        return changes

    def build_revert_edits(
        self, old_ranges: Sequence[Range], new_ranges: Sequence[Range] = ()
    ) -> list[Edit]:
        """Return the edits of the reply that revert each change that overlaps one of the ranges.

        Returns none unless `is_similar`, because the source's words may not fit a paraphrase.

        `old_ranges` are offsets in the source's parent text, and `new_ranges` in the edit's.
        """
        if not self.is_similar:
            return []
        old_index, new_index = RangeIndex(old_ranges), RangeIndex(new_ranges)
        return [
            (new_start, new_end, self.old.parent.text[old_start:old_end])
            for old_start, old_end, new_start, new_end in self.changes
            if old_index.overlaps(old_start, old_end) or new_index.overlaps(new_start, new_end)
        ]


class Comparison:
    """A source, its edit and the request's options that checks need. Everything else is lazy.

    With `can_join_paragraphs`, one aligned pair may span a paragraph break. `keep_terms` must
    survive the edit, and `is_redaction` is whether the step removes personal data.
    """

    def __init__(
        self,
        old: ParsedText,
        new: ParsedText,
        *,
        target_language: str | None = None,
        can_join_paragraphs: bool = False,
        keep_terms: Sequence[str] = (),
        link_labels: frozenset[str] = frozenset(),
        is_redaction: bool = False,
        allows_numbered_arguments: bool = True,
    ) -> None:
        self.old = old
        self.new = new
        self.target_language = target_language
        """The language to translate into, "" if that is unknown, or None if there is none."""
        self.keep_terms = keep_terms
        self.link_labels = link_labels
        """The labels of the document's link definitions."""
        self.is_redaction = is_redaction
        self.allows_numbered_arguments = allows_numbered_arguments
        """Whether the file's format supports printf arguments such as `%2$s`."""
        self._can_join_paragraphs = can_join_paragraphs

    @cached_property
    def is_translated(self) -> bool:
        """Whether to compare the texts as two languages, even if no translation was requested."""
        old_text, new_text = self.old, self.new
        if self.target_language is None and has_mostly_same_words(old_text.prose, new_text.prose):
            return False
        shared_count = len(old_text.features & new_text.features)
        shares_most_features = 2 * shared_count > min(
            len(old_text.features), len(new_text.features)
        )
        if self.target_language is not None:
            return old_text.language != self.target_language or not shares_most_features
        if shares_most_features or not (old_text.language or new_text.language):
            return False
        old_language = detect_language(old_text.prose, best_effort=True)
        return old_language != detect_language(new_text.prose, best_effort=True)

    @cached_property
    def languages(self) -> tuple[str, str]:
        """The language codes of the source and of the edit."""
        if not self.is_translated:
            language = self.new.language or self.old.language
            return language, language
        old_language, new_language = (
            text.language or detect_language(text.prose, best_effort=True)
            for text in (self.old, self.new)
        )
        return old_language, self.target_language or new_language

    @property
    def expected_length_ratio(self) -> float:
        """The normalized length of a faithful edit, relative to its source."""
        old_language, new_language = self.languages
        return get_relative_length(new_language) / get_relative_length(old_language)

    @cached_property
    def pairs(self) -> list[AlignedPair]:
        """The aligned sentences, in the order of the edit."""
        old_sentences, new_sentences = self.old.sentences, self.new.sentences
        links = self._align_sentences()
        # An insertion belongs to the source paragraph of the other sentences in its paragraph, or
        # else to that of the previous pair.
        old_paragraphs_by_new: dict[int, int] = {}
        for link in links:
            if link.old_indexes and link.new_indexes:
                new_paragraph = new_sentences[link.new_indexes[0]].paragraph_index
                old_paragraphs_by_new.setdefault(
                    new_paragraph, old_sentences[link.old_indexes[0]].paragraph_index
                )
        pairs = []
        paragraph_index = 0
        for link in links:
            if link.old_indexes:
                paragraph_index = old_sentences[link.old_indexes[0]].paragraph_index
            else:
                new_paragraph = new_sentences[link.new_indexes[0]].paragraph_index
                paragraph_index = max(paragraph_index, old_paragraphs_by_new.get(new_paragraph, 0))
            ranges = (
                SentenceRange(self.old, link.old_indexes),
                SentenceRange(self.new, link.new_indexes),
            )
            pairs.append(AlignedPair(*ranges, paragraph_index, link.shares_words, link.is_moved))
        return pairs

    def _align_sentences(self) -> list[Link]:
        old_sentences, new_sentences, can_join = (
            self.old.sentences,
            self.new.sentences,
            self._can_join_paragraphs,
        )
        if self.is_translated:
            ratio = self.expected_length_ratio
            return align_translation(
                old_sentences, new_sentences, ratio, can_join_paragraphs=can_join
            )
        return align_sentences(old_sentences, new_sentences, can_join_paragraphs=can_join)

    @cached_property
    def changed_pairs(self) -> list[AlignedPair]:
        return [pair for pair in self.pairs if pair.old.text.strip() != pair.new.text.strip()]

    @cached_property
    def paragraphs(self) -> list[tuple[AlignedPair, list[AlignedPair]]]:
        """For each source paragraph: one pair that covers all of it, and its sentence pairs."""
        paragraphs = []
        for paragraph_index, group in groupby(self.pairs, lambda pair: pair.paragraph_index):
            pairs = list(group)
            paragraph = pairs[0]
            if len(pairs) > 1:
                paragraph = AlignedPair(
                    _merge_ranges([pair.old for pair in pairs]),
                    _merge_ranges([pair.new for pair in pairs]),
                    paragraph_index,
                    shares_words=not self.is_translated,
                )
            paragraphs.append((paragraph, pairs))
        return paragraphs

    @cached_property
    def is_restructured(self) -> bool:
        """Whether a sentence moved or joins two paragraphs, so that they do not map one to one."""
        sentences = self.old.sentences
        return any(
            pair.is_moved
            or (
                pair.old
                and sentences[pair.old.sentence_indexes[-1]].paragraph_index != pair.paragraph_index
            )
            for pair in self.pairs
        )


def _merge_ranges(ranges: list[SentenceRange]) -> SentenceRange:
    """Return the smallest range that covers all non-empty `ranges`, or else the first empty one."""
    ranges = [sentences for sentences in ranges if sentences] or ranges[:1]
    start = min(sentences.sentence_indexes.start for sentences in ranges)
    stop = max(sentences.sentence_indexes.stop for sentences in ranges)
    return SentenceRange(ranges[0].parent, range(start, stop))
