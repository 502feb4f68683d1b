"""Splits a document into sections that each fit one call, at boundaries that keep markup intact.

A segment is a paragraph, heading, cell or label, and a section is a run of segments. A span is a
range that is not prose, such as code or a tag. `document.prose` is the source with sentinels in
place of spans. A prompt masks a large span with a placeholder. `has_markup` is whether a section is
sent with its block markup, and not as bare paragraphs.
"""

import math
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from redraft.editing.sections.masking import MIN_MASKED_BLOCK_CHARS
from redraft.editing.sections.section import Section
from redraft.formats.markup.document import Document, Segment
from redraft.model import estimate_tokens
from redraft.text.sentences import find_sentence_starts
from redraft.text.words import INVISIBLE_SENTINEL, WORD_SENTINEL, Range, strip_range

MAX_SECTION_TOKENS = 500
MAX_SINGLE_CALL_TOKENS = 1000
"""A text of up to this size is edited in one call, unless its step declares `scope="sections"`."""

_SEGMENT_OVERHEAD_TOKENS = 12
"""Limits the number of segments in a section, because a model skips or merges them if many."""
_SENTENCE_CHUNK_CHARS = 400
"""A sentence of more than twice this length is split into chunks of about this length."""
_MIN_HALVED_SEGMENT_CHARS = 200
_BOUNDARY_PREFIX_CHARS = 24
_PLACEHOLDER_CHARS = 4
_MAX_MASKED_SPANS = 20
_UNSPLITTABLE_ELEMENTS = ("table", "ul", "ol", "dl")
_WHITESPACE = re.compile(r"\s++")
_SPAN_RUN = re.compile(f"[{WORD_SENTINEL}{INVISIBLE_SENTINEL}]+")


class Boundary(NamedTuple):
    """The position before an item, as a candidate for `partition_by_content`."""

    is_preferred: bool
    following_text: str


def split_into_sections(
    document: Document, segments: Sequence[Segment], has_markup: bool
) -> list[Section]:
    """Group `segments` into sections of up to `MAX_SECTION_TOKENS`, splitting larger segments."""
    small_segments: list[Segment] = []
    for segment in segments:
        if _estimate_segment_tokens(document, segment) <= MAX_SECTION_TOKENS:
            small_segments.append(segment)
        else:
            sentences = _split_into_sentences(document, segment, has_markup)
            small_segments += map(_merge_segments, _group_segments(document, sentences, 0))
    groups = _group_segments(document, small_segments, _SEGMENT_OVERHEAD_TOKENS)
    return [Section(document, group, has_markup) for group in groups]


def is_likely_splittable(section: Section) -> bool:
    """Return a cheap prediction of whether `split_in_half` can split `section`."""
    return len(section.segments) > 1 or len(section.text) > _MIN_HALVED_SEGMENT_CHARS


def split_in_half(section: Section) -> list[Section]:
    """Return the two halves of `section`, or [] if it is a single sentence or a single table.

    Several segments are divided at the boundary nearest the middle, and one between its sentences.
    """
    segments = section.segments
    if len(segments) == 1:
        segments = _split_into_sentences(section.document, segments[0], section.has_markup)
    if len(segments) == 1:
        return []
    midpoint = sum(section.range) // 2
    split_index = min(
        range(1, len(segments)), key=lambda index: abs(segments[index].start - midpoint)
    )
    halves = [segments[:split_index], segments[split_index:]]
    if len(section.segments) == 1:
        halves = [[_merge_segments(sentences)] for sentences in halves]
    return [replace(section, segments=half) for half in halves]


def clip_segments(segments: Sequence[Segment], start: int, end: int) -> list[Segment]:
    """Return the `segments` that overlap the range from `start` to `end`, clipped to it."""
    first_index = bisect_right(segments, start, key=lambda segment: segment.end)
    end_index = bisect_left(segments, end, key=lambda segment: segment.start)
    return [
        segment
        if start <= segment.start and segment.end <= end
        else segment.with_range(max(start, segment.start), min(end, segment.end))
        for segment in segments[first_index:end_index]
    ]


def split_into_blocks(document: Document, start: int, end: int) -> list[Segment]:
    """Split a source range, with its markup, into top-level blocks. A table is one block."""
    boundaries = {start, end}
    unsplittable_depth = 0
    content_start = 0
    for span in document.spans:
        if span.kind == "tags" and span.ends_segment:
            is_opening_tag = span.nesting > 0
            # An opening tag that directly follows another stays with it, as in "<div><p>".
            if (
                is_opening_tag
                and not unsplittable_depth
                and document.source[content_start : span.start].strip()
            ):
                boundaries.add(span.start)
            content_start = span.end if is_opening_tag else span.start
            if span.pair_name in _UNSPLITTABLE_ELEMENTS:
                unsplittable_depth = max(0, unsplittable_depth + span.nesting)
        elif span.role in ("paragraph", "heading", "item") and not unsplittable_depth:
            line_prefix = document.get_line_prefix(span.start)
            if not line_prefix[:1].isspace() and not line_prefix.startswith(">"):
                boundaries.add(span.start - len(line_prefix))
    if not document.format_spec.has_markup or not any(span.ends_segment for span in document.spans):
        boundaries.update(segment.start for segment in document.segments)
    offsets = sorted(offset for offset in boundaries if start <= offset <= end)
    return [Segment(*block, "paragraph") for block in _iter_stripped_ranges(document, offsets)]


def partition_by_content(
    sizes: Sequence[int], boundaries: Sequence[Boundary], max_size: int
) -> list[Range]:
    """Partition items, which have `sizes`, into index ranges of at most `max_size`.

    This is content-defined chunking: a change to one item moves only nearby splits, so the other
    sections keep their cached replies. `boundaries[i]` describes the position before item `i`. Its
    rank is `is_preferred`, then the hash of `following_text`. A boundary becomes a split if the
    items between the nearest higher-ranked boundaries on both sides exceed `max_size`.

    An item that is larger than `max_size` gets a range of its own.
    """
    prefix_sums = [0, *accumulate(sizes)]
    # In repetitive text the hashes tie. The lowest set bit then favors every 2nd, 4th... index.
    ranks: list[tuple[float, int, int]] = [
        (is_preferred, zlib.crc32(following_text.encode()), index & -index)
        for index, (is_preferred, following_text) in enumerate(boundaries)
    ]
    max_rank = (math.inf, 0, 0)
    stack = [(max_rank, 0)]  # A monotonic stack of (rank, index), in decreasing rank.
    split_indexes = [0, len(sizes)]
    for index, rank in enumerate([*ranks[1:], max_rank], start=1):
        while stack[-1][0] < rank:
            _, candidate_index = stack.pop()
            _, left_index = stack[-1]
            if prefix_sums[index] - prefix_sums[left_index] > max_size:
                split_indexes.append(candidate_index)
        stack.append((rank, index))
    return [(start, end) for start, end in pairwise(sorted(split_indexes)) if start < end]


def _group_segments(
    document: Document, segments: Sequence[Segment], overhead_tokens: int
) -> list[Sequence[Segment]]:
    """Partition `segments` into groups of up to `MAX_SECTION_TOKENS`, preferably at headings.

    `overhead_tokens` is added to the size of each segment.
    """
    sizes = [_estimate_segment_tokens(document, segment) + overhead_tokens for segment in segments]
    if 0 < sum(sizes) <= MAX_SECTION_TOKENS:
        return [segments]
    boundaries = [
        Boundary(
            segment.role == "heading",
            document.source[segment.start : segment.start + _BOUNDARY_PREFIX_CHARS],
        )
        for segment in segments
    ]
    index_ranges = partition_by_content(sizes, boundaries, MAX_SECTION_TOKENS)
    return [segments[start:end] for start, end in index_ranges]


def _merge_segments(segments: Sequence[Segment]) -> Segment:
    return segments[0].with_range(segments[0].start, segments[-1].end)


def _estimate_segment_tokens(document: Document, segment: Segment) -> int:
    """Estimate the prompt tokens of `segment`, counting a masked span as its placeholder."""
    if segment.end - segment.start < 4 * MAX_SECTION_TOKENS:  # About four characters per token.
        return estimate_tokens(document.source[segment.start : segment.end])

    def replace_span_run(match: re.Match[str]) -> str:
        """Return filler text with the length that the matched spans have in a prompt."""
        start, end = segment.start + match.start(), segment.start + match.end()
        # A run of many small spans is as long as one large span, but is not masked.
        is_masked = (
            end - start >= MIN_MASKED_BLOCK_CHARS
            and len(document.get_spans_in_range(start, end)) <= _MAX_MASKED_SPANS
        )
        return "x" * (_PLACEHOLDER_CHARS if is_masked else end - start)

    prose = document.prose[segment.start : segment.end]
    return estimate_tokens(_SPAN_RUN.sub(replace_span_run, prose))


def _split_into_sentences(document: Document, segment: Segment, has_markup: bool) -> list[Segment]:
    """Split `segment` at sentence ends, and split a very long sentence at whitespace."""
    prose = document.prose[segment.start : segment.end]
    offsets = []
    for sentence_start, sentence_end in pairwise([0, *find_sentence_starts(prose), len(prose)]):
        offset = sentence_start
        while sentence_end - offset > 2 * _SENTENCE_CHUNK_CHARS:
            offset += _SENTENCE_CHUNK_CHARS
            if whitespace := _WHITESPACE.search(prose, offset, offset + _SENTENCE_CHUNK_CHARS):
                offset = whitespace.end()
            offsets.append(segment.start + offset)
        offsets.append(segment.start + sentence_end)
    safe_offsets = _filter_safe_offsets(document, segment, offsets[:-1], has_markup)
    ranges = _iter_stripped_ranges(document, [segment.start, *safe_offsets, segment.end])
    return [segment.with_range(start, end) for start, end in ranges]


def _filter_safe_offsets(
    document: Document, segment: Segment, offsets: list[int], has_markup: bool
) -> Iterator[int]:
    """Yield the `offsets` that are outside every span and inline markup pair.

    With `has_markup`, none is yielded if `segment` contains an HTML table, row or list.
    """
    spans = document.get_spans_in_range(segment.start, segment.end)
    if has_markup and any(span.pair_name in ("tr", *_UNSPLITTABLE_ELEMENTS) for span in spans):
        return
    closed_pair_names = {span.pair_name for span in spans if span.nesting < 0}
    span_index = pair_depth = last_span_end = 0
    for offset in offsets:
        while span_index < len(spans) and (span := spans[span_index]).start < offset:
            if span.pair_name in closed_pair_names and not span.ends_segment:
                pair_depth = max(0, pair_depth + span.nesting)
            last_span_end = span.end
            span_index += 1
        if not pair_depth and last_span_end <= offset:
            yield offset


def _iter_stripped_ranges(document: Document, offsets: Sequence[int]) -> Iterator[Range]:
    """Yield the non-blank source ranges between consecutive `offsets`, without outer whitespace."""
    for start_offset, end_offset in pairwise(offsets):
        start, end = strip_range(document.source, start_offset, end_offset)
        if start < end:
            yield start, end
