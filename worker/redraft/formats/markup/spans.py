"""Spans: the ranges of a text that are not prose, such as code, tags and link targets.

A segment is a range of prose that is edited as a unit, such as a paragraph. Its role is its type.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Literal

from redraft.protocol.errors import InvalidRequest
from redraft.text.words import INVISIBLE_SENTINEL, WORD_SENTINEL, apply_edits

SpanKind = Literal[
    "layout", "code", "links", "mail", "tags", "maths", "placeholders", "front_matter", "syntax"
]
SegmentRole = Literal["paragraph", "item", "heading", "cell", "label"]
Escaper = Callable[[str], str]
"""Escapes prose for the syntax that encloses it, such as a quoted attribute value."""
ProseRange = tuple[int, int, Escaper | None]
"""The start, end and escaper of prose that is embedded in syntax."""

BLANK_LINE = re.compile(r"(?:\r\n?+|\n)[ \t]*+(?:\r\n?+|\n)")
MIN_SPAN_LIMIT = 700_000
"""A text of any length may have this many spans."""
_MIN_CHARACTERS_PER_SPAN = 3
_START_KEY = attrgetter("start")
_RANGE_KEY = attrgetter("start", "end")


@dataclass(slots=True)
class Span:
    """A range of a text that is not prose. It may be empty, to mark a segment boundary."""

    kind: SpanKind
    start: int
    end: int
    ends_segment: bool = False
    """Whether the span ends the preceding segment. A code block does, and inline code does not."""
    pair_name: str = ""
    """The name that an opening span shares with its closing span, or "" if it is unpaired."""
    nesting: int = 0
    """The change in nesting depth: 1 for an opening span, -1 for a closing span, or else 0."""
    comparison_key: str | None = None
    """The value that checks compare. If None, checks compare the span's source text."""
    content: str | None = None
    """The part that a conversion to another format must preserve, such as a link's target."""
    role: SegmentRole | None = None
    """The role of the prose that follows the span."""
    escaper: Escaper | None = None
    """The escaper for the prose that follows the span."""

    @property
    def is_word(self) -> bool:
        """Whether the span has the function of a word in its sentence, as a URL does."""
        return not (self.ends_segment or self.pair_name or self.kind == "layout")


class SpanCollector:
    """Collects the spans of `text`. If spans overlap, the span added first has precedence."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._spans: list[Span] = []
        self._coverage_mask = bytearray(len(text) + 1)
        """1 at each offset that a span covers."""

    def is_covered(self, offset: int) -> bool:
        return self._coverage_mask[offset] == 1

    def add(self, span: Span) -> None:
        """Add each uncovered part of `span`. An empty `span` inside another span is dropped."""
        coverage_mask, start = self._coverage_mask, span.start
        if start == span.end and not (coverage_mask[start] and start and coverage_mask[start - 1]):
            self._spans.append(span)
        while (start := coverage_mask.find(0, start, span.end)) >= 0:
            end = coverage_mask.find(1, start, span.end)
            if end < 0:
                end = span.end
            is_whole_span = (start, end) == (span.start, span.end)
            self._spans.append(span if is_whole_span else replace(span, start=start, end=end))
            coverage_mask[start:end] = b"\1" * (end - start)
        if len(self._spans) > MIN_SPAN_LIMIT:
            check_span_count(len(self._spans), self.text)

    def add_around_prose(self, span: Span, prose_ranges: Iterable[ProseRange]) -> None:
        """Add the parts of `span` outside `prose_ranges`, such as a tag without its `alt` value.

        The parts form a pair, and the sum of their `nesting` values equals `span.nesting`. Each
        prose range gets the role "label". If there are no `prose_ranges`, `span` is added
        unchanged.
        """
        start, pair_name = span.start, span.pair_name or "quotes"
        nesting = 1 if span.nesting >= 0 else 0
        for prose_start, prose_end, escaper in prose_ranges:
            part = replace(span, start=start, end=prose_start, pair_name=pair_name, nesting=nesting)
            part.role, part.escaper = "label", escaper
            self.add(part)
            start, nesting = prose_end, 0
        if start > span.start:
            nesting = 0 if span.nesting > 0 else -1
            span = replace(span, start=start, pair_name=pair_name, nesting=nesting)
        self.add(span)

    def get_sorted_spans(self) -> list[Span]:
        self._spans.sort(key=_RANGE_KEY)
        return self._spans


def check_span_count(span_count: int, text: str) -> None:
    """Raise `InvalidRequest` if `span_count` exceeds the memory-based limit for `len(text)`."""
    max_span_count = max(MIN_SPAN_LIMIT, len(text) // _MIN_CHARACTERS_PER_SPAN)
    if span_count > max_span_count:
        raise InvalidRequest(
            f"the text exceeds the limit of {max_span_count:,} markup elements; "
            "split the text into multiple jobs"
        )


def get_spans_starting_in(spans: list[Span], start: int, end: int) -> list[Span]:
    """Return the spans whose start is in `range(start, end)`. `spans` must be sorted."""
    first_index = bisect_left(spans, start, key=_START_KEY)
    return spans[first_index : bisect_left(spans, end, key=_START_KEY)]


def mask_spans(text: str, spans: Iterable[Span]) -> str:
    """Replace each character of `spans` with a sentinel, so that all offsets are preserved.

    The sentinel is `WORD_SENTINEL` if the span `is_word`, and otherwise `INVISIBLE_SENTINEL`.
    """
    edits = (
        (
            span.start,
            span.end,
            (WORD_SENTINEL if span.is_word else INVISIBLE_SENTINEL) * (span.end - span.start),
        )
        for span in spans
    )
    return apply_edits(text, edits)


def create_escaper(character: str, replacement: str) -> Escaper:
    """Return an escaper that replaces `character`, unless it is backslash-escaped."""
    pattern = re.compile(rf"(\\.)|{re.escape(character)}", re.DOTALL)
    return lambda text: pattern.sub(lambda match: match[1] or replacement, text)
