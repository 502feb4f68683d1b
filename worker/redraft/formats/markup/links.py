"""Repairs a Markdown document's internal links after an edit changes a heading or a link label.

A shortcut link is `[label]` or `[label][]`, whose text is also the label of its definition. An
anchor is the id of a heading, which a link uses as its `#fragment`. A span is a range of markup.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from anyascii import anyascii

from redraft.formats.markup.document import Document
from redraft.formats.markup.markdown import normalize_link_label
from redraft.text.names import is_similar_spelling
from redraft.text.words import apply_edits, collapse_whitespace

# `[label]` or `[label][]`, where neither a target nor another label follows.
_SHORTCUT_LINK = re.compile(
    r"(?<![\]\\])\[([^\[\]]++)\](?:\[\])?+(?!\[|\((?:[^\s)\]]++|\](?!\())*+(?:\)|\s++[\"']))"
)
# The `[label]` of `[text][label]`, and any `[]` after it.
_FULL_REFERENCE_LABEL = re.compile(r"(?<=\])(?=(\[[^\[\]]++\])(\[\])?)")
_QUOTED_LINE_BREAK = re.compile(r"\n[ \t>]*+")
_EXPLICIT_ID = re.compile(r"""(?:\b(?:id|name)=["']|\{:? *#)([^\s"'}]++)""")
_REST_OF_LINE = re.compile(r"[^\r\n]*+")
_FRAGMENT_LINK = re.compile(
    r"""(?:\]\(<?|\]:\s*+|href=|["']|(?P<wiki>\[\[))#"""
    r"""(?P<fragment>(?(wiki)[^\]|]++|[^\s"')>]++))"""
)


class _ShortcutLink(NamedTuple):
    match: re.Match[str]
    label: str
    """The text in the brackets, on one line and without the markers of a block quote."""
    key: str
    """`label` in the normalized form by which definitions are looked up."""


class _Heading(NamedTuple):
    title: str
    anchor: str
    """The id that GitHub generates for the heading."""


def restore_reference_labels(
    source: str, edited_text: str, link_labels: frozenset[str]
) -> tuple[str, bool] | None:
    """Rewrite `[new text]` in `edited_text` as `[new text][label]` where `source` has `[label]`.

    `link_labels` are the normalized labels that the document defines. Return the new text, and
    whether the pairing of old and new links is unambiguous. Return None if no pairing exists.

    The pairing matches the shortcut links that the edit removed with those that it added, in order,
    so it requires equal counts. If no defined link was removed, return `(edited_text, True)`.
    """
    old_links, new_links = _find_shortcut_links(source), _find_shortcut_links(edited_text)
    old_keys, new_keys = ({link.key for link in links} for links in (old_links, new_links))
    preserved_references = {
        reference
        for label, empty_brackets in _FULL_REFERENCE_LABEL.findall(edited_text)
        for reference in (label, label + empty_brackets)
    }
    removed_links = [
        link
        for link in old_links
        if link.key not in new_keys and link.match[0] not in preserved_references
    ]
    added_links = [link for link in new_links if link.key not in old_keys]
    # One of several links with the same label may have changed.
    if added_links and not removed_links:
        surplus_links = _find_surplus_links(old_links, new_links)
        removed_links = surplus_links if len(surplus_links) == len(added_links) else []
    if not any(link.key in link_labels for link in removed_links):
        return edited_text, True
    if len(removed_links) != len(added_links):
        return None
    link_pairs = list(zip(removed_links, added_links, strict=True))
    edits = (
        (*new_link.match.span(), f"[{new_link.match[1]}][{old_link.label}]")
        for old_link, new_link in link_pairs
        if old_link.key in link_labels
    )
    is_unambiguous = len({link.label for link in removed_links}) == 1 or all(
        is_similar_spelling(old_link.label, new_link.label) for old_link, new_link in link_pairs
    )
    return apply_edits(edited_text, edits), is_unambiguous


def _find_shortcut_links(text: str) -> list[_ShortcutLink]:
    links = []
    for match in _SHORTCUT_LINK.finditer(text):
        label = collapse_whitespace(_QUOTED_LINE_BREAK.sub(" ", match[1]))
        links.append(_ShortcutLink(match, label, normalize_link_label(label)))
    return links


def _find_surplus_links(
    old_links: list[_ShortcutLink], new_links: list[_ShortcutLink]
) -> list[_ShortcutLink]:
    """Return the links in `old_links` that exceed the count of their key in `new_links`."""
    remaining_counts = Counter(link.key for link in new_links)
    surplus_links = []
    for link in old_links:
        remaining_counts[link.key] -= 1
        if remaining_counts[link.key] < 0:
            surplus_links.append(link)
    return surplus_links


def update_heading_links(original_document: Document, text: str) -> str:
    """Return `text`, an edit of `original_document`, with updated links to changed headings.

    Headings are paired by index, so `text` is returned unchanged if their count has changed. Only a
    fragment that `original_document` also links to is updated.
    """
    if not (
        original_document.format_spec.has_heading_anchors
        and "#" in text
        and _FRAGMENT_LINK.search(text)
    ):
        return text
    edited_document = Document(text, original_document.format)
    old_headings, new_headings = (
        list(_find_headings(original_document)),
        list(_find_headings(edited_document)),
    )
    if len(old_headings) != len(new_headings):
        return text
    new_keys = {_normalize_anchor(heading.anchor) for heading in new_headings}
    new_headings_by_old_key = {
        _normalize_anchor(old_heading.anchor): new_heading
        for old_heading, new_heading in zip(old_headings, new_headings, strict=True)
        if old_heading.anchor != new_heading.anchor
    }
    old_fragments = {link["fragment"] for link in _FRAGMENT_LINK.finditer(original_document.source)}
    old_fragments -= set(_EXPLICIT_ID.findall(text))
    edits = []
    for span in edited_document.spans:
        if span.kind == "code":
            continue
        for link in _FRAGMENT_LINK.finditer(text, span.start, span.end):
            key = _normalize_anchor(unquote(link["fragment"]))
            heading = new_headings_by_old_key.get(key)
            if (
                heading
                and link["fragment"] in old_fragments
                and (key not in new_keys or key != _normalize_anchor(heading.anchor))
            ):
                new_fragment = heading.title if link["wiki"] else heading.anchor
                edits.append((*link.span("fragment"), new_fragment))
    return apply_edits(text, edits)


def _find_headings(document: Document) -> Iterator[_Heading]:
    """Yield each heading of `document` that has no explicit id."""
    text, anchor_counts = document.source, Counter[str]()
    for index, span in enumerate(document.spans):
        if span.role != "heading" or span.kind != "layout":
            continue
        line = _REST_OF_LINE.match(text, span.end)
        line_end = line.end() if line else span.end
        if "{#" in text[span.end : line_end].replace(" ", "").replace(":", ""):
            continue
        title = _read_heading_title(document, index, line_end)
        anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        repeat_count = anchor_counts[anchor]
        yield _Heading(title, f"{anchor}-{repeat_count}" if repeat_count else anchor)
        anchor_counts[anchor] += 1


def _read_heading_title(document: Document, span_index: int, line_end: int) -> str:
    """Return the text after the span at `span_index`, without markup and attribute values.

    The text ends at `line_end`. A span that functions as a word, such as inline code, is included.
    """
    text, spans = document.source, document.spans
    parts, previous_span = [], spans[span_index]
    for index in range(span_index + 1, len(spans)):
        if (span := spans[index]).start >= line_end:
            break
        if previous_span.role != "label":
            parts.append(text[previous_span.end : span.start])
        if span.is_word:
            parts.append(text[span.start : span.end])
        previous_span = span
    parts.append(text[previous_span.end : line_end])
    return "".join(parts).strip()


def _normalize_anchor(anchor: str) -> str:
    """Reduce `anchor` to ASCII letters and digits. Site generators differ on other characters."""
    return re.sub(r"[\W_]", "", anyascii(anchor).lower())
