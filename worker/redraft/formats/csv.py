"""The parser of CSV with any common separator. The cells of the selected columns are the entries.

Python's `csv` module is not used, because it reports neither a cell's offsets nor its quoting.

An entry is a text that is edited separately. A cell that starts with `=` is a formula, and is not
an entry.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from redraft.formats.entry_file import EntryFile
from redraft.protocol.entries import Entry
from redraft.protocol.errors import InvalidRequest
from redraft.text.words import collapse_whitespace, contains_any

_SEPARATORS = ",;\t|"
_MAX_HEADER_SEARCH_ROWS = 50
_MAX_LISTED_COLUMNS = 30
_MAX_LISTED_NAME_LENGTH = 40
_FORMULA_PREFIXES = "=+-@＝＋－＠"
_FUNCTION_OR_DDE_CALL = re.compile(r"\w\(|\|")


class _Cell(NamedTuple):
    """A cell. The range from `start` to `end` includes any quotes, and `text` is unquoted."""

    start: int
    end: int
    text: str


class _Header(NamedTuple):
    """A row that is, or may be, the header if the file is split at `separator`."""

    separator: str
    row_index: int
    names: list[str]

    @property
    def name_count(self) -> int:
        """The number of cells that are not blank."""
        return sum(bool(name.strip()) for name in self.names)


class UnknownColumnsError(InvalidRequest):
    """No row has all requested columns. `columns` lists the names in the most likely header."""

    def __init__(self, message: str, header_names: list[str]) -> None:
        self.columns = [name.strip() for name in header_names if name.strip()]
        column_list = ", ".join(
            name[:_MAX_LISTED_NAME_LENGTH] for name in self.columns[:_MAX_LISTED_COLUMNS]
        )
        super().__init__(f"fields: {message}; the detected header has {column_list}")


class CsvFile(EntryFile):
    """A CSV file. `fields` names the columns to edit, and identifies the header row."""

    header: _Header
    fields_by_column: dict[int, str]
    """Maps the index of each selected column to the field that selects it."""

    def _parse_entries(self) -> list[Entry]:
        """Set `header` and `fields_by_column`, and return the selected cells below the header.

        Raise `InvalidRequest` if a row has text beyond the header's last column.
        """
        self.header = self._find_header()
        names = self.header.names
        fields_by_name = {_normalize_name(field): field for field in self.fields}
        self.fields_by_column = {
            index: fields_by_name[name]
            for index, name in enumerate(map(_normalize_name, names))
            if name in fields_by_name
        }
        entries = []
        for row_number, row in islice(self.iter_numbered_rows(), 1, None):
            if any(cell.text.strip() for cell in row[len(names) :]):
                raise self.build_syntax_error(
                    row[0].start,
                    f"the row has {len(row)} cells, but the header has {len(names)}; "
                    f"quote each cell that contains the separator {self.header.separator!r}",
                )
            if [cell.text for cell in row] == names:  # A report may repeat its header on each page.
                continue
            for index, field in self.fields_by_column.items():
                if index >= len(row):
                    break
                start, end, text = row[index]
                is_formula = text.lstrip().startswith("=")
                if not is_formula:
                    entries.append(Entry(f"row {row_number}, {field}", text, start, end, field))
        return entries

    def iter_numbered_rows(self) -> Iterator[tuple[int, list[_Cell]]]:
        """Yield the header and each row after it, with its 1-based number in the file."""
        rows = enumerate(self._parse_rows(self.header.separator), start=1)
        return islice(rows, self.header.row_index, None)

    @property
    def preamble(self) -> str:
        """The source before the header, such as a title."""
        _, header_cells = next(self.iter_numbered_rows())
        return self.source[: header_cells[0].start]

    def _find_header(self) -> _Header:
        """Return the first row that has every field, with the separator that produces that row.

        Column names are compared without regard to case. A match with several columns is preferred
        to a title above it. Raise `UnknownColumnsError` if no row matches or `fields` is empty.
        """
        candidates = self._list_header_candidates()
        required_names = set(map(_normalize_name, self.fields))
        matches = [
            row
            for row in candidates
            if required_names and required_names <= set(map(_normalize_name, row.names))
        ]
        if multi_column_matches := [row for row in matches if row.name_count > 1]:
            best_header = min(
                multi_column_matches, key=lambda row: (row.row_index, -len(row.names))
            )
            later_name_counts = [
                row.name_count
                for row in candidates
                if row.separator == best_header.separator and row.row_index > best_header.row_index
            ]
            # An earlier match is either a title above `best_header`, or the header of a one-column
            # file in which `best_header` is data. The widths of the later rows distinguish the two.
            multi_column_row_count = sum(name_count > 1 for name_count in later_name_counts)
            is_multi_column = 2 * multi_column_row_count > len(later_name_counts)
            matches = [row for row in matches if row.row_index < best_header.row_index]
            if is_multi_column or not matches:
                return best_header
        if matches:
            return next(filter(self._is_consistent_header, matches), matches[0])
        names = max(candidates, key=lambda row: row.name_count).names if candidates else []
        header_names = set(map(_normalize_name, names))
        missing_fields = [
            field for field in self.fields if _normalize_name(field) not in header_names
        ]
        if missing_fields:
            message = f"no column is named {missing_fields[0]!r}"
        else:
            message = "must list the columns to edit"
        raise UnknownColumnsError(message, names)

    def _list_header_candidates(self) -> list[_Header]:
        """Return the first rows for each separator. Raise `InvalidRequest` if no row parses."""
        candidates: list[_Header] = []
        first_error: InvalidRequest | None = None
        for separator in _SEPARATORS:
            rows = islice(self._parse_rows(separator), _MAX_HEADER_SEARCH_ROWS)
            try:
                for index, row in enumerate(rows):
                    candidates.append(_Header(separator, index, [cell.text for cell in row]))
            except InvalidRequest as error:
                first_error = first_error or error
        if first_error and not candidates:
            raise first_error
        return candidates

    def _is_consistent_header(self, header: _Header) -> bool:
        """Return whether every later row parses, with no more cells than `header` has.

        A one-column header contains no separator, so only the rows can exclude a separator.
        """
        rows = islice(self._parse_rows(header.separator), header.row_index, None)
        try:
            return all(len(row) <= len(header.names) for row in rows)
        except InvalidRequest:
            return False

    def _parse_rows(self, separator: str) -> Iterator[list[_Cell]]:
        """Yield each row. A cell that only starts with a quoted word is parsed as unquoted."""
        source, offset, row = self.source, self.content_start, list[_Cell]()
        escaped_separator = re.escape(separator)
        cell_pattern = re.compile(
            r'(?: *+(?P<quoted>"(?:[^"]++|"")*+") *+'
            rf'|(?P<unquoted>(?:(?! *+")| *+"[^"{escaped_separator}\r\n]++" )'
            rf"[^{escaped_separator}\r\n]*+))"
            rf"(?P<terminator>{escaped_separator}|\r\n?|\n|\Z)"
        )
        while offset < len(source) or row:
            if not (match := cell_pattern.match(source, offset)):
                message = 'a quoted cell has no valid closing quote; escape each inner " as ""'
                raise self.build_syntax_error(offset, message)
            quoted_text, unquoted_text, terminator = match.groups()
            if quoted_text:
                row.append(_Cell(*match.span("quoted"), quoted_text[1:-1].replace('""', '"')))
            else:
                row.append(_Cell(*match.span("unquoted"), unquoted_text))
            offset = match.end()
            if terminator != separator:
                yield row
                row = []

    def _serialize_entry(self, entry: Entry, text: str) -> str:
        """Prefix `'` if a spreadsheet would run `text` as a formula, and add quotes if needed."""
        first_character = text.lstrip()[:1]
        if first_character and first_character in _FORMULA_PREFIXES:
            # A list dash or phone prefix from `entry.text` is safe, unless a function call follows.
            is_original_prefix = first_character == entry.text.lstrip()[:1]
            if not is_original_prefix or _FUNCTION_OR_DDE_CALL.search(text):
                text = f"'{text}"
        # The separator of a one-column file is unknown, so every separator requires quoting.
        separators = self.header.separator if len(self.header.names) > 1 else _SEPARATORS
        special_characters = "".join(
            character for character in f'{separators}"' if character not in entry.text
        )
        return quote_cell(text, special_characters, force_quotes=self.source[entry.start] == '"')


def quote_cell(text: str, special_characters: str, *, force_quotes: bool = False) -> str:
    """Return `text` as a cell, which is quoted if necessary or if `force_quotes` is true.

    Quoting is necessary if `text` starts with a quote, or contains a line break or any of
    `special_characters`.
    """
    if (
        force_quotes
        or text.lstrip().startswith('"')
        or contains_any(text, f"{special_characters}\r\n")
    ):
        return '"' + text.replace('"', '""') + '"'
    return text


def _normalize_name(name: str) -> str:
    return collapse_whitespace(name.casefold())
