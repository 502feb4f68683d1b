"""Creates the notices that tell the user about unedited text and doubtful edits."""

from collections.abc import Iterable

from redraft.protocol.results import Notice
from redraft.text.words import strip_range

_MAX_EXCERPT_CHARS = 200


def create_notice(text: str, check: str, reason: str, location: str | None = None) -> Notice:
    """Return a notice whose `step` is 0 until `assign_revision_number` sets it."""
    return Notice(step=0, text=text, check=check, reason=reason, place=location)


def assign_revision_number(notices: Iterable[Notice], revision_number: int) -> list[Notice]:
    return [notice.model_copy(update={"step": revision_number}) for notice in notices]


def get_excerpt(text: str) -> str:
    """Return the start of `text`, for a notice that concerns all of it."""
    start, end = strip_range(text, 0, len(text))
    return text[start : min(end, start + _MAX_EXCERPT_CHARS)]
