"""Writes edited sections back into the source. Text outside the edits keeps its exact bytes.

The edits are only encoded here, with the source's line endings, line prefixes and escapes.

A section is the range of the source that one model call edited. If it `has_markup`, its edited text
includes block markup. Otherwise it is the prose of one paragraph, heading or cell.
"""

import re
from collections.abc import Iterable

from redraft.editing.sections.section import Section
from redraft.formats.markup.document import Document
from redraft.formats.markup.links import update_heading_links
from redraft.text.diffs import diff_sequences
from redraft.text.words import Edit, Range, apply_edits, detect_line_ending

_LINE_ENDING = re.compile(r"(\r\n?|\n)")
_TRAILING_CLOSING_TAG = re.compile(r"</[a-z]\w*>\Z")
_MAX_CLOSING_TAG_CHARS = 20
_MAX_SEPARATOR_CHARS = 200
"""How far the whitespace next to a section is scanned."""


def splice_sections(
    document: Document, edited_sections: Iterable[tuple[Section, str]], text_range: Range
) -> str:
    """Return `text_range` of the source, with each section replaced by its edited text.

    `edited_sections` must be in source order, and an empty text deletes its section. If
    `text_range` is the whole source, links to renamed headings are updated too.
    """
    source, (range_start, range_end) = document.source, text_range
    edits: list[Edit] = []
    previous_end = range_start
    for section, edited_text in edited_sections:
        start, end, replacement = _build_source_edit(section, edited_text)
        start = max(start, previous_end)
        previous_end = max(start, min(end, range_end))
        edits.append((start, previous_end, replacement))
    text = apply_edits(source, edits)
    if edits and edits[0][0] == 0 and not edits[0][2]:  # The first paragraph was deleted.
        text = text.lstrip("\r\n")
    if text_range != (0, len(source)):
        return text[range_start : range_end + len(text) - len(source)]
    return text if text == source else update_heading_links(document, text)


def _build_source_edit(section: Section, edited_text: str) -> Edit:
    """Return the source range of `section`, and `edited_text` encoded for that range.

    The range also covers the whitespace before a deleted section, or after one that lost its
    closing HTML tag.
    """
    document, (start, end) = section.document, section.range
    source_text = document.source[start:end]
    if edited_text == section.text:
        return start, end, source_text
    if not edited_text:  # Delete the paragraph together with the whitespace before it.
        preceding_text = document.source[max(0, start - _MAX_SEPARATOR_CHARS) : start]
        return start - (len(preceding_text) - len(preceding_text.rstrip())), end, ""
    if not section.has_markup:
        return start, end, document.serialize_segment(section.segments[0], edited_text)
    had_closing_tag = _TRAILING_CLOSING_TAG.search(source_text[-_MAX_CLOSING_TAG_CHARS:])
    if had_closing_tag and not edited_text.endswith(">"):
        # The block lost its tags, so it needs a blank line to separate it from the next block.
        following_text = document.source[end : end + _MAX_SEPARATOR_CHARS]
        if following_text.strip():
            end += len(following_text) - len(following_text.lstrip())
            edited_text += "\n\n"
    reference_text = source_text if "\n" in source_text else document.line_ending
    return start, end, _restore_line_endings(reference_text, edited_text)


def _restore_line_endings(source: str, edited_text: str) -> str:
    """End each unchanged line as in `source`, and each other line with its most common ending."""
    if "\r" not in source:
        return edited_text
    tokens, default_ending = _LINE_ENDING.split(source), detect_line_ending(source)
    old_lines, old_endings = tokens[::2], [*tokens[1::2], default_ending]
    new_lines = edited_text.split("\n")
    new_endings = [default_ending] * len(new_lines)
    differences = diff_sequences(old_lines, new_lines)
    final_sentinel = (len(old_lines), 0, len(new_lines), 0)
    old_offset = new_offset = 0
    for old_start, old_end, new_start, new_end in [*differences, final_sentinel]:
        new_endings[new_offset:new_start] = old_endings[old_offset:old_start]
        old_offset, new_offset = old_end, new_end
    new_endings[-1] = ""
    return "".join(line + ending for line, ending in zip(new_lines, new_endings, strict=True))
