"""Restores the backslash escapes, HTML entities and link syntax that models drop by accident."""

import html
import re
from collections.abc import Sequence
from itertools import pairwise

from redraft.formats.markup.scanner import ENTITY
from redraft.formats.markup.spans import Span
from redraft.text.words import apply_edits, contains_any

_ESCAPING_BACKSLASH = re.compile(r"\\(?=[!-/:-@\[-`{-~])")
_ENTITY_OR_SPECIAL_CHARACTER = re.compile(rf"{ENTITY.pattern}|[^\w ]|[^\0-\x7f]")
_SPACED_LINK_TARGET = re.compile(r"\] (\([^\s()]++\))")


def restore_escapes(source: str, source_spans: Sequence[Span], edited_text: str) -> str:
    """Return `edited_text` with the escapes that `source` uses, so that both parse the same.

    `source_spans` are the ranges of `source` that are not prose. Without any, nothing is restored.
    """
    if not source_spans:
        return edited_text
    if contains_any(source, "&\\"):
        edited_text = _restore_escaped_words(source, edited_text)
    if "&" in source:
        edited_text = _restore_entities(source, edited_text)
    if "](" in source and "] (" not in source:
        edited_text = _rejoin_link_targets(source, edited_text)
    return _escape_labels(source, source_spans, edited_text)


def _restore_escaped_words(source: str, edited_text: str) -> str:
    """Replace each word that is the unescaped form of a source word with the source's spelling."""
    source_words = set(source.split())
    escaped_by_unescaped = {
        html.unescape(_ESCAPING_BACKSLASH.sub("", word)): word
        for word in source_words
        if contains_any(word, "&\\")
    }

    def restore_word(match: re.Match[str]) -> str:
        word = match[0]
        return word if word in source_words else escaped_by_unescaped.get(word, word)

    return re.sub(r"\S+", restore_word, edited_text)


def _restore_entities(source: str, edited_text: str) -> str:
    """Encode each character that `source` only ever writes as an entity."""
    literal_text = ENTITY.sub("", source)
    entity_by_character = {
        character: entity
        for entity in ENTITY.findall(source)
        if (character := html.unescape(entity)) not in literal_text
    }
    return _ENTITY_OR_SPECIAL_CHARACTER.sub(
        lambda match: entity_by_character.get(match[0], match[0]), edited_text
    )


def _rejoin_link_targets(source: str, edited_text: str) -> str:
    """Turn `[text] (url)` back into `[text](url)` if `source` links to that URL."""

    def rejoin_target(match: re.Match[str]) -> str:
        joined_target = f"]{match[1]}"
        return joined_target if joined_target in source else match[0]

    return _SPACED_LINK_TARGET.sub(rejoin_target, edited_text)


def _escape_labels(source: str, source_spans: Sequence[Span], edited_text: str) -> str:
    """Escape the new text of each inline label, such as a quote inside `alt="..."`.

    A label is prose inside markup. It is found between the same two spans as in `source`, and
    escaped with the opening span's `escaper`.
    """
    offset = 0
    for opening_span, closing_span in pairwise(source_spans):
        is_inline_label = opening_span.role == "label" and not opening_span.ends_segment
        if not (
            opening_span.escaper
            and is_inline_label
            and closing_span.pair_name == opening_span.pair_name
        ):
            continue
        opening_start = edited_text.find(source[opening_span.start : opening_span.end], offset)
        start = opening_start + opening_span.end - opening_span.start
        end = edited_text.find(source[closing_span.start : closing_span.end], start)
        if opening_start >= 0 and end >= 0 and "\n\n" not in edited_text[start:end]:
            edited_text = apply_edits(
                edited_text, [(start, end, opening_span.escaper(edited_text[start:end]))]
            )
            offset = start
    return edited_text
