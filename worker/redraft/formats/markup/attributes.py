"""Finds the attribute values that are prose, such as `alt`, in a tag, shortcode or directive."""

import re
from collections.abc import Iterator, Mapping

from redraft.formats.markup.spans import Escaper, ProseRange, create_escaper
from redraft.text.words import LETTER

PROSE_KEYS = (
    "alt title subtitle label caption description summary text heading placeholder tooltip "
    "aria-label aria-description fig-cap fig-alt tbl-cap"
).split()
# Both tables map the quote character that encloses a value to the escaper for that value.
ENTITY_ESCAPERS = {'"': create_escaper('"', "&quot;"), "'": create_escaper("'", "&#39;")}
BACKSLASH_ESCAPERS = {'"': create_escaper('"', '\\"'), "'": create_escaper("'", "’")}

# The last two alternatives consume other strings and expressions, which may contain `key="value"`.
_ATTRIBUTE = re.compile(
    r"""(?<![^\s{,])(?P<key>[\w:@.-]++)\s*+=\s*+(?P<value>"(?:[^"\\]|\\.)*+"|'[^']*+')"""
    r"""|"[^"]*+"|\{[^{}]*+\}""",
    re.DOTALL,
)
# The `value` of a button is prose, and so is the `content` of a page's description or title.
_BUTTON_OR_PAGE_METADATA = re.compile(
    r"""\s(?:(?P<button>type)=["'](?:submit|button|reset)"""
    r"""|(?<=meta\s)(?:name|property)=["'](?:\w++:)?(?:description|title))["']"""
)


def find_prose_attributes(
    text: str, start: int, end: int, escapers: Mapping[str, Escaper]
) -> Iterator[ProseRange]:
    """Yield each prose value in `text[start:end]`, with the escaper for its quote character.

    Each result is `(start, end, escaper)`, and the range excludes the quotes. A value is prose if
    it has a letter, and its key is in `PROSE_KEYS` or it is a button's `value` or the `content` of
    a description or title `<meta>`.
    """
    if text.find("=", start, end) < 0:
        return
    # Skip the opening braces, or `_ATTRIBUTE` would consume the whole range as an expression.
    start = end - len(text[start:end].lstrip("{"))
    prose_keys = PROSE_KEYS
    if match := _BUTTON_OR_PAGE_METADATA.search(text, start, end):
        prose_keys = [*prose_keys, "value" if match["button"] else "content"]
    for attribute in _ATTRIBUTE.finditer(text, start, end):
        key, value = attribute["key"], attribute["value"]
        if key and key.lower() in prose_keys and LETTER.search(value):
            yield attribute.start("value") + 1, attribute.end() - 1, escapers[value[0]]
