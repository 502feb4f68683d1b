"""The syntax of ICU and printf messages, which a text in any format can contain.

A span is a range that is not prose. Its comparison key is the value by which an edit's spans are
compared with the original's. Its `nesting` is 1 if it opens a pair, and -1 if it closes one.
"""

import re
from collections.abc import Iterator, Mapping

from redraft.formats.markup.spans import Span

INTEGER_MACRO = r"<PRI[diouxX](?:MAX|PTR|(?:LEAST|FAST)?(?:8|16|32|64))>"
"""How gettext writes the conversion of a macro from C's `<inttypes.h>`, as in `%<PRIu64>`."""
PRINTF = (
    r"(?<![\w%])%%?(?!(?:hh|ll|[hlzjt])[diuxXf]\b)[A-Za-z_]{2,}+%%?|(?<=\w)%%|(?<!\d)%1(?![\d$]|[.,]\d)"
    r"|(?<!\d)%(?:\(\w++\)|(?P<position>\d\$))?"
    r"(?P<conversion>[-+0#]?(?:\*|\d*+)(?:\.(?:\*|\d++))?"
    rf"(?:{INTEGER_MACRO}|(?:hh|ll|[hlzjt](?=[a-zX]))?[A-Za-z@](?![A-Za-z])))"
)
"""Matches `%NAME%`, `%%`, `%1` and printf directives. Only a directive has a `conversion`."""
PLURAL_FORM_KEYS = tuple(f"form {name}" for name in ("zero", "one", "two", "few", "many"))
"""The comparison keys of the spans that open the plural forms which not every language has."""

_ICU_HEADER = re.compile(
    r"\{\s*+[\w.]++\s*+,\s*+(?P<type>plural|selectordinal|select)\s*+,(?:\s*+offset:\d++)?"
)
_ICU_SELECTOR = re.compile(r"\s*+(=?[\w.-]++)\s*+(?=\{)")
_NUMBER_SIGN_OR_BRACE = re.compile(r"[#{]")


def has_sequential_arguments(text: str) -> bool:
    """Return whether a paragraph of `text` has several unnumbered directives, such as `%s`."""
    return text.count("%") > 1 and any(
        _count_unnumbered_directives(paragraph) > 1 for paragraph in text.split("\n\n")
    )


def _count_unnumbered_directives(text: str) -> int:
    return sum(match[0] == f"%{match['conversion']}" for match in re.finditer(PRINTF, text))


def find_icu_spans(text: str, start: int, brace_ends: Mapping[int, int]) -> list[Span] | None:
    """Return the spans of the ICU plural or select at `start`, or None if it is invalid.

    The prose of its branches is between the spans. `brace_ends` maps each `{` to the offset after
    its `}`.
    """
    header = _ICU_HEADER.match(text, start)
    if not header:
        return None
    offset, end, is_plural = header.end(), brace_ends[start], header["type"] != "select"
    spans = [_build_icu_span(start, offset, "choice", 1, "".join(header[0].split()))]
    while selector := _ICU_SELECTOR.match(text, offset, end):
        branch_start, offset = selector.end() + 1, brace_ends[selector.end()]
        comparison_key = f"form {selector[1]}" if is_plural else f"branch {selector[1]}"
        spans.append(_build_icu_span(selector.start(), branch_start, "branch", 1, comparison_key))
        if is_plural:
            spans += _find_number_signs(text, branch_start, offset - 1, brace_ends)
        spans.append(_build_icu_span(offset - 1, offset, "branch", -1, ""))
    if text[offset : end - 1].strip():
        return None
    return [*spans, _build_icu_span(offset, end, "choice", -1, "}")]


def _build_icu_span(
    start: int, end: int, pair_name: str, nesting: int, comparison_key: str
) -> Span:
    return Span(
        "placeholders",
        start,
        end,
        pair_name=pair_name,
        nesting=nesting,
        comparison_key=comparison_key,
    )


def _find_number_signs(
    text: str, offset: int, end: int, brace_ends: Mapping[int, int]
) -> Iterator[Span]:
    """Yield a span for each `#` of a plural branch, outside any nested braces."""
    while match := _NUMBER_SIGN_OR_BRACE.search(text, offset, end):
        offset = brace_ends.get(match.start(), match.end())
        if match[0] == "#":
            yield Span("placeholders", *match.span())
