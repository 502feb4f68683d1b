"""Restores the source's line wrapping, quotes and final punctuation in an edit that was checked.

These rules change no word. They cannot run before the checks:

- A restored full stop hides a truncated reply, and merged paragraphs hide a remark.
- A step such as "join the lines" is known to permit its line breaks only once a check has reported
  them and the instruction is classified.
- They compare a segment with its own source, and only the checks' alignment splits a reply into
  segments.

Whitespace and punctuation can be markup, so `apply_safe_changes` verifies what they produce.

A segment is a paragraph, heading, cell or label. `is_correction` is whether the step only fixes
errors, and may not reword.
"""

import re

from redraft.editing.checks.line_breaks import has_only_changed_line_breaks
from redraft.editing.replies.whitespace import restore_whitespace
from redraft.editing.sections.section import Section
from redraft.editing.steps.step_policy import StepPolicy
from redraft.text.sentences import has_sentence_terminator

_PARAGRAPH_BREAK = re.compile(r"(?<!\s)\s*?\n\n\s*+")
_LAST_WORD = re.compile(r"\b(?P<stem>(?:[^\W\d]{1,2}\.)+[^\W\d]|[^\W\d]++)\.\Z")
"""A final word and its full stop. `stem` is "etc" for "etc.", and "U.S" for "U.S."."""
_LAST_WORD_SEARCH_CHARS = 20
_MAX_ABBREVIATION_CHARS = 4
_MAX_ABBREVIATED_LABEL_WORDS = 3


def restore_typography(section: Section, text: str, policy: StepPolicy) -> str:
    """Return `text` with the typography of `section`, which is one segment or has its markup."""
    keeps_whitespace = not policy.may_change_whitespace
    if keeps_whitespace:
        text = restore_whitespace(section.text, text, is_correction=policy.is_correction)
    if section.has_markup:
        return text
    may_split = section.segments[0].role == "paragraph" and policy.may_split_paragraphs
    if "\n\n" in text and keeps_whitespace and not may_split:
        text = _PARAGRAPH_BREAK.sub(" ", text)
    punctuated_text = _restore_final_punctuation(section, text, policy.is_correction)
    # If only the line breaks differ now, revert them as the `markup` check would have.
    may_be_rewrapped = keeps_whitespace and punctuated_text != text
    if may_be_rewrapped and has_only_changed_line_breaks(section.text, punctuated_text):
        return section.text
    return punctuated_text


def _restore_final_punctuation(section: Section, text: str, is_correction: bool) -> str:
    """End `text` like its source. The model cannot see that it is a heading or introduces code.

    A lost final colon is restored, and so is a full stop that a correction lost. A full stop or
    colon that was added to a heading, cell or label is removed. An ellipsis is left as it is.
    """
    source = section.text
    if text.endswith(".."):
        return text
    if (
        source.endswith(":")
        and not text.endswith((":", "：", "?", "？", "!"))
        and section.parsed_text.prose.endswith(":")  # It is not part of a token, as in ":smile:".
    ):
        colon = "：" if text.endswith("。") else ":"
        return _remove_full_stop(source, text, is_correction) + colon
    is_label = section.segments[0].role in ("heading", "cell", "label")
    if is_label and not has_sentence_terminator(source):
        text = _remove_full_stop(source, text, is_correction)
        return text if ":" in source else text.removesuffix(":").rstrip()
    if is_correction and source.endswith("."):
        return text if has_sentence_terminator(text) or text.endswith(":") else f"{text}."
    return text


def _remove_full_stop(source: str, text: str, is_correction: bool) -> str:
    """Return `text` without its final full stop, unless that belongs to an abbreviation."""
    if _ends_with_abbreviation(source, text, is_correction):
        return text
    return text.removesuffix(".").removesuffix("。")


def _ends_with_abbreviation(source: str, text: str, is_correction: bool) -> bool:
    """Return whether `text` ends in an abbreviation, and `source` not in that word alone."""
    match = _LAST_WORD.search(text, max(0, len(text) - _LAST_WORD_SEARCH_CHARS))
    if not match or source.removesuffix(":").lower().endswith(stem := match["stem"].lower()):
        return False
    # Either it has several full stops, or the source has it in the middle of a sentence.
    if "." in stem or re.search(rf"\b{re.escape(match[0])}(?:[,;:]|\s[a-z\d])", source):
        return True
    # A rewording may abbreviate a short label, as in "Nr." for "Number".
    word_count = len(source.split(maxsplit=_MAX_ABBREVIATED_LABEL_WORDS))
    is_short_label = word_count <= _MAX_ABBREVIATED_LABEL_WORDS and not source.endswith(":")
    return is_short_label and not is_correction and len(stem) <= _MAX_ABBREVIATION_CHARS
