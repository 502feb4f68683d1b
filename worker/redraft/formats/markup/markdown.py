"""The parser of Markdown and its dialects. Everything that is not a text event becomes a span.

A span is a range that is not prose. A segment is a range of prose that is edited as a unit, and its
role is its type, such as "heading". A fragment is a part of a document, such as a model's reply.
"""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from redraft.formats.markup.attributes import BACKSLASH_ESCAPERS
from redraft.formats.markup.commonmark import parse_dialect_events, replace_lone_carriage_returns
from redraft.formats.markup.directives import add_directives
from redraft.formats.markup.front_matter import add_front_matter
from redraft.formats.markup.scanner import ScannerOptions, SyntaxScanner, finalize_spans
from redraft.formats.markup.spans import (
    MIN_SPAN_LIMIT,
    ProseRange,
    SegmentRole,
    Span,
    SpanCollector,
    check_span_count,
    create_escaper,
)
from redraft.text.words import (
    WORD_SENTINEL,
    Edit,
    apply_edits,
    collapse_whitespace,
    contains_any,
    strip_range,
)

LINK_DEFINITION = re.compile(
    r"""\[(?P<label>[^\[\]^][^\[\]]*+)\]:\s*+(?P<target>\S++)"""
    r"""(?:[ \t]++(?P<title>"[^"\n]++"|'[^'\n]++'))?"""
)
escape_table_cell = create_escaper("|", "\\|")

_SCANNER_OPTIONS = ScannerOptions(has_markdown_syntax=True)
_BLOCK_OPENING = re.compile(r"\ufeff? *+(?:[-+#>:=!?/<]|\d++[.)]|export |import )| {4}")
_DELIMITER_LENGTHS = {"Emphasis": 1, "Strong": 2, "Strikethrough": 2}
_ROLES_BY_TAG: dict[str, SegmentRole] = {
    "Heading": "heading",
    "TableCell": "cell",
    "DefinitionListTitle": "label",
}
_INLINE_LINK_TITLE = re.compile(r"""\s(?P<title>"[^"]++"|'[^']++')\s*+\)\Z""")
_MYST_ROLE_WITH_LABEL = re.compile(r"`([^`<>]+?)(?<!\s)\s*+<[^`<>]++>`")
# The delimiters `==`, `^^` and `||` of some dialects, and the backslashes that escape a symbol.
_DIALECT_DELIMITER_OR_ESCAPE = re.compile(
    r"(?:==|\^\^|\|\|)(?:(?<!\S..)(?=\w)|(?<=\w..)(?!\w))|\\{1,100}(?=[!-/:-@\[-`{-~])"
)
# A shortcut link such as `[label]` stays prose, because editing it depends on its definition.
_LINK_TYPES_WITH_TARGET = ("Inline", "Reference")


def find_markdown_spans(text: str, *, is_fragment: bool = False) -> list[Span]:
    """Return the sorted spans of `text`. In a fragment, a single numbered item is not a list."""
    collector = SpanCollector(text)
    if not _may_contain_markup(text):
        SyntaxScanner(collector, _SCANNER_OPTIONS).scan()
        return finalize_spans(collector)
    body_start = add_front_matter(collector) or (1 if text.startswith("\ufeff") else 0)
    commonmark_spans = _CommonMarkSpans(text, body_start, is_fragment)
    # Syntax that opens outside code can contain code, as a comment can, so it is added first.
    code_and_link_spans = sorted(
        [*commonmark_spans.code_spans, *commonmark_spans.link_spans], key=lambda span: span.start
    )
    masked_text = replace_lone_carriage_returns(
        apply_edits(text, _build_mask_edits(code_and_link_spans))
    )
    add_directives(collector, masked_text)
    SyntaxScanner(collector, _SCANNER_OPTIONS, masked_text).scan(body_start)
    for span in code_and_link_spans:
        collector.add_around_prose(span, _find_embedded_prose(text, span))
    for span in commonmark_spans.layout_spans:
        collector.add(span)
    for match in _DIALECT_DELIMITER_OR_ESCAPE.finditer(masked_text):
        comparison_key = "" if match[0][0] == "\\" else None
        collector.add(Span("layout", *match.span(), comparison_key=comparison_key))
    return finalize_spans(collector)


def normalize_link_label(label: str) -> str:
    return collapse_whitespace(label.casefold())


def _may_contain_markup(text: str) -> bool:
    """Return False if `text` contains only plain paragraphs, which need no CommonMark parser."""
    return contains_any(text, "*_`~[|\\\t=^") or any(
        _BLOCK_OPENING.match(line) or line.endswith("  ") for line in text.splitlines() if line
    )


def _escape_link_text(text: str) -> str:
    """Escape the square brackets of `text` if they are unbalanced."""
    return text if text.count("[") == text.count("]") else re.sub(r"(?<!\\)([\[\]])", r"\\\1", text)


def _build_mask_edits(spans: list[Span]) -> Iterator[Edit]:
    """Yield the edits that mask the sorted `spans`, skipping each nested span."""
    masked_end = 0
    for span in spans:
        if span.start >= masked_end:
            masked_end = span.end
            yield span.start, span.end, WORD_SENTINEL * (span.end - span.start)


def _find_embedded_prose(text: str, span: Span) -> Iterator[ProseRange]:
    """Yield the title in a link span, or the label in a MyST role such as {ref}`label <target>`.

    The result is `(start, end, escaper)`. The escaper is None if the text needs no escaping.
    """
    if span.kind == "code":
        role_match = _MYST_ROLE_WITH_LABEL.fullmatch(text, span.start, span.end)
        if role_match and text[span.start - 1 : span.start] == "}":
            yield *role_match.span(1), None
        return
    if span.ends_segment:
        match = LINK_DEFINITION.match(text, span.start, span.end)
    else:
        match = _INLINE_LINK_TITLE.search(text, span.start, span.end)
    if match and match["title"]:
        start, end = match.span("title")
        yield start + 1, end - 1, BACKSLASH_ESCAPERS[text[start]]


class _CommonMarkSpans:
    """Converts the CommonMark events of `text[body_start:]` into three lists of spans."""

    def __init__(self, text: str, body_start: int, is_fragment: bool) -> None:
        self.code_spans: list[Span] = []
        self.link_spans: list[Span] = []
        self.layout_spans: list[Span] = []
        self._text = text
        self._open_blocks: list[str] = []
        self._open_link_types: list[str] = []
        self._content_end = body_start
        """The end of the last text, code or inline delimiter."""
        self._is_in_segment = False
        self._list_item_count = 0
        for event in parse_dialect_events(text, body_start):
            self._handle_event(*event)
            span_count = len(self.layout_spans) + len(self.code_spans) + len(self.link_spans)
            if span_count > MIN_SPAN_LIMIT:
                check_span_count(span_count, text)
        self._add_block_syntax(len(text))
        # In a fragment such as a reply, "3. Mai" is a date, unless more list items follow.
        if is_fragment and self._list_item_count == 1:
            self.layout_spans = [
                span
                for span in self.layout_spans
                if not (span.ends_segment and text[span.start : span.end][:1].isdigit())
            ]

    def _handle_event(self, name: str, tag: str, details: Any, start: int, end: int) -> None:
        """Add the spans for one event. The parameters are the fields of `Event`."""
        text = self._text
        if tag in _DELIMITER_LENGTHS:
            self._add_inline_delimiter(tag, start, end, is_opening=name == "Start")
        elif tag in ("Link", "Image") and name == "Start":
            self._open_link(details["link_type"], start, end)
        elif tag in ("Link", "Image"):
            self._close_link(end)
        elif tag and name == "Start":
            self._open_block(tag, start)
        elif tag:
            self._close_block(tag, details, start, end)
        elif self._open_blocks[-1:] == ["CodeBlock"]:
            pass
        elif name in ("HardBreak", "Rule", "TaskListMarker"):
            self._is_in_segment = False
        elif name != "SoftBreak":
            # The range of an escaped character excludes its backslash.
            is_escaped = text[start - 1 : start] == "\\" and start > self._content_end
            self._record_content(start - 1 if is_escaped else start, end)
            if name == "Code":
                content = text[start:end].strip("`").strip()
                self.code_spans.append(Span("code", start, end, content=content))

    def _record_content(self, start: int, end: int) -> None:
        """Advance `_content_end` past the inline content from `start` to `end`.

        If the content starts a segment, first add the preceding block syntax, and an empty span
        that has the segment's role.
        """
        if not self._is_in_segment:
            self._add_block_syntax(start)
            blocks = self._open_blocks
            default_role: SegmentRole = "paragraph" if blocks == ["Paragraph"] else "item"
            boundary_span = Span("layout", start, start, ends_segment=True, comparison_key="")
            boundary_span.role = _ROLES_BY_TAG.get(blocks[-1] if blocks else "", default_role)
            if boundary_span.role == "cell":
                boundary_span.escaper = escape_table_cell
            self.layout_spans.append(boundary_span)
        self._is_in_segment, self._content_end = True, max(end, self._content_end)

    def _add_block_syntax(self, end: int) -> None:
        """Add the block markers and link definitions between the last content and `end`."""
        text, start = self._text, self._content_end
        if end <= start or text[start:end].isspace():
            return
        for definition in LINK_DEFINITION.finditer(text, start, end):
            self.link_spans.append(
                Span("links", *definition.span(), ends_segment=True, content=definition["target"])
            )
            self._add_block_markers(start, definition.start())
            start = definition.end()
        self._add_block_markers(start, end)

    def _add_block_markers(self, start: int, end: int) -> None:
        """Add the range, without surrounding whitespace, as a layout span that ends a segment."""
        start, end = strip_range(self._text, start, end)
        if start < end:
            self.layout_spans.append(Span("layout", start, end, ends_segment=True))

    def _open_block(self, tag: str, start: int) -> None:
        """Push the block `tag`. For a table row, add an empty span at its start."""
        self._is_in_segment = False
        self._open_blocks.append(tag)
        if tag == "Item":
            self._list_item_count += 1
        elif tag in ("TableHead", "TableRow"):
            self._add_block_syntax(start)
            start = self._content_end = max(start, self._content_end)
            self.layout_spans.append(
                Span("layout", start, start, ends_segment=True, pair_name="tr", comparison_key="")
            )

    def _close_block(self, tag: str, details: Any, start: int, end: int) -> None:
        """Pop the block `tag`. For a code block, add one span that covers the block."""
        self._is_in_segment = False
        self._open_blocks.pop()
        if tag == "CodeBlock":
            start, end = strip_range(self._text, start, end)
            self._add_block_syntax(start)
            lines = self._text[start:end].splitlines()
            code_lines = lines if details == "Indented" else lines[1:-1]
            content = textwrap.dedent("\n".join(code_lines))
            self.code_spans.append(Span("code", start, end, ends_segment=True, content=content))
            self._content_end = end

    def _add_inline_delimiter(self, tag: str, start: int, end: int, *, is_opening: bool) -> None:
        """Add the opening or closing delimiter of the element from `start` to `end`."""
        is_single_tilde = tag == "Strikethrough" and self._text[start + 1] != "~"
        length = 1 if is_single_tilde else _DELIMITER_LENGTHS[tag]
        start, end = (start, start + length) if is_opening else (end - length, end)
        self._record_content(start, end)
        nesting = 1 if is_opening else -1
        self.layout_spans.append(
            Span("layout", start, end, pair_name=tag, nesting=nesting, comparison_key=tag)
        )

    def _open_link(self, link_type: str, start: int, end: int) -> None:
        """Push `link_type`. If the link has a target, add a span for its `[` or `![`."""
        self._open_link_types.append(link_type)
        bracket_offset = self._text.find("[", start, start + len("!["))
        self._record_content(start, end if bracket_offset < 0 else bracket_offset + 1)
        if link_type in _LINK_TYPES_WITH_TARGET:
            span = Span("links", start, self._content_end, pair_name="link", nesting=1, content="")
            span.escaper = _escape_link_text
            self.link_spans.append(span)

    def _close_link(self, end: int) -> None:
        """Pop the link that ends at `end`. If it has a target, add a span from `]` to `end`."""
        link_type = self._open_link_types.pop()
        if link_type in _LINK_TYPES_WITH_TARGET:
            start = self._text.find("]", self._content_end, end)
            target_and_title = self._text[start + len("](") : end - 1].split()
            target = target_and_title[0] if target_and_title else ""
            self.link_spans.append(
                Span("links", start, end, pair_name="link", nesting=-1, content=target)
            )
        # The range of a collapsed link, `[label][]`, excludes its second pair of brackets.
        self._record_content(end, end + len("[]") if link_type == "Collapsed" else end)
