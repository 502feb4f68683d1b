"""Splits Markdown, HTML or plain text into segments of prose, and serializes edited segments.

A span is a range that is not prose, such as a tag or code. A pair is an opening and a closing span,
such as `<b>` and `</b>`. A masked span has each character replaced by a sentinel. An escaper is a
function that escapes prose for the syntax that encloses it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from propcache import cached_property

from redraft.formats.markup.markdown import LINK_DEFINITION, escape_table_cell, normalize_link_label
from redraft.formats.markup.spans import (
    BLANK_LINE,
    Escaper,
    SegmentRole,
    Span,
    get_spans_starting_in,
    mask_spans,
)
from redraft.formats.registry import MARKUP_FORMATS
from redraft.protocol.formats import Format
from redraft.text.words import INVISIBLE_SENTINEL, LETTER, Range, detect_line_ending, strip_range

_LINE_BREAK = re.compile(r"(?:\r\n?|\n)[ \t]*+")
_BLOCK_QUOTE_LINE_BREAK = re.compile(r"(?:\r\n?|\n)[ \t>]*+")
_LEADING_QUOTE_MARKERS = re.compile(r"[ \t]*+[\r\n][\s>]*+")
_TOP_LEVEL_BLOCK_END = re.compile(r"\s*+\Z|(?:[ \t]*+(?:\r\n?+|\n)){2,}+\S")
_INVISIBLE_CHARACTERS = f"{INVISIBLE_SENTINEL} \t\r\n"
_MAX_LINE_PREFIX_LENGTH = 200

_SpanGroup = list[Span]
"""The spans of one pair, in order: the opening span, any middle spans, and the closing span."""


def find_spans(text: str, format: Format, *, is_fragment: bool = False) -> list[Span]:
    """Return the sorted spans of `text`. If `is_fragment`, `text` is only part of a document."""
    return MARKUP_FORMATS[format].load_span_finder()(text, is_fragment=is_fragment)


@dataclass(slots=True, frozen=True)
class Segment:
    """A range of prose that is edited as a unit, such as a paragraph, a cell or an `alt` value."""

    start: int
    end: int
    role: SegmentRole
    escaper: Escaper | None = None

    def with_range(self, start: int, end: int) -> Segment:
        return Segment(start, end, self.role, self.escaper)


class Document:
    """A parsed text: its source, its spans, and the segments between the spans."""

    allows_numbered_arguments = True
    """Whether an edit may reorder printf arguments by numbering them, as in `%2$s`."""

    def __init__(self, source: str, format: Format) -> None:
        self.source = source
        self.format: Format = format
        self.format_spec = MARKUP_FORMATS[format]
        self.spans = find_spans(source, format)
        self.prose = mask_spans(source, self.spans)
        """`source` with its spans masked. Both have the same offsets."""
        self.segments = list(self._find_segments())

    def get_spans_in_range(self, start: int, end: int) -> list[Span]:
        """Return the spans that start in `range(start, end)`, wherever they end."""
        return get_spans_starting_in(self.spans, start, end)

    @cached_property
    def link_labels(self) -> frozenset[str]:
        """The normalized labels of the document's link definitions."""
        matches = (
            LINK_DEFINITION.match(self.source, span.start)
            for span in self.spans
            if span.kind == "links" and span.ends_segment
        )
        return frozenset(normalize_link_label(match["label"]) for match in matches if match)

    @cached_property
    def line_ending(self) -> str:
        return detect_line_ending(self.source)

    def has_words(self, segment: Segment) -> bool:
        """Return whether `segment` has a letter outside its spans."""
        return bool(LETTER.search(self.prose, segment.start, segment.end))

    def is_removable(self, segment: Segment) -> bool:
        """Return whether `segment` is a top-level paragraph, which no other block depends on."""
        return (
            segment.role == "paragraph"
            and bool(_TOP_LEVEL_BLOCK_END.match(self.source, segment.end))
            and not self.get_line_prefix(segment.start)
        )

    def read_segment(self, segment: Segment) -> str:
        """Return the text of `segment` with LF line endings, and no indents or quote markers."""
        text = self.source[segment.start : segment.end]
        if "\n" in text or "\r" in text:
            return self._get_line_break_pattern(segment).sub("\n", text)
        return text

    def serialize_segment(self, segment: Segment, text: str) -> str:
        """Return the source for `text` at `segment`. This is the inverse of `read_segment`."""
        if "\n" not in text and segment.escaper is None:
            return text
        text = self._restore_line_breaks(segment, text)
        original_text, escaper = self.source[segment.start : segment.end], segment.escaper
        # If `original_text` has an unescaped special character, `segment` needs no escaping.
        return escaper(text) if escaper and escaper(original_text) == original_text else text

    def get_line_prefix(self, offset: int) -> str:
        """Return the source between the start of the line and `offset`, up to a length limit."""
        preceding_text = self.source[max(0, offset - _MAX_LINE_PREFIX_LENGTH) : offset]
        line_start = max(preceding_text.rfind("\n"), preceding_text.rfind("\r")) + 1
        return preceding_text[line_start:].lstrip("\ufeff")

    def _restore_line_breaks(self, segment: Segment, text: str) -> str:
        """Return `text` with the line ending and indentation of `segment` at each line break.

        If `segment` is a single line and is neither a paragraph nor an item, join the lines of
        `text` with spaces instead.
        """
        lines = text.split("\n")
        if len(lines) == 1:
            return text
        pattern = self._get_line_break_pattern(segment)
        line_breaks = pattern.findall(self.source, segment.start, segment.end)
        if not line_breaks and segment.role not in ("paragraph", "item"):
            return " ".join(filter(None, map(str.strip, lines)))
        if len(line_breaks) != len(lines) - 1:
            default_line_break = line_breaks[0] if line_breaks else self._build_line_break(segment)
            line_breaks = [
                default_line_break if line else default_line_break.rstrip(" \t")
                for line in lines[1:]
            ]
        return lines[0] + "".join(map(str.__add__, line_breaks, lines[1:], strict=True))

    def _build_line_break(self, segment: Segment) -> str:
        """Return the line ending and the indentation that continue `segment` on a new line."""
        prefix = self.get_line_prefix(segment.start)
        if self.format_spec.has_block_markers and not LETTER.search(prefix):
            return self.line_ending + re.sub(r"[^>\t]", " ", prefix)
        return self.line_ending + prefix[: len(prefix) - len(prefix.lstrip())]

    def _get_line_break_pattern(self, segment: Segment) -> re.Pattern[str]:
        """Return the pattern of a line ending and its indent, including `>` in a block quote."""
        is_in_block_quote = (
            self.format_spec.has_block_markers
            and self.get_line_prefix(segment.start).lstrip(" \t-*+")[:1] == ">"
        )
        return _BLOCK_QUOTE_LINE_BREAK if is_in_block_quote else _LINE_BREAK

    def _find_segments(self) -> Iterator[Segment]:
        """Split the source at the spans that end a segment, and then at blank lines."""
        start = 1 if self.source.startswith("\ufeff") else 0
        role: SegmentRole = "item" if self.format_spec.is_tag_based else "paragraph"
        escaper, inline_spans = None, []
        end_marker = Span("layout", len(self.source), len(self.source), ends_segment=True)
        for span in [*self.spans, end_marker]:
            if not span.ends_segment:
                inline_spans.append(span)
                continue
            if span.start > start:
                block = Segment(start, span.start, role, escaper)
                yield from self._split_at_blank_lines(block, inline_spans)
            # A `<br>` does not end the cell of a Markdown table.
            if not (span.kind == "tags" and escaper is escape_table_cell):
                role, escaper = span.role or "item", span.escaper
            start, inline_spans = max(start, span.end), []

    def _split_at_blank_lines(self, block: Segment, spans: list[Span]) -> Iterator[Segment]:
        """Yield the segments of each paragraph of `block`. `spans` are its inline spans."""
        start, first_index = block.start, 0
        separator_ranges = [
            match.span() for match in BLANK_LINE.finditer(self.prose, block.start, block.end)
        ]
        for end, next_start in [*separator_ranges, (block.end, block.end)]:
            end_index = first_index
            while end_index < len(spans) and spans[end_index].start < end:
                end_index += 1
            paragraph = block.with_range(start, end)
            yield from self._strip_outer_markup(paragraph, spans[first_index:end_index])
            start, first_index = next_start, end_index

    def _strip_outer_markup(self, paragraph: Segment, spans: list[Span]) -> Iterator[Segment]:
        """Yield the segments of `paragraph`, without enclosing pairs and unmatched edge spans."""
        groups_by_start, groups_by_end = _index_span_groups(spans)
        pending_segments = [paragraph]
        while pending_segments:
            segment = pending_segments.pop()
            start, end = self._trim_range(segment.start, segment.end)
            if start >= end:
                continue
            group = groups_by_start.get(start)
            if not (group and _is_outer_markup(group, start, end)):
                group = groups_by_end.get(end)
                if not (group and _is_outer_markup(group, start, end)):
                    if self.prose[start:end].strip(_INVISIBLE_CHARACTERS):
                        yield segment.with_range(start, end)
                    continue
            inner_segments, context_segment = [], segment
            for span in group:
                inner_segments.append(context_segment.with_range(start, span.start))
                start, context_segment = span.end, _apply_span_context(span, segment)
            inner_segments.append(context_segment.with_range(start, end))
            pending_segments += reversed(inner_segments)

    def _trim_range(self, start: int, end: int) -> Range:
        """Shrink the range past whitespace, and past the `>` of its first and last lines."""
        source = self.source
        if self.format_spec.has_block_markers and start < end:
            # Only the range's edges are read, because this method runs once per nesting level.
            if leading_markers := _LEADING_QUOTE_MARKERS.match(source, start, end):
                start = leading_markers.end()
            marker_start = end
            while marker_start > start and source[marker_start - 1] in " \t>":
                marker_start -= 1
            if marker_start > start and source[marker_start - 1] == "\n":
                end = marker_start
        return strip_range(source, start, end)


def _apply_span_context(span: Span, segment: Segment) -> Segment:
    """Return `segment` with the role and the escaper that apply to the prose after `span`."""
    if span.nesting < 0:
        return segment
    role = span.role or ("item" if segment.role == "paragraph" else segment.role)
    inner_escaper, outer_escaper = span.escaper, segment.escaper
    escaper = (
        _EscaperChain.combine(inner_escaper, outer_escaper)
        if inner_escaper and outer_escaper
        else inner_escaper or outer_escaper
    )
    return Segment(segment.start, segment.end, role, escaper)


@dataclass(slots=True, frozen=True)
class _EscaperChain:
    """A composition of `escapers`, innermost first. Each escaper runs once at any nesting depth."""

    escapers: tuple[Escaper, ...]

    @classmethod
    def combine(cls, inner_escaper: Escaper, outer_escaper: Escaper) -> _EscaperChain:
        outer_escapers = (
            outer_escaper.escapers if isinstance(outer_escaper, cls) else (outer_escaper,)
        )
        return cls(tuple(dict.fromkeys((inner_escaper, *outer_escapers))))

    def __call__(self, text: str) -> str:
        for escaper in self.escapers:
            text = escaper(text)
        return text


def _index_span_groups(spans: list[Span]) -> tuple[dict[int, _SpanGroup], dict[int, _SpanGroup]]:
    """Return the group of each paired span, indexed by the span's start and by its end.

    Unlike other pairs, those of ICU plural and select messages are omitted.
    """
    groups_by_start: dict[int, _SpanGroup] = {}
    groups_by_end: dict[int, _SpanGroup] = {}
    open_groups: dict[str, list[_SpanGroup]] = {}
    for span in spans:
        # The branches of an ICU message stay in the segment of their sentence.
        if not span.pair_name or span.pair_name in ("choice", "branch"):
            continue
        stack = open_groups.setdefault(span.pair_name, [])
        if span.nesting > 0 or not stack:
            stack.append([])
        groups_by_start[span.start] = groups_by_end[span.end] = stack[-1]
        stack[-1].append(span)
        if span.nesting < 0:
            stack.pop()
    return groups_by_start, groups_by_end


def _is_outer_markup(group: _SpanGroup, start: int, end: int) -> bool:
    """Return whether `group` spans exactly `start` to `end`, or is an incomplete pair inside."""
    first_span, last_span = group[0], group[-1]
    if first_span.start < start or last_span.end > end:
        return False
    is_complete_pair = first_span.nesting > 0 > last_span.nesting
    return not is_complete_pair or (first_span.start, last_span.end) == (start, end)
