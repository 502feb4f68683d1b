"""Tokenizes HTML and JSX tags by the rules of the HTML standard, extended with JSX's braces."""

import re
from collections.abc import Callable, Mapping

from redraft.formats.markup.spans import SegmentRole, Span

OPAQUE_ELEMENTS = set("script style pre textarea svg code kbd samp var tt math".split())
"""The elements whose content is not prose."""
_INLINE_ELEMENTS = set(
    (
        "a abbr b bdi bdo big cite code data del dfn em font i img ins kbd mark math q rp rt "
        "ruby s samp small span strike strong sub sup svg time tt u var wbr"
    ).split()
)
_VOID_ELEMENTS = set("area base br col embed hr img input link meta source track wbr".split())
_ROLES_BY_ELEMENT: dict[str, SegmentRole] = {
    **dict.fromkeys("h1 h2 h3 h4 h5 h6".split(), "heading"),
    **dict.fromkeys(["td", "th"], "cell"),
    **dict.fromkeys(
        "title option button label summary legend caption figcaption dt".split(),
        "label",
    ),
}
_BLOCK_ELEMENTS = {*_ROLES_BY_ELEMENT, *_VOID_ELEMENTS} | set(
    (
        "address article aside audio blockquote body center colgroup dd details dialog div dl "
        "fieldset figure footer form head header hgroup html iframe li main menu nav noscript ol "
        "optgroup p picture pre script section select style table tbody template textarea tfoot "
        "thead tr ul video"
    ).split()
)
_TAG_OPENING = re.compile(r"<(?P<slash>/?)(?P<name>[A-Za-z][\w:.-]*+|(?=>))")
_ATTRIBUTES_CHUNK = re.compile(r"""(?:[^<>{=]++|=\s*+(?:"[^"]*+"|'[^']*+')?+){0,16}+""")
_URL_ATTRIBUTE = re.compile(r"""\s(?:href|src)\s*=\s*["']?([^"'\s>]+)""", re.IGNORECASE)


class TagReader:
    """Reads the tags of `text`. `brace_ends` maps each `{` to the offset after its `}`.

    A tag can start inside another tag's attributes. To keep the total time linear, the reader
    caches where the attributes end for each offset that it has scanned.
    """

    def __init__(self, text: str, brace_ends: Mapping[int, int]) -> None:
        self._text = text
        self._brace_ends = brace_ends
        self._attribute_ends: dict[int, int] = {}

    def read_tag(self, start: int, is_valid_range: Callable[[int, int], bool]) -> Span | None:
        """Return the tag at `start`, or None if there is no tag or `is_valid_range` rejects it.

        `is_valid_range` receives the start and end offsets of the whole tag.
        """
        text = self._text
        if not (opening_match := _TAG_OPENING.match(text, start)):
            return None
        end = self._find_attributes_end(opening_match.end())
        if text[end : end + 1] != ">" or text[opening_match.end()] not in " \t\r\n/>":
            return None
        return _build_tag_span(text, opening_match, end) if is_valid_range(start, end + 1) else None

    def _find_attributes_end(self, offset: int) -> int:
        """Return the offset after the attributes at `offset`. A valid tag has `>` there."""
        visited_offsets = []
        while (chunk := _ATTRIBUTES_CHUNK.match(self._text, offset)) and (
            (end := self._brace_ends.get(chunk.end(), chunk.end())) > offset
        ):
            if end in self._attribute_ends or self._text.startswith(">", end):
                offset = self._attribute_ends.get(end, end)
                break
            offset = end
            visited_offsets.append(offset)
        self._attribute_ends.update(dict.fromkeys(visited_offsets, offset))
        return offset


def _build_tag_span(text: str, opening_match: re.Match[str], bracket_offset: int) -> Span:
    """Return the span of the tag from the `_TAG_OPENING` match to the `>` at `bracket_offset`.

    Unless the tag is void or self-closing, `pair_name` is its name, and `nesting` is 1 or -1 for an
    opening or a closing tag. For a known HTML element, `content` is its `href` or `src`, or "". A
    block element ends the preceding segment (unit of prose), and sets the `role` of the next one.
    """
    start, name = opening_match.start(), opening_match["name"]
    # An upper-case name is legacy HTML. A mixed-case name is a component, and keeps its case.
    if name.isupper():
        name = name.lower()
    span = Span("tags", start, bracket_offset + 1)
    if name not in _VOID_ELEMENTS and text[bracket_offset - 1] != "/":
        span.pair_name, span.nesting = name or "fragment", -1 if opening_match["slash"] else 1
    if name in _INLINE_ELEMENTS or name in _BLOCK_ELEMENTS:
        url_attribute = _URL_ATTRIBUTE.search(text, start, bracket_offset)
        span.content = url_attribute[1] if url_attribute else ""
        span.ends_segment = name not in _INLINE_ELEMENTS
    if span.ends_segment:
        span.role = _ROLES_BY_ELEMENT.get(name, "item") if span.nesting > 0 else "item"
    return span


def is_standard_html(tag: Span) -> bool:
    """Return whether `tag` is a known HTML element. Only such a tag has `content`."""
    return tag.content is not None
