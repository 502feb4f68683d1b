"""The base class for the formats that contain many separate texts, such as JSON strings or cues.

Each such text is an `Entry`, with its range in the source and a user-facing `location`, such as
"row 3, title". A step is one editing operation of a request, such as a translation.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence

from propcache import cached_property

from redraft.protocol.entries import Entry, find_matching_fields
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.formats import Format
from redraft.text.words import Edit, apply_edits, detect_line_ending

LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
"""Matches one line. Group 1 excludes the line ending."""
UNMATCHED_FIELD_REASON = "this field matches no editable entry"


class EntryFile(ABC):
    """A parsed file. Only its `entries` are sent to a model, and all other source is preserved.

    A subclass implements `_parse_entries` and `_serialize_entry`.
    """

    is_sequence = False
    """Whether each entry continues the previous entry, as subtitle cues do."""
    has_source_entries = False
    """Whether each entry's text is the source text of a missing translation."""
    has_multiline_blocks = False
    """Whether a merge compares blocks that are separated by blank lines, and not single lines."""
    entry_format: Format | None = None
    """The format of every entry. If it is None, each entry's format is detected."""
    is_partial_file = False
    """Whether `source` is one part of a split file. If so, the failure of all `entries` does not
    fail the whole file."""
    translated_locations: frozenset[str] = frozenset()
    """The locations of the entries that have a finished translation."""
    warnings: Sequence[str] = ()
    """The user-facing warnings about the translation of the file."""

    def __init__(
        self, source: str, fields: Sequence[str] = (), target_locale: str | None = None
    ) -> None:
        """Parse `source`. Raise `InvalidRequest` if it is malformed.

        `fields` selects the keys or columns to edit. `target_locale` is the locale that a step
        translates into, "" if that locale is unknown, or None if no step translates.
        """
        self.source = source
        self.fields = fields
        self.target_locale = target_locale
        self.content_start = 1 if source.startswith("\ufeff") else 0
        """The offset after any byte order mark."""
        self.missing_fields: list[str] = []
        """The `fields` that match nothing in the file."""
        self.entries = [entry for entry in self._parse_entries() if entry.text.strip()]

    @abstractmethod
    def _parse_entries(self) -> list[Entry]:
        """Return the entries of `self.source` in order. Blank entries may be included."""

    @abstractmethod
    def _serialize_entry(self, entry: Entry, text: str) -> str:
        """Return the source that replaces the range of `entry` and parses as `text`."""

    def serialize(self, texts: Mapping[Entry, str]) -> str:
        """Return the source with each entry in `texts` set to its new text."""
        return apply_edits(self.source, sorted(self._build_edits(texts)))

    def _build_edits(self, texts: Mapping[Entry, str]) -> list[Edit]:
        """Return `(start, end, new_source)` for each entry whose text in `texts` has changed."""
        return [
            (entry.start, entry.end, self._serialize_entry(entry, text))
            for entry, text in texts.items()
            if text != entry.text
        ]

    @property
    def editable_ranges(self) -> Sequence[Entry]:
        """The ranges that an edit can change. They correspond one to one between revisions."""
        return self.entries

    @cached_property
    def prose(self) -> str:
        """The texts of all entries, separated by blank lines."""
        return "\n\n".join(entry.text.strip() for entry in self.entries)

    @cached_property
    def line_ending(self) -> str:
        return detect_line_ending(self.source)

    def find_unmatched_fields(self, rule_fields: Collection[str]) -> list[str]:
        """Return `missing_fields`, and the `rule_fields` that match no entry.

        `rule_fields` are the keys or columns for which a request has field-specific rules.
        """
        paths = {entry.path for entry in self.entries} if rule_fields else ()
        matched_fields = {
            field for path in paths for field in find_matching_fields(path, rule_fields)
        }
        unmatched_fields = (field for field in rule_fields if field not in matched_fields)
        return list(dict.fromkeys([*self.missing_fields, *unmatched_fields]))

    def build_syntax_error(self, offset: int, message: str) -> InvalidRequest:
        """Return an error with `message` and the line number of `offset`."""
        line_number = len(re.findall(r"\r\n?|\n", self.source[:offset])) + 1
        return InvalidRequest(f"line {line_number}: {message}")
