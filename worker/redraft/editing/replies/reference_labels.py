"""Keeps a reference link such as `[the guide]` working when an edit changes its words.

The checks see `[new words]`, which they can compare with the source word by word. The output has
`[new words][the guide]`. This module converts between the two forms.

`link_labels` are the labels that the document defines, as in `[the guide]: https://example.org`.
"""

import re

from redraft.editing.replies.comparison import Comparison
from redraft.formats.markup.document import Document
from redraft.formats.markup.links import restore_reference_labels
from redraft.text.words import apply_edits, remove_overlapping_edits

_BRACKETED_TEXT = re.compile(r"\[[^\[\]]++\]")
_REFERENCE_LABEL = re.compile(r"\]\[[^\[\]]++\]")


def has_changed_brackets(source: str, edited_text: str) -> bool:
    """Return whether the texts in square brackets differ, so that a link may need its label."""
    return "[" in source and _BRACKETED_TEXT.findall(source) != _BRACKETED_TEXT.findall(edited_text)


def add_labels(source: str, edited_text: str, link_labels: frozenset[str]) -> str:
    """Return the paragraph `edited_text` with the label from `source` after each changed link.

    If the old and new links cannot be paired, `edited_text` is returned unchanged.
    """
    result = restore_reference_labels(source, edited_text, link_labels)
    return result[0] if result else edited_text


def add_labels_by_paragraph(comparison: Comparison) -> str:
    """Return the edit, `comparison.new.text`, with `add_labels` applied to each paragraph.

    The paragraphs are paired as they were for the `REFERENCE_LINKS` check.

    In a longer text, a link's definition or another use of its label makes it look unchanged.
    """
    old_labels, new_labels = (
        Document(side.text, side.format).link_labels for side in (comparison.old, comparison.new)
    )
    # A step that may change links may have renamed or removed a definition.
    link_labels = comparison.link_labels - (old_labels - new_labels)
    edits = []
    for paragraph, _ in comparison.paragraphs:
        old_range, new_range = paragraph.old, paragraph.new
        labeled_text = add_labels(old_range.text, new_range.text, link_labels)
        if labeled_text != new_range.text:
            edits.append((new_range.start, new_range.end, labeled_text))
    return apply_edits(comparison.new.text, remove_overlapping_edits(sorted(edits)))


def remove_restorable_labels(source: str, edited_text: str, link_labels: frozenset[str]) -> str:
    """Return `edited_text` without the labels that `add_labels` is certain to add again.

    The `links` check would report such a label as an added link.
    """
    old_paragraphs, new_paragraphs = source.split("\n\n"), edited_text.split("\n\n")
    if len(old_paragraphs) != len(new_paragraphs):
        return _remove_labels(source, edited_text, link_labels)
    pairs = zip(old_paragraphs, new_paragraphs, strict=True)
    return "\n\n".join(
        _remove_labels(old_paragraph, new_paragraph, link_labels)
        for old_paragraph, new_paragraph in pairs
    )


def _remove_labels(source: str, edited_text: str, link_labels: frozenset[str]) -> str:
    """Remove the labels that are not in `source`, if restoring them is exact and unambiguous."""
    unlabeled_text = _REFERENCE_LABEL.sub(
        lambda match: match[0] if match[0] in source else "]", edited_text
    )
    is_reversible = restore_reference_labels(source, unlabeled_text, link_labels) == (
        edited_text,
        True,
    )
    return unlabeled_text if is_reversible else edited_text
