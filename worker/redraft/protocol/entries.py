"""Entries, and how a request's `fields` select them.

An entry is one of the many texts in a file: a JSON string, a CSV cell, a PO message or a cue.

A large file is split into parts, each of which is one job. A notice is a remark in a job's result,
and a doubt is a notice about an edit that could not be verified. A request's `fields` are patterns
for the keys or columns to edit.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, cast

from redraft.protocol.checks import CheckName
from redraft.protocol.errors import ErrorCode
from redraft.protocol.results import Notice

PART_ATTRIBUTE = "x-redraft"
"""The key of the metadata with which a job's text describes the file that it is a part of."""
_NO_NUMBERED_ARGUMENTS_PREFIX = "[no numbered arguments]"
_LIST_INDEX = re.compile(r"\[(\d+)\]")
_OPTIONAL_INDEXES = r"(?:\d++\.)*"


class NothingEditedMarker(NamedTuple):
    """Marks a step that edited nothing in one part of a file, and would have failed a whole file.

    The client fails the file if every part has a marker. The marker is stored in the part's result
    as a hidden doubt. Only `to_notice` and `from_notice` depend on that encoding.
    """

    step: int
    """The step's number, as in `Notice.step`."""
    error_code: ErrorCode | None
    """None if the part had nothing to edit."""

    def to_notice(self) -> Notice:
        reason = self.error_code or ""
        return Notice(step=self.step, text="", check=CheckName.NOTHING_EDITED, reason=reason)

    @classmethod
    def from_notice(cls, notice: Notice) -> NothingEditedMarker | None:
        """Return the marker that `notice` encodes, or None for an ordinary notice."""
        if notice.check != CheckName.NOTHING_EDITED:
            return None
        return cls(notice.step, cast(ErrorCode | None, notice.reason or None))


@dataclass(slots=True, frozen=True, eq=False)
class Entry:
    location: str
    """The key, row or cue, as displayed in notices."""
    text: str
    start: int = 0
    end: int = 0
    """`start` and `end` are the entry's range in the text of its file."""
    path: str = ""
    """The entry's keys from the root, joined by dots, or its column. `fields` match `path`."""
    context: str = ""
    """A description of the entry for the model."""
    source_text: str = ""
    """The source of a translated entry, if the file records the source."""
    is_self_contained: bool = True
    """Whether the meaning is independent of position, so that duplicates can share an edit."""
    role: str = ""
    """The role of a document's segment, such as "heading". Empty for other entries."""
    allows_numbered_arguments: bool = True
    """Whether an edit may reorder printf arguments by numbering them, as in `%2$s`."""

    @property
    def serialized_context(self) -> str:
        """`context` and `allows_numbered_arguments` as one string.

        This encoding is stored: in the `description` of an entry in a part of a file, and in the
        digests of translation records.
        """
        if self.allows_numbered_arguments:
            return self.context
        return _NO_NUMBERED_ARGUMENTS_PREFIX + self.context

    def with_serialized_context(self, serialized_context: str) -> Entry:
        """Return a copy with the two fields that `serialized_context` encodes."""
        context = serialized_context.removeprefix(_NO_NUMBERED_ARGUMENTS_PREFIX)
        return replace(
            self, context=context, allows_numbered_arguments=context == serialized_context
        )


def find_matching_fields(path: str, fields: Iterable[str]) -> tuple[str, ...]:
    """Return the `fields` that match the entry at `path`, or an object or list that contains it."""
    dotted_path = f".{_to_dotted_path(path)}."
    return tuple(field for field in fields if _compile_field_pattern(field).search(dotted_path))


def _to_dotted_path(path: str) -> str:
    """Normalize case and whitespace, write `a[0]` as `a.0`, and remove `[*]` and `[]`."""
    path = " ".join(path.casefold().split())
    if "[" not in path:
        return path
    return _LIST_INDEX.sub(r".\1", path.replace("[*]", "").replace("[]", ""))


@lru_cache(maxsize=2048)
def _compile_field_pattern(field: str) -> re.Pattern[str]:
    """Return a pattern that finds `field` in a dotted path with a dot at each end.

    List indexes may be omitted, `*` matches any key, and the prefix `$.` anchors at the root.
    """
    dotted_field = _to_dotted_path(field)
    keys = dotted_field.removeprefix("$.").removeprefix(".").split(".")
    key_patterns = (r"[^.]+\." if key == "*" else re.escape(f"{key}.") for key in keys)
    anchor = rf"^\.{_OPTIONAL_INDEXES}" if dotted_field.startswith("$.") else r"\."
    return re.compile(anchor + _OPTIONAL_INDEXES.join(key_patterns))
