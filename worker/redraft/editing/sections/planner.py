"""Decides which parts of a document a step sends to the model, and in how many calls.

A segment is a paragraph, heading, cell or label. A section is the consecutive segments that one
call edits. A span is a range that is not prose, such as code or a tag. `policy` says what the step
may change, and its coroutines may ask the model (the classifier) about the instruction.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.rules.limits import LengthLimit
from redraft.editing.sections.section import Section
from redraft.editing.sections.splitter import (
    MAX_SINGLE_CALL_TOKENS,
    clip_segments,
    split_into_blocks,
    split_into_sections,
)
from redraft.editing.steps.permissions import Permission
from redraft.editing.steps.step_policy import StepPolicy
from redraft.formats.markup.document import Document, Segment
from redraft.formats.markup.spans import Span
from redraft.model import estimate_tokens
from redraft.text.words import LETTER, Range, strip_range

_MIN_SECTIONED_FRACTION = 0.25
"""To keep less than this fraction of a text, the model must see all of it in one call."""
_MAX_BATCHED_PARAGRAPH_CHARS = 2000
_MAX_CODE_INDENT_CHARS = 200


class _ClassifiedSegments(NamedTuple):
    """The segments of a range, divided by whether they contain words."""

    prose: list[Segment]
    wordless: list[Segment]
    """Segments without letters, such as a table cell that has only a number."""
    omitted_kinds: set[Permission]
    """The kinds of content that the model does not see if only `prose` is sent."""


async def plan_sections(policy: StepPolicy, document: Document, text_range: Range) -> list[Section]:
    """Return the sections to send for `text_range` of `document`.

    They contain only prose, unless the step changes markup or needs the whole text.

    A short range is one section, unless the step declares `scope="sections"`. The list is empty if
    there is nothing to edit.
    """
    char_count = text_range[1] - text_range[0]
    classify = partial(_classify_segments, document, text_range)
    segments, wordless_segments, omitted_kinds = await run_cpu_bound(char_count, classify)
    is_long = estimate_tokens(document.source[slice(*text_range)]) > MAX_SINGLE_CALL_TOKENS
    has_only_paragraphs = not (omitted_kinds or wordless_segments) and all(
        segment.role == "paragraph" for segment in segments
    )
    if has_only_paragraphs and not is_long:
        # No classifier call is needed, because its answer would not change the passage.
        is_whole_text = policy.is_known_whole_text
    else:
        is_whole_text = await policy.requires_whole_text()
    if not has_only_paragraphs:
        omitted_kinds.add("layout")
    has_markup = await policy.requires_markup(omitted_kinds) or is_whole_text
    if has_markup:
        segments = await run_cpu_bound(
            char_count,
            lambda: split_into_blocks(document, *_get_body_range(policy, document, text_range)),
        )
    elif wordless_segments and await policy.requires_wordless_segments(omitted_kinds):
        segments = sorted([*segments, *wordless_segments], key=lambda segment: segment.start)
    if not segments:
        return []
    if is_whole_text or not (is_long or policy.is_scope_declared):
        return [Section(document, segments, has_markup)]
    return await run_cpu_bound(
        char_count, partial(split_into_sections, document, segments, has_markup)
    )


def plan_shortening(
    policy: StepPolicy, limits: Sequence[LengthLimit], document: Document, *, is_entry: bool
) -> StepPolicy | None:
    """Return a policy that shortens `document` to fit `limits`, or None if it is not to be cut.

    None means that `document` already fits, or that the step forbids shortening. `is_entry` is
    whether `document` is one string of a structured file, such as a JSON value.
    """
    allowed_fraction = min(
        limit.max_length / max(1, limit.measure_document(document)) for limit in limits
    )
    if allowed_fraction >= 1 or not policy.may_shorten_for_limits:
        return None
    # Every call shows a one-paragraph entry in full, so such an entry can stay in its batch.
    if is_entry and _is_one_short_paragraph(document):
        return policy.with_shortening(requires_whole_text=False)
    fits_one_call = estimate_tokens(document.source) <= MAX_SINGLE_CALL_TOKENS
    return policy.with_shortening(
        requires_whole_text=fits_one_call or allowed_fraction < _MIN_SECTIONED_FRACTION
    )


async def plan_review_ranges(policy: StepPolicy, document: Document) -> list[Range]:
    """Return the ranges of `document` that are each reviewed in one call.

    A long text is reviewed in sections, unless the criteria of `policy` concern the whole text.

    Sections without prose are omitted, unless no section has any.
    """
    full_range = (0, len(document.source))
    is_long = estimate_tokens(document.source) > MAX_SINGLE_CALL_TOKENS
    if not is_long or await policy.requires_whole_text():
        return [full_range]

    def split_document() -> list[Section]:
        blocks = split_into_blocks(document, *full_range)
        return split_into_sections(document, blocks, has_markup=True)

    ranges = [section.range for section in await run_cpu_bound(full_range[1], split_document)]
    prose_ranges = [
        (start, end) for start, end in ranges if LETTER.search(document.prose, start, end)
    ]
    return prose_ranges or [full_range]


def _is_one_short_paragraph(document: Document) -> bool:
    length = len(document.source)
    segment_ranges = [(segment.start, segment.end) for segment in document.segments]
    return segment_ranges == [(0, length)] and length < _MAX_BATCHED_PARAGRAPH_CHARS


def _classify_segments(document: Document, text_range: Range) -> _ClassifiedSegments:
    """Divide the non-blank segments in `text_range`, stripped, by whether they contain words."""
    prose_segments: list[Segment] = []
    wordless_segments: list[Segment] = []
    for segment in clip_segments(document.segments, *text_range):
        start, end = strip_range(document.source, segment.start, segment.end)
        if start >= end:
            continue
        stripped_segment = segment.with_range(start, end)
        if document.has_words(stripped_segment):
            prose_segments.append(stripped_segment)
        else:
            wordless_segments.append(stripped_segment)
    omitted_kinds = _find_omitted_span_kinds(document, prose_segments, text_range)
    wordless_texts = (document.prose[segment.start : segment.end] for segment in wordless_segments)
    if any(character.isdigit() for text in wordless_texts for character in text):
        omitted_kinds.add("numbers")
    return _ClassifiedSegments(prose_segments, wordless_segments, omitted_kinds)


def _find_omitted_span_kinds(
    document: Document, segments: Sequence[Segment], text_range: Range
) -> set[Permission]:
    """Return the kinds of the non-empty spans in `text_range` that start outside `segments`."""
    kinds: set[Permission] = set()
    index = 0
    for span in document.get_spans_in_range(*text_range):
        while index < len(segments) and segments[index].end <= span.start:
            index += 1
        is_inside_segment = index < len(segments) and segments[index].start <= span.start
        if span.start < span.end and not is_inside_segment:
            kinds.add("layout" if span.kind == "syntax" else span.kind)
    return kinds


def _get_body_range(policy: StepPolicy, document: Document, text_range: Range) -> Range:
    """Shrink `text_range` to exclude the byte order mark, front matter and partly covered spans.

    Front matter is excluded even from a summary, unless the step changes front matter.
    """
    start, end = text_range
    if document.source.startswith("\ufeff"):
        start = max(start, 1)
    for span in document.spans:
        if span.kind == "front_matter" and not policy.may_change_spans("front_matter"):
            start = max(start, span.end)
        elif span.start < start < span.end or _is_leading_indented_code(document, span, start):
            start = span.end
        elif span.start < end < span.end:
            end = span.start
    return min(start, end), end


def _is_leading_indented_code(document: Document, span: Span, start: int) -> bool:
    """Return whether `span` is indented code that a passage from `start` would begin with.

    Passages are stripped, so the block would lose the indentation that makes it code.
    """
    return (
        span.kind == "code"
        and span.ends_segment
        and 0 < span.start - start < _MAX_CODE_INDENT_CHARS
        and document.source[start : span.start].isspace()
        and bool(document.get_line_prefix(span.start))
    )
