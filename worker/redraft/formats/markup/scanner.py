"""Finds the syntax that any text can contain: URLs, tags, templates, shortcodes and placeholders.

The parsers of Markdown, HTML and plain text each run `SyntaxScanner` with their own options.

To add syntax is to record it in the collector as a span, a range that is not prose. A segment is a
range of prose that is edited as a unit. Block syntax ends a segment, and inline syntax does not. A
region is everything from an opening to a closing delimiter, such as `<!-- … -->`. A range is
invalid if it opens mid-line and closes in a later paragraph, except in HTML.
"""

import html
import re
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from propcache import cached_property

from redraft.formats.markup.attributes import (
    BACKSLASH_ESCAPERS,
    ENTITY_ESCAPERS,
    find_prose_attributes,
)
from redraft.formats.markup.code_tokens import find_code_tokens
from redraft.formats.markup.message_syntax import PRINTF, find_icu_spans
from redraft.formats.markup.spans import BLANK_LINE, Span, SpanCollector, SpanKind, mask_spans
from redraft.formats.markup.tags import OPAQUE_ELEMENTS, TagReader, is_standard_html
from redraft.text.contacts import EMAIL_LIKE_PATTERN
from redraft.text.words import Range, contains_any

ENTITY = re.compile(r"&(?:#[xX]?[\da-fA-F]{1,7}|[a-zA-Z]\w{1,30});")

# Each key has a method `_scan_{key}`. Every quantifier is possessive or bounded, so that scanning
# takes linear time. The ASCII classes end a URL where Chinese text follows it without a space.
_OPENING_PATTERNS = {
    "url": (
        r"<[a-z][a-z+.-]++:[^\s<>]++>|\b(?:[a-z]{2,10}://|mailto:|www\.)"
        r"(?:[.,;:!?*_']*+(?:[\w/#%&=+~@$-]|\([^()\s]*+\)|(?<=[/=#_])[\u3040-\u9fff]++"
        r"|[\xc0-\u052f]))++"
    ),
    "email": rf"<{EMAIL_LIKE_PATTERN}>|{EMAIL_LIKE_PATTERN}",
    "region": r"<!--|<!\[CDATA\[|<[!?%|]|(?<!\w)%%(?![\w%])|\\begin\{[\w*]++\}"
    r"|\$\$|\\\(|\\\[(?=[^\[\]]{0,300}[=^_])",
    "tag": r"<",
    "braces": r"[$%#]?\{",
    "wiki_link": r"!?\[\[[^\[\]\n]++\]\]",
    "brackets": r"\[[^\[\]\n]{1,500}+\]",
    "link_target": r"\]\((?:[^()\n]|\([^()\n]*+\)){1,500}+\)",
    "inline_math": (
        r"(?<![\\\w$])\$(?![\s{])(?:(?!\d)|(?=[^$]{0,300}[=^_\\+]))"
        r"(?:[^$\n]|\n(?=[^$\n]*[\\^_=])){1,300}+(?<![\s\\])\$(?![\d{])"
    ),
    "printf": PRINTF,
    "entity": ENTITY.pattern,
}
# This lookahead rejects most positions before any of the alternatives is tried.
_OPENING_PREFIX = r"[<\[\]!{$%#&\\\n]|(?<!\w)(?:[a-z]{2,10}+:|www\.|(?<![.+-])[\w.+-]++@)"
_OPENING_GROUPS = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _OPENING_PATTERNS.items())
# A search holds the GIL until it matches, so the group `other` matches at every remaining prefix.
_OPENING_DELIMITER = re.compile(
    rf"(?={_OPENING_PREFIX})(?:{_OPENING_GROUPS}|(?P<other>[\s\S]))", re.ASCII
)
_REGIONS: dict[str, tuple[SpanKind, str]] = {
    "<!--": ("tags", "-->"),
    "<![CDATA[": ("tags", r"\]\]>"),
    "<!": ("tags", ">"),
    "<?": ("tags", ">"),
    "<|": ("placeholders", r"\|>"),
    "<%": ("placeholders", "%>"),
    "%%": ("tags", "%%"),
    "$$": ("maths", r"\$\$"),
    "\\(": ("maths", r"\\\)"),
    "\\[": ("maths", r"\\\]"),
}
"""For each opening delimiter, the kind of its span and the pattern of its closing delimiter."""
_BRACE = re.compile(r"[{}]")
# The names of the template blocks, shortcodes and components whose content is code.
_CODE_BLOCK_NAME = re.compile(
    r"(?i:raw|verbatim|highlight|comment|(?:source)?code(?:-?block|-toggle)?|mermaid|math|[kl]atex)"
)
_CODE_TEMPLATE_OPENING = re.compile(rf"\{{[{{%][<%-]?\s*+({_CODE_BLOCK_NAME.pattern})(?![\w-])")
# In each of these closing delimiters, group 1 is the name of the block.
_LATEX_ENVIRONMENT_CLOSING = re.compile(r"\\end(\{[\w*]++\})")
_TAG_CLOSING = re.compile(r"</([\w:.-]++)\s*+>", re.IGNORECASE)
_CODE_TEMPLATE_CLOSING = re.compile(
    rf"\{{[{{%][<%-]?\s*+(?:end|/\s*+)({_CODE_BLOCK_NAME.pattern})\s*+[>%-]?[%}}]\}}"
)
_SHORTCODE_CLOSING = re.compile(r"\[/([a-z][\w-]*+)\]")
_NO_TRANSLATE_ATTRIBUTE = re.compile(
    r"""\stranslate=["']?no|\sclass=["'][^"']*\b(?:notranslate|mermaid)\b"""
)
_TEMPLATE_STATEMENT = re.compile(
    r"\{%|\{\{[<%#/^]|\{\{-?\s*+(?:else|end|if|range|with)\b|\{/\*|\{#|<[%?]"
)
# Four or more plain words in braces are prose, because no template language has such a variable.
_PROSE_IN_BRACES = re.compile(r"\{(?:[^\W_]++(?:[-'’][^\W_]++)*+[,.;!?]?(?:\s++|(?=\}))){4,}+\}")
_ATTRIBUTE_LIST = re.compile(r"\{\s*+(?:[#.:]|[\w-]++=)")
_SHORTCODE = re.compile(
    r"\[(?P<slash>/?)(?P<name>[a-z][\w-]*+)(?P<attributes>\s[^\]]*=[^\]]*+|\s*+/)?\]"
)
# A callout, a footnote reference, a citation or an upper-case placeholder.
_BRACKETED_SYNTAX = re.compile(r"\[(?:[!^@]|-@|[A-Z]{2}[A-Z_\d]*+\]|[^\]]*; ?@)")
_BLOCK_MARKER_AT_END = re.compile(r"(?:>|(?<!\S)(?:[-*+]|\d++[.)]) ++)\Z")
_MAX_BLOCK_MARKER_LENGTH = 6
_MAX_INDENT_LENGTH = 200
_LINE_END_OR_TAG = re.compile(r"[ \t]*+(?:[\r\n<]|\Z)")


class ScannerOptions(NamedTuple):
    """The rules that differ between Markdown, HTML and plain text."""

    has_markup: bool = True
    """Whether `$math$` is recognized, elements can contain code, and syntax can end a segment."""
    has_markdown_syntax: bool = False
    """Whether backslash escapes, `](target)`, `%%` comments and attribute lists are recognized."""
    has_html_rules: bool = False
    """Whether syntax can always cross blank lines, an unclosed comment or code block extends to
    the end of the text as in a browser, and every `[name]` is a shortcode."""


class SyntaxScanner:
    """Adds the syntax in `collector.text` to `collector`.

    Opening delimiters are searched in `masked_text`, if given, so that masked code is skipped. Each
    `_scan_*` method takes a match of its pattern in `_OPENING_PATTERNS`, and returns the offset at
    which scanning resumes, or None if the match is not syntax.
    """

    def __init__(
        self, collector: SpanCollector, options: ScannerOptions, masked_text: str | None = None
    ) -> None:
        self._collector = collector
        self._text = collector.text
        self._masked_text = masked_text or collector.text
        self._options = options
        self._last_matches: dict[str, re.Match[str] | None] = {}
        self._closing_ranges: dict[re.Pattern[str], dict[str, list[Range]]] = {}
        self._printf_argument_count = 0
        self._printf_paragraph_end = 0
        self._last_block_end = -1

    def scan(self, offset: int = 0) -> None:
        """Add the spans that start at `offset` or later."""
        if not (contains_any(self._masked_text, "<{[%$\\&@/") or "www." in self._masked_text):
            return
        while match := _OPENING_DELIMITER.search(self._masked_text, offset):
            start, offset = match.span()
            if match.lastgroup == "other" or self._collector.is_covered(start):
                continue
            if self._options.has_markdown_syntax and self._text.endswith("\\", 0, start):
                offset = start + 1
                continue
            scan_method: Callable[[re.Match[str]], int | None] = getattr(
                self, f"_scan_{match.lastgroup}"
            )
            offset = scan_method(match) or start + 1

    def _add_span(self, span: Span) -> int:
        """Add `span`, and return its end."""
        self._collector.add(span)
        return span.end

    def _scan_url(self, match: re.Match[str]) -> int:
        kind: SpanKind = "mail" if "mailto:" in match[0][: len("<mailto:")] else "links"
        return self._add_span(Span(kind, *match.span(), content=match[0].strip("<>")))

    def _scan_email(self, match: re.Match[str]) -> int:
        return self._add_span(Span("mail", *match.span(), content=match[0].strip("<>")))

    def _scan_inline_math(self, match: re.Match[str]) -> int | None:
        return self._add_span(Span("maths", *match.span())) if self._options.has_markup else None

    def _scan_link_target(self, match: re.Match[str]) -> int | None:
        """Add a target that CommonMark rejects because it contains a space or a template."""
        if not self._options.has_markdown_syntax:
            return None
        return self._add_span(Span("links", *match.span()))

    def _scan_entity(self, match: re.Match[str]) -> int:
        """Add an entity. Its `comparison_key` is empty, because an edit may change an entity."""
        return self._add_span(Span("layout", *match.span(), comparison_key=""))

    def _scan_printf(self, match: re.Match[str]) -> int:
        """Add a directive. The key includes the argument number, so that `%s` can equal `%1$s`.

        Unnumbered directives are numbered from 1 in each paragraph. The key is `comparison_key`, by
        which an edit's spans are compared with the original's.
        """
        span = Span("placeholders", *match.span())
        if match["conversion"] and "(" not in match[0]:
            if span.start >= self._printf_paragraph_end:
                self._printf_argument_count = 0
                self._printf_paragraph_end = self._find_paragraph_end(span.start)
            if not (argument_specifier := match["position"]):
                self._printf_argument_count += 1
                argument_specifier = f"{self._printf_argument_count}$"
            span.comparison_key = f"%{argument_specifier}{match['conversion']}"
        return self._add_span(span)

    def _scan_region(self, match: re.Match[str]) -> int | None:
        """Add a comment, a declaration or math, from its opening to its closing delimiter."""
        opening_delimiter = match[0]
        if opening_delimiter == "%%" and not self._options.has_markdown_syntax:
            return None
        if opening_delimiter in _REGIONS:
            kind, closing_pattern = _REGIONS[opening_delimiter]
            end = self._find_closing_end(*match.span(), closing_pattern)
        else:
            kind, name = "maths", opening_delimiter.removeprefix("\\begin")
            end = self._find_named_closing_end(*match.span(), _LATEX_ENVIRONMENT_CLOSING, name)
        if end is None and opening_delimiter == "<!--" and self._options.has_html_rules:
            end = len(self._text)
        if end is None:
            return None
        return self._add_span(self._mark_if_block(Span(kind, match.start(), end)))

    def _scan_tag(self, match: re.Match[str]) -> int | None:
        """Add a tag around its prose attributes, or a whole element if it must not be edited."""
        if not (tag := self._tag_reader.read_tag(match.start(), self._is_valid_range)):
            return None
        if not self._options.has_markup:
            tag.ends_segment = False
        elif tag.nesting > 0 and self._is_opaque(tag) and (element := self._read_element(tag)):
            return self._add_span(element)
        elif not is_standard_html(tag):
            self._mark_if_block(tag)
        prose_ranges = find_prose_attributes(self._text, tag.start, tag.end, ENTITY_ESCAPERS)
        self._collector.add_around_prose(tag, prose_ranges)
        return tag.start + 1

    def _is_opaque(self, tag: Span) -> bool:
        """Return whether `tag` opens an element whose content must not be edited."""
        return bool(
            tag.pair_name in OPAQUE_ELEMENTS
            or _NO_TRANSLATE_ATTRIBUTE.search(self._text, tag.start, tag.end)
            or _CODE_BLOCK_NAME.fullmatch(tag.pair_name)
        )

    def _read_element(self, tag: Span) -> Span | None:
        """Return one span for the element that `tag` opens, or None if its end is unknown.

        With `has_html_rules`, an unclosed block element extends to the end of the text.
        """
        end = self._find_named_closing_end(tag.start, tag.end, _TAG_CLOSING, tag.pair_name)
        if end is None and not (tag.ends_segment and self._options.has_html_rules):
            return None
        kind: SpanKind = "maths" if tag.pair_name == "math" else "code"
        element = Span(kind, tag.start, end or len(self._text), tag.ends_segment)
        if tag.pair_name in ("pre", "code"):
            element.content = html.unescape(re.sub(r"<[^<>]*+>", "", self._text[tag.start : end]))
        return element if is_standard_html(tag) else self._mark_if_block(element)

    def _scan_braces(self, match: re.Match[str]) -> int | None:
        """Add an ICU message, a template's code block or statement, or a placeholder."""
        text, brace_start = self._text, match.end() - 1
        end = self._brace_ends.get(brace_start)
        if end is None or not self._is_valid_range(match.start(), end):
            return None
        if icu_spans := find_icu_spans(text, brace_start, self._brace_ends):
            for span in icu_spans:
                self._collector.add(span)
            return brace_start + 1
        span = Span("placeholders", match.start(), end)
        if opening_match := _CODE_TEMPLATE_OPENING.match(text, brace_start):
            code_end = self._find_named_closing_end(
                span.start, end, _CODE_TEMPLATE_CLOSING, opening_match[1]
            )
            # If the opening delimiter repeats before `code_end`, the block starts at the repeat.
            if code_end and text.find(opening_match[0], end, code_end) < 0:
                return self._add_span(self._mark_if_block(Span("code", span.start, code_end)))
        is_statement = _TEMPLATE_STATEMENT.match(text, brace_start)
        if is_statement or "\n" in text[brace_start:end]:
            self._mark_if_block(span)
        if _PROSE_IN_BRACES.fullmatch(text, span.start, end):
            span.ends_segment = False
            self._collector.add_around_prose(span, [(brace_start + 1, end - 1, None)])
            return brace_start + 1
        if self._options.has_markdown_syntax and _ATTRIBUTE_LIST.match(text, brace_start):
            is_at_line_end = _LINE_END_OR_TAG.match(text, end)
            span.ends_segment = bool(is_at_line_end and text[brace_start - 1] not in ")]")
        elif not is_statement:
            return self._add_span(span)
        prose_ranges = find_prose_attributes(text, brace_start, end, BACKSLASH_ESCAPERS)
        self._collector.add_around_prose(span, prose_ranges)
        return brace_start + 1

    def _scan_wiki_link(self, match: re.Match[str]) -> int:
        """Add `[[target]]` or `[[target|label]]`. The label is prose, except in an embed."""
        span = Span("links", *match.span())
        target, separator, label = match[0][:-2].partition("|")
        has_label = separator and not target.startswith("!") and label.strip()
        label_end = span.end - len("]]")
        prose_ranges = [(label_end - len(label), label_end, None)] if has_label else []
        self._collector.add_around_prose(span, prose_ranges)
        return span.end

    def _scan_brackets(self, match: re.Match[str]) -> int | None:
        """Add a shortcode, or a match of `_BRACKETED_SYNTAX`. Other bracketed text is prose."""
        shortcode = _SHORTCODE.fullmatch(match[0])
        if shortcode and (
            shortcode["slash"]
            or shortcode["attributes"]
            or self._options.has_html_rules
            or shortcode["name"] in self._paired_shortcode_names
        ):
            is_closing = bool(shortcode["slash"])
            return self._add_shortcode(*match.span(), shortcode["name"], is_closing=is_closing)
        if not _BRACKETED_SYNTAX.match(match[0]):
            return None
        return self._add_span(Span("links" if match[0][1] in "^@-" else "syntax", *match.span()))

    def _add_shortcode(self, start: int, end: int, name: str, *, is_closing: bool) -> int:
        """Add a shortcode's tag, or all of a code shortcode. Return the next scan offset."""
        if (
            not is_closing
            and _CODE_BLOCK_NAME.fullmatch(name)
            and (code_end := self._find_named_closing_end(start, end, _SHORTCODE_CLOSING, name))
        ):
            return self._add_span(self._mark_if_block(Span("code", start, code_end)))
        span = Span("tags", start, end)
        if name in self._paired_shortcode_names:
            span.pair_name, span.nesting = name, -1 if is_closing else 1
        prose_ranges = find_prose_attributes(self._text, start, end, ENTITY_ESCAPERS)
        self._collector.add_around_prose(self._mark_if_block(span), prose_ranges)
        return start + 1

    def _mark_if_block(self, span: Span) -> Span:
        """Set `span.ends_segment` if `span` starts a line, and a tag or the line's end follows.

        Return `span`, which is modified in place. If it is marked, `_last_block_end` is set to its
        end. Without `has_markup`, no span is marked.
        """
        if (
            self._options.has_markup
            and _LINE_END_OR_TAG.match(self._text, span.end)
            and self._is_line_start(span.start)
        ):
            span.ends_segment, self._last_block_end = True, span.end
        return span

    def _is_line_start(self, offset: int) -> bool:
        """Return whether only indentation, quote markers or block syntax precede `offset`."""
        preceding_text = self._text[max(0, offset - _MAX_INDENT_LENGTH) : offset].rstrip(" \t>")
        return offset == self._last_block_end or preceding_text[-1:] in "\r\n\ufeff"

    def _is_valid_range(self, start: int, end: int) -> bool:
        """Return False for syntax that opens mid-line and closes in a later paragraph.

        Such delimiters are only mentioned by the prose, as in "Open the block with <pre>".
        """
        if self._options.has_html_rules or end <= self._find_paragraph_end(start):
            return True
        marker_start = max(0, start - _MAX_BLOCK_MARKER_LENGTH)
        return self._is_line_start(start) or bool(
            _BLOCK_MARKER_AT_END.search(self._text, marker_start, start)
        )

    def _find_closing_end(self, start: int, content_start: int, pattern: str) -> int | None:
        """Return the end of the next `pattern`, or None if the range from `start` is invalid.

        The search begins at `content_start`. Also return None if there is no match.
        """
        match = self._search_cached(pattern, content_start)
        return match.end() if match and self._is_valid_range(start, match.end()) else None

    def _find_named_closing_end(
        self, start: int, content_start: int, pattern: re.Pattern[str], name: str
    ) -> int | None:
        """Return the end of the next `pattern` match whose group 1 is `name`.

        Return None if there is no match, or the range from `start` is invalid. The first call for a
        `pattern` indexes all of its matches.
        """
        normalize_name = str.lower if pattern.flags & re.IGNORECASE else str
        if pattern not in self._closing_ranges:
            ranges_by_name = self._closing_ranges[pattern] = {}
            for closing_match in pattern.finditer(self._text):
                ranges_by_name.setdefault(normalize_name(closing_match[1]), []).append(
                    closing_match.span()
                )
        ranges = self._closing_ranges[pattern].get(normalize_name(name), [])
        index = bisect_left(ranges, (content_start, 0))
        end = ranges[index][1] if index < len(ranges) else None
        return end if end and self._is_valid_range(start, end) else None

    def _find_paragraph_end(self, offset: int) -> int:
        match = self._search_cached(BLANK_LINE.pattern, offset)
        return match.start() if match else len(self._text)

    def _search_cached(self, pattern: str, offset: int) -> re.Match[str] | None:
        """Return the first `pattern` match from `offset`. A cache prevents repeated scans.

        For each `pattern`, `offset` must not decrease between calls.
        """
        match = self._last_matches.get(pattern)
        if pattern not in self._last_matches or (match and match.start() < offset):
            match = self._last_matches[pattern] = re.compile(pattern).search(self._text, offset)
        return match

    @cached_property
    def _tag_reader(self) -> TagReader:
        return TagReader(self._text, self._brace_ends)

    @cached_property
    def _brace_ends(self) -> dict[int, int]:
        """Maps the offset of each `{` to the offset after its matching `}`."""
        brace_ends, open_offsets = {}, []
        for brace in _BRACE.finditer(self._text):
            if brace[0] == "{":
                open_offsets.append(brace.start())
            elif open_offsets:
                brace_ends[open_offsets.pop()] = brace.end()
        return brace_ends

    @cached_property
    def _paired_shortcode_names(self) -> set[str]:
        """The names of the shortcodes that have a closing tag in the text."""
        return set(_SHORTCODE_CLOSING.findall(self._masked_text))


def finalize_spans(collector: SpanCollector) -> list[Span]:
    """Add the code tokens in the remaining prose, and return all spans in order.

    A code token is an unmarked word that looks like code, such as `snake_case` or `--flag`.
    """
    for span in find_code_tokens(mask_spans(collector.text, collector.get_sorted_spans())):
        collector.add(span)
    return collector.get_sorted_spans()


def is_order_sensitive(span: Span, text: str) -> bool:
    """Return whether `span` is a template statement, such as `if`, which must not be reordered."""
    return (
        span.kind == "placeholders"
        and bool(_TEMPLATE_STATEMENT.match(text, span.start))
        and not text.startswith("{{<", span.start)
    )
