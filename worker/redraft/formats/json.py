"""The parser of JSON, including Flutter's ARB files. Each string value is an entry.

An entry is a text that is edited separately. Its path is its keys and indexes, joined by dots. A
large file is split into parts, each of which is the text of a separate job.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import get_args

from propcache import cached_property

from redraft.formats.entry_file import EntryFile
from redraft.formats.markup.spans import SegmentRole
from redraft.protocol.entries import PART_ATTRIBUTE, Entry, find_matching_fields
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.formats import Format
from redraft.text.words import Edit

_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*+:)?|[\[\]{},]')
_ESCAPE_SEQUENCE = re.compile(r"\\(?:u[dD][89abAB]..\\u....|u....|.)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_NESTING_DEPTH = 100
_MAX_PATH_LENGTH = 1000
# Each entry stores its whole path, so long keys above many short strings multiply the memory. The
# limit for the total length of all paths is this base plus this factor times the source's length.
_TOTAL_PATH_LENGTH_BASE = 10_000_000
_TOTAL_PATH_LENGTH_FACTOR = 10
_MAX_CONTEXT_LENGTH = 10_000
_MAX_LISTED_FIELDS = 5


class JsonFile(EntryFile):
    """A JSON file. `fields` selects strings by key or path. The default is every string."""

    locale_entry: Entry | None = None
    """The value of ARB's `@@locale` key, which is not one of the `entries`."""

    def _parse_entries(self) -> list[Entry]:
        """Return the strings that `fields` select, except ARB metadata.

        Also set `locale_entry` and `missing_fields`. Raise `InvalidRequest` if the JSON is invalid,
        or if `fields` is not empty and matches no string.
        """
        self._root = self._load_root_object()
        self._read_part_attributes()
        matched_fields: set[str] = set()
        entries = []
        for top_level_key, entry in self._iter_strings():
            if top_level_key == "@@locale":
                self.locale_entry = entry
            entry_fields = find_matching_fields(entry.path, self.fields) if self.fields else ()
            matched_fields.update(entry_fields)
            if (entry_fields or not self.fields) and not self._is_metadata_key(top_level_key):
                entries.append(self._add_metadata(top_level_key, entry))
        self.missing_fields = [field for field in self.fields if field not in matched_fields]
        if self.fields and not matched_fields:
            field_list = " or ".join(self.fields[:_MAX_LISTED_FIELDS])
            raise InvalidRequest(f"fields: no string has the key {field_list}")
        return entries

    def _load_root_object(self) -> dict[str, object]:
        """Validate the source. Return its root value, or an empty dict if that is not an object."""
        try:
            root = json.loads(self.source[self.content_start :], parse_int=str)
        except json.JSONDecodeError as error:
            message = f"not valid JSON ({error.msg.removesuffix(' at')}, at column {error.colno})"
            raise self.build_syntax_error(error.pos + self.content_start, message) from None
        except RecursionError:
            return {}  # `_iter_strings` raises an error that has the line number.
        return root if isinstance(root, dict) else {}

    def _read_part_attributes(self) -> None:
        """Set `is_partial_file`, `is_sequence` and `entry_format` from any part metadata."""
        attributes = self._root.get(f"@@{PART_ATTRIBUTE}")
        if isinstance(attributes, dict):
            self.is_partial_file = attributes.get("excerpt") is True
            self.is_sequence = attributes.get("sequence") is True
            if attributes.get("format") in get_args(Format):
                self.entry_format = attributes["format"]

    def _iter_strings(self) -> Iterator[tuple[str | int | None, Entry]]:
        """Yield the top-level key or index of each string value, and the value as an entry.

        The key is None if the root is a string. Raise `InvalidRequest` for an unpaired surrogate,
        or if the nesting depth or the total path length exceeds its limit.
        """
        # For each open object or array: its current key or index, and its path with a final dot.
        keys: list[str | int] = []
        path_prefixes: list[str] = []
        max_total_length = _TOTAL_PATH_LENGTH_BASE + _TOTAL_PATH_LENGTH_FACTOR * len(self.source)
        total_length = 0

        def get_path() -> str:
            return f"{path_prefixes[-1]}{keys[-1]}"[-_MAX_PATH_LENGTH:] if keys else ""

        for token in _TOKEN.finditer(self.source):
            literal, colon = token.groups()
            if colon:
                keys[-1] = _SURROGATE.sub("\ufffd", _decode_string(literal))[:_MAX_PATH_LENGTH]
            elif literal:
                path, text = get_path(), _decode_string(literal)
                total_length += len(path)
                if total_length > max_total_length:
                    message = f"the strings' paths exceed {max_total_length:,} characters in total"
                    raise self.build_syntax_error(token.start(), f"{message}; use shorter keys")
                if "\\" in literal and _SURROGATE.search(text):
                    message = "a string has an unpaired surrogate escape, such as \\ud800"
                    raise self.build_syntax_error(token.start(), message)
                entry = Entry(path or "the string", text, *token.span(), path)
                yield keys[0] if keys else None, entry
            elif token[0] in "[{":
                path_prefixes.append(f"{get_path()}." if keys else "")
                keys.append(0 if token[0] == "[" else "")
                if len(keys) > _MAX_NESTING_DEPTH:
                    message = f"the JSON is nested more than {_MAX_NESTING_DEPTH} levels deep"
                    raise self.build_syntax_error(token.start(), message)
            elif token[0] != ",":
                keys.pop()
                path_prefixes.pop()
            elif isinstance(keys[-1], int):
                keys[-1] += 1

    def _is_metadata_key(self, key: str | int | None) -> bool:
        """Return whether `key` is ARB metadata: `@@name` of the file, or `@name` of a message."""
        return (
            isinstance(key, str) and key[:1] == "@" and (key[:2] == "@@" or key[1:] in self._root)
        )

    def _add_metadata(self, key: str | int | None, entry: Entry) -> Entry:
        """Return `entry` with the role or the description from the ARB metadata `@key`."""
        match self._root.get(f"@{key}"):
            case {"x-role": str(role)} if self.entry_format and role in get_args(SegmentRole):
                return replace(entry, role=role)
            case {"description": str(description)}:
                if not _SURROGATE.search(context := description[:_MAX_CONTEXT_LENGTH]):
                    return entry.with_serialized_context(context)
        return entry

    def _build_edits(self, texts: Mapping[Entry, str]) -> list[Edit]:
        """Return the edits for `texts`. If any text changed, set `@@locale` to `target_locale`."""
        # Flutter rejects a file whose `@@locale` differs from the locale in its name.
        is_changed = any(text != entry.text for entry, text in texts.items())
        if self.locale_entry and self.target_locale and is_changed:
            texts = {**texts, self.locale_entry: self.target_locale}
        return super()._build_edits(texts)

    def _serialize_entry(self, entry: Entry, text: str) -> str:
        """Return `text` as a JSON string, with the escape sequences that `entry` had.

        The sequences are reused because a character such as `<` may be escaped for HTML safety.
        """
        sequences = _ESCAPE_SEQUENCE.findall(self.source, entry.start, entry.end)
        if not sequences:
            return self._encoder.encode(text)
        original_escapes = {_decode_string(f'"{sequence}"'): sequence for sequence in sequences}
        replacements = {
            character: original_escapes.get(character) or self._encoder.encode(character)[1:-1]
            for character in set(text)
        }
        return f'"{text.translate(str.maketrans(replacements))}"'

    @cached_property
    def _encoder(self) -> json.JSONEncoder:
        """The string encoder. It escapes non-ASCII characters if the source always does."""
        has_non_ascii_escapes = bool(re.search(r"\\u(?!00[0-7])", self.source))
        ensure_ascii = has_non_ascii_escapes and self.source[self.content_start :].isascii()
        return json.JSONEncoder(ensure_ascii=ensure_ascii)


def _decode_string(literal: str) -> str:
    return str(json.loads(literal)) if "\\" in literal else literal[1:-1]
