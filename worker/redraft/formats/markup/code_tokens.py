"""Finds the tokens that look like code, such as `snake_case` and `--flag`, in unmarked prose.

This module is the fallback that protects syntax which no parser recognizes.

A span is a range that is not prose, and that an edit must preserve. A masked span has each of its
characters replaced by a sentinel character.
"""

import re
from collections.abc import Iterator

from redraft.formats.markup.spans import Span
from redraft.text.lexicon import UNSPACED_NUMBER_SCRIPTS
from redraft.text.words import INVISIBLE_SENTINEL, WORD_SENTINEL, contains_any

# Natural language has none of these sequences.
_CODE_FEATURE = re.compile(
    r"[^\W_]_++[^\W_]|__\w|[\\=|^]\w*?[A-Za-z]|[A-Za-z][\\=|^]"  # snake_case, a=b, \cmd, ^id
    r"|(?<![\w&])[#@$~][A-Za-z_/]|(?<![\w-])--[a-z]"  # #tag, @name, $VAR, --flag
    r"|\+\+[a-z]|\w::|(?<!\w):[a-z][\w+-]*+:|\w\(\)|\)="  # a::b, :emoji:, call(), (label)=
    r"|(?<![\w/.])\.{0,2}/[A-Za-z]|\w/\w[\w-]*+/\w*+[./]"  # /path, a/b/c/
    r"|(?:\w\w|(?<![\w.]))\.[a-z]{2,4}\b|\b[a-z]{2,}+[A-Z][a-z]",  # name.ext, camelCase
    re.ASCII,
)
_TOKEN = re.compile(
    r"(?:[A-Z]?+[a-z]++[.,]?+\s(?=[A-Za-z]))*+"  # Skips plain words, for speed.
    rf"""([^\s"“”„«»`{UNSPACED_NUMBER_SCRIPTS}\u3000-\u303f\uff00-\uffef"""
    rf"{INVISIBLE_SENTINEL}{WORD_SENTINEL}]++)"
)
# A prefilter: every match of `_CODE_FEATURE` has one of these symbols, or matches this pattern.
_PREFILTER_SYMBOLS = "_\\=|^#@$~/+"
_PREFILTER_PATTERN = re.compile(r"[-.:(A-Z](?:(?<=[-.:(])[-a-z:)]|(?<=[a-z][A-Z]))")
_MAX_SEARCHED_LENGTH = 2000


def find_code_tokens(masked_text: str) -> Iterator[Span]:
    """Yield a span for each code token. In `masked_text`, the parsers' spans must be masked."""
    if not (
        contains_any(masked_text, _PREFILTER_SYMBOLS) or _PREFILTER_PATTERN.search(masked_text)
    ):
        return
    for match in _TOKEN.finditer(masked_text):
        token = match[1]
        if token.isalpha() and token[1:].islower():
            continue
        token = _strip_trailing_punctuation(token)
        has_unclosed_parenthesis = token.count("(") > token.count(")")
        leading_punctuation = "'‘*[¿¡(" if has_unclosed_parenthesis else "'‘*[¿¡"
        start = len(token) - len(token.lstrip(leading_punctuation))
        if _CODE_FEATURE.search(token[start : start + _MAX_SEARCHED_LENGTH]):
            yield Span("syntax", match.start(1) + start, match.start(1) + len(token))


def _strip_trailing_punctuation(token: str) -> str:
    """Strip trailing punctuation from `token`, except in `:emoji:`, `key::` and `call()`."""
    token = token.rstrip(".,;!?'’*]…")
    if token.endswith(":") and not token.startswith(":") and not token.endswith("::"):
        token = token[:-1]
    if token.count(")") > token.count("("):
        token = token.removesuffix(")").rstrip(".,;!?")
    return token
