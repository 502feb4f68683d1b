"""Normalizes a reply before it is checked, so that it parses like its source.

A rule belongs here unless it hides evidence from a check, or needs the outcome of the checks.
Such rules are in typography.py.

A section is the consecutive segments (paragraphs, headings, cells) that one call edits, and
`section.texts` are their source texts.
"""

import re

from redraft.editing.replies.escapes import restore_escapes
from redraft.editing.replies.reference_labels import remove_restorable_labels
from redraft.editing.sections.section import Section
from redraft.editing.steps.step_policy import StepPolicy
from redraft.formats.markup.document import find_spans
from redraft.formats.markup.spans import mask_spans
from redraft.text.words import apply_edits

_REPEATED_BLANK_LINES = re.compile(r"\n{3,}")


def normalize_reply(section: Section, text: str, policy: StepPolicy) -> str:
    """Return `text`, the edit of all of `section`, without accidental changes of syntax.

    It restores escapes and paragraph breaks and collapses added blank lines, where `policy` does
    not permit those changes. It also removes reference link labels that are added again later.
    """
    if not policy.may_change_syntax:
        text = restore_escapes(section.text, section.parsed_text.spans, text)
        text = _restore_paragraph_breaks(section, text)
    if "\n\n\n" in text and "\n\n\n" not in section.text and not policy.may_change_spans("code"):
        text = _collapse_blank_lines(section, text)
    if "][" in text and section.document.link_labels:
        text = remove_restorable_labels(section.text, text, section.document.link_labels)
    return text


def _restore_paragraph_breaks(section: Section, text: str) -> str:
    """Insert blank lines if the model put one-line segments on consecutive lines."""
    lines = [line for line in text.split("\n") if line.strip()]
    has_one_line_per_segment = len(lines) == len(section.texts) > 1
    if has_one_line_per_segment and not any("\n" in source for source in section.texts):
        return "\n\n".join(lines)
    return text


def _collapse_blank_lines(section: Section, text: str) -> str:
    """Replace each run of blank lines by one, except inside non-prose such as a code block."""
    prose = mask_spans(text, find_spans(text, section.document.format, is_fragment=True))
    matches = _REPEATED_BLANK_LINES.finditer(prose)
    return apply_edits(text, ((*match.span(), "\n\n") for match in matches))
