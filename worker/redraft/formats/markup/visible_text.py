"""Masks the markup of a text, for the rules that count or search its visible words.

A span is a range of markup. To mask it is to replace it with sentinel characters of equal length. A
code token is an unmarked word that looks like code, and is not masked.
"""

import html
from collections.abc import Sequence

from redraft.formats.markup.spans import Span
from redraft.text.term_search import TokenizedText
from redraft.text.words import BREAK_SENTINEL, INVISIBLE_SENTINEL, WORD_SENTINEL, apply_edits


def get_visible_text(text: str, spans: Sequence[Span]) -> str:
    """Return `text` with HTML entities decoded and other markup masked. Offsets are preserved."""
    return apply_edits(text, ((span.start, span.end, _mask_span(text, span)) for span in spans))


def build_term_search_text(text: str, spans: Sequence[Span]) -> TokenizedText:
    """Tokenize the visible text. A code token such as `node.js` only matches as a whole."""
    atomic_ranges = ((span.start, span.end) for span in spans if _is_code_token(span))
    return TokenizedText(get_visible_text(text, spans), atomic_ranges)


def _is_code_token(span: Span) -> bool:
    return span.kind == "syntax" and not span.ends_segment


def _mask_span(text: str, span: Span) -> str:
    """Return the replacement for `span`, which has the same length.

    A code token is unchanged, and an entity is decoded. A span that ends a block becomes
    `BREAK_SENTINEL`, and one that functions as a word, such as a URL, becomes `WORD_SENTINEL`.
    """
    source, length = text[span.start : span.end], span.end - span.start
    if _is_code_token(span):
        return source
    if span.kind == "layout" and source.startswith("&"):
        return html.unescape(source).ljust(length, INVISIBLE_SENTINEL)
    if span.ends_segment:
        return BREAK_SENTINEL.ljust(length)[:length]
    if span.is_word:
        return WORD_SENTINEL.ljust(length, INVISIBLE_SENTINEL)[:length]
    return INVISIBLE_SENTINEL * length
