"""Finds the blocks that Markdown dialects add: admonitions, tabs, callouts, includes, MDX modules.

Every directive starts with a line that has a marker such as `:::`, then a keyword, then a title.
"""

import re
from collections.abc import Iterator

from redraft.formats.markup.attributes import BACKSLASH_ESCAPERS, PROSE_KEYS, find_prose_attributes
from redraft.formats.markup.spans import BLANK_LINE, ProseRange, Span, SpanCollector

DIRECTIVE_MARKER = (
    r"(?:::++|```++|~~~++|!!!++|\?\?\?++\+?|===++[!+]?(?= )|///++|<<<|--8<--|\+\+\++)"
)
_DIRECTIVE = re.compile(
    r"^\ufeff?[ \t>]*+(?:[-*+] ++)?"
    rf"(?P<directive>(?P<marker>{DIRECTIVE_MARKER}|\[![\w-]++\][+-]?)(?P<arguments>[^\r\n]*+)"
    r"(?P<options>(?:\r?\n---\r?\n(?:[\w -]++:.*+\n)++---)?+"
    r"(?:\r?\n(?:[ \t]*+:|[ \t]++(?=[a-z]))[\w-]++:[^\r\n]*+)*+))",
    re.MULTILINE,
)
_PROSE_OPTION = re.compile(rf":(?:{'|'.join(PROSE_KEYS)}): *+([^\r\n]+)")
_KEYWORD = re.compile(r" *+(?:\{[^{}]*+\}|[^\s\[{]++)? *+(?:\| *+)?")
_MEDIA_KEYWORD = re.compile(r" *+\{(?:image|figure|video|iframe|embed|download)\}")
_QUOTED_TITLE = re.compile(r'(?<!=)"(.+)"')
_BRACKETED_TITLE = re.compile(r"\[(?:(.+)\] *+$|(?=.*\} *+$)(.+)\]\{)")
_MODULE_STATEMENT = re.compile(
    r"""^\ufeff?(?:import (?:(?:(?!\nimport )[\w\s{}*,$]){1,2000}\sfrom )?"""
    r"""["'][^"'\n]++["']"""
    r"""(?: *+(?:;|//|with\b)|\s*$)"""
    r"|export (?:[{*]|(?:const|let|var|type|interface|enum|class|function|async|default)\b"
    r"(?:[^\n]{0,200}[=({;]| \w++\s*$)))",
    re.MULTILINE,
)


def add_directives(collector: SpanCollector, masked_text: str) -> None:
    """Add the directives in `masked_text`, which is `collector.text` with its code masked.

    Each directive becomes spans (ranges that are not prose) in `collector`, except for its title
    and prose options. Each MDX import or export becomes a code span.
    """
    if "port " in masked_text:  # A prefilter for both `import` and `export`.
        _add_module_statements(collector, masked_text)
    for directive in _DIRECTIVE.finditer(masked_text):
        span = Span("syntax", *directive.span("directive"), ends_segment=True)
        collector.add_around_prose(span, _find_directive_prose(collector.text, directive))


def _find_directive_prose(text: str, directive: re.Match[str]) -> Iterator[ProseRange]:
    """Yield the title or prose attributes of a `_DIRECTIVE` match, and then its prose options.

    Each result is `(start, end, escaper)`. The escaper is None if the text needs no escaping.
    """
    marker, (start, end) = directive["marker"], directive.span("arguments")
    keyword = _KEYWORD.match(text, start, end)
    # In a callout such as `[!note]`, the keyword is part of the marker.
    title_start = keyword.end() if keyword and marker[0] != "[" else start
    if marker[0] in "<-+" or _MEDIA_KEYWORD.match(text, start):
        pass  # The argument is a file name.
    elif marker[0] in "!?=":
        if title := _QUOTED_TITLE.search(text, start, end):
            yield *title.span(1), None
    elif title := _BRACKETED_TITLE.match(text, title_start, end):
        yield *title.span(1 if title[1] else 2), None
    elif text[title_start:end].strip() and text[title_start] != "{":
        yield title_start, end, None
    else:
        attributes_start = max(start, text.find("{", start, end))
        yield from find_prose_attributes(text, attributes_start, end, BACKSLASH_ESCAPERS)
    for option in _PROSE_OPTION.finditer(text, *directive.span("options")):
        yield *option.span(1), None


def _add_module_statements(collector: SpanCollector, masked_text: str) -> None:
    """Add each MDX import or export, up to the first blank line outside all brackets."""
    text, offset = collector.text, 0
    while statement := _MODULE_STATEMENT.search(masked_text, offset):
        offset, bracket_depth = statement.start(), 0
        while offset < len(text) and (bracket_depth > 0 or offset == statement.start()):
            blank_line = BLANK_LINE.search(text, offset + 1)
            end = blank_line.start() if blank_line else len(text)
            bracket_depth += sum(
                text.count(opening_bracket, offset, end) - text.count(closing_bracket, offset, end)
                for opening_bracket, closing_bracket in ("{}", "()", "[]")
            )
            offset = end
        collector.add(Span("code", statement.start(), offset, ends_segment=True))
