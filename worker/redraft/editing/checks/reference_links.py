"""A broken reference link, reported under `links`.

The text of a link such as `[the guide]` is also the label of its definition, so editing the text
breaks the link unless the original label can be restored.
"""

from collections.abc import Iterator
from dataclasses import replace

from redraft.editing.checks.base import Finding
from redraft.editing.checks.spans import LINKS
from redraft.editing.replies.comparison import Comparison
from redraft.formats.markup.links import restore_reference_labels


def find_broken_reference_links(comparison: Comparison) -> Iterator[Finding]:
    """Report each paragraph whose changed links cannot be paired with their labels for certain.

    The finding is certain if no pairing exists, and uncertain if the pairing is ambiguous. The text
    is not modified. `link_labels` are the labels that the document defines.
    """
    if not comparison.link_labels:
        return
    for paragraph, _ in comparison.paragraphs:
        result = restore_reference_labels(
            paragraph.old.text, paragraph.new.text, comparison.link_labels
        )
        if result is None:
            yield REFERENCE_LINKS.create_finding(paragraph)
            continue
        _, is_certain = result
        if not is_certain:
            reason = "the targets of its reference links were assigned in source order"
            yield REFERENCE_LINKS.create_finding(
                paragraph, reason, permitted_by=(), is_certain=False
            )


REFERENCE_LINKS = replace(
    LINKS,
    find=find_broken_reference_links,
    message="the model broke a reference link",
    permitted_by=("links", "details"),
)
