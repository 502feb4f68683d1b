"""Rebuilds a complete passage from a reply that lists only the changed sentences."""

import re
from collections.abc import Iterator
from contextlib import suppress

from redraft.editing.steps.messages import NO_CHANGES_REPLY
from redraft.model import ReplyRejectedError
from redraft.text.correction_matching import AmbiguousCorrectionError, match_corrections
from redraft.text.words import apply_edits

_LIST_MARKER = re.compile(r"(?:[-*•]|\d+[.)])\s+")
_ARROW = re.compile(r"\s(?:-+>|=+>|→)\s")
_MIN_REWRITE_LENGTH_RATIO = 0.8
_MAX_REWRITE_LENGTH_RATIO = 1.25


def apply_changed_sentences(passage: str, reply: str) -> str:
    """Return `passage` with each line of `reply` substituted for the sentence that it corrects.

    If any line matches, a line that resembles no sentence is ignored. If `reply` rewrites the whole
    passage and cannot be matched completely, `reply` itself is returned. Otherwise, raises
    `ReplyRejectedError` if the lines cannot be matched to sentences unambiguously.

    If `reply` is only `NO_CHANGES_REPLY`, `passage` is returned.
    """
    lines = list(_iter_reply_lines(reply, passage))
    corrections = [
        line for line in lines if line.strip(".*`").upper() != NO_CHANGES_REPLY or line in passage
    ]
    if reply == passage or (lines and not corrections):
        return passage
    is_rewrite = _is_full_rewrite(passage, reply)
    with suppress(AmbiguousCorrectionError):
        edits, matched_count, unrelated_count = match_corrections(passage, corrections)
        is_correction_list = matched_count or lines != corrections
        if is_correction_list and not (is_rewrite and unrelated_count):
            return apply_edits(passage, edits)
    if is_rewrite:
        return reply
    raise ReplyRejectedError("", "the changed sentences could not be matched to the passage")


def _iter_reply_lines(reply: str, passage: str) -> Iterator[str]:
    """Yield the non-empty lines of `reply`, without list markers and split at "before -> after".

    A marker or an arrow is kept if `passage` has one too.
    """
    if not _ARROW.search(passage):
        reply = _ARROW.sub("\n", reply)
    for line in map(str.strip, reply.split("\n")):
        marker = _LIST_MARKER.match(line)
        has_added_marker = marker and not re.search(rf"(?m)^\s*{re.escape(marker[0])}", passage)
        sentence = line[marker.end() :] if marker and has_added_marker else line
        if sentence:
            yield sentence


def _is_full_rewrite(passage: str, reply: str) -> bool:
    """Return whether `reply` has the paragraph count and roughly the length of `passage`.

    It must also have no more lines than `passage`.
    """
    return (
        reply.count("\n\n") == passage.count("\n\n")
        and reply.count("\n") <= passage.count("\n")
        and _MIN_REWRITE_LENGTH_RATIO <= len(reply) / len(passage) <= _MAX_REWRITE_LENGTH_RATIO
    )
