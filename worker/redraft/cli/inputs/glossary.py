"""Reads the file of `--glossary`: a JSON object, or a CSV or TSV export of a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from pathlib import Path
from typing import NamedTuple

from redraft.cli.inputs.files import read_text_file
from redraft.protocol.errors import InvalidRequest
from redraft.text.language import resolve_language_code

_MAX_GLOSSARY_BYTES = 5_000_000
_DELIMITERS = "\t;,"
_EXCEL_DELIMITER_LINE = re.compile(r"(?i)\Asep=.[\t;,]*")
_SOURCE_TITLE_WORDS = frozenset(
    "source from original avoid old wrong incorrect not dont of".split()
)
_TARGET_TITLE_WORDS = frozenset(
    "wanted target to translation preferred use replacement new correct".split()
)
_NEUTRAL_TITLE_WORDS = frozenset("term terms word text instead do".split())
_TITLE_WORDS = _SOURCE_TITLE_WORDS | _TARGET_TITLE_WORDS | _NEUTRAL_TITLE_WORDS


class _TermPair(NamedTuple):
    location: str
    """The path with the line or key, for error messages."""
    source_term: str
    target_term: str


class _Row(NamedTuple):
    line_number: int
    cells: list[str]


class _ColumnRole(IntEnum):
    """The role that a column's title declares. The values are in the usual column order."""

    SOURCE = auto()
    UNSPECIFIED = auto()
    TARGET = auto()


class _ColumnOrder(Enum):
    SOURCE_FIRST = auto()
    TARGET_FIRST = auto()


def read_glossary(path: Path) -> dict[str, str]:
    """Return the target term of each source term. Raises InvalidRequest."""
    text = read_text_file(path, None, _MAX_GLOSSARY_BYTES).text
    is_json = text.lstrip().startswith("{")
    glossary: dict[str, str] = {}
    for pair in _parse_json(path, text) if is_json else _parse_table(path, text):
        source_term = " ".join(pair.source_term.split())
        target_term = " ".join(pair.target_term.split())
        if not (source_term and target_term):
            raise InvalidRequest(
                f"{pair.location}: the source term and the target term must not be empty"
            )
        first_target_term = glossary.setdefault(source_term, target_term)
        if first_target_term != target_term:
            raise InvalidRequest(
                f"{pair.location}: {source_term!r} has conflicting target terms "
                f"{first_target_term!r} and {target_term!r}"
            )
    if not glossary:
        raise InvalidRequest(f"{path} contains no terms")
    return glossary


def _parse_json(path: Path, text: str) -> Iterator[_TermPair]:
    """Yield each member of a JSON object. A value that is not a string yields an empty term."""
    try:
        members = json.loads(text, object_pairs_hook=list)  # A dict would hide a duplicate key.
    except (json.JSONDecodeError, RecursionError) as error:
        raise InvalidRequest(f"{path} is not valid JSON: {error}") from None
    for key, value in members:
        yield _TermPair(f"{path}, {key!r}", key, value if isinstance(value, str) else "")


def _parse_table(path: Path, text: str) -> Iterator[_TermPair]:
    """Yield a term pair from the first two cells of each data row.

    The source term is first, unless a header declares the reverse order. More than two columns are
    allowed only below a header.
    """
    text = _EXCEL_DELIMITER_LINE.sub("", text)
    # Use the delimiter that splits the most rows.
    tables = [_split_rows(path, text, delimiter) for delimiter in _DELIMITERS]
    rows = max(tables, key=lambda table: sum(len(row.cells) > 1 for row in table))
    if not rows:
        return
    # Single-cell rows above a header are the title of the table.
    header_index = next((index for index, row in enumerate(rows) if len(row.cells) > 1), 0)
    column_order = _parse_header(rows[header_index].cells)
    max_column_count = 2
    if column_order:
        max_column_count = len(rows[header_index].cells)
        rows = rows[header_index + 1 :]
    for line_number, cells in rows:
        location = f"{path}, line {line_number}"
        if len(cells) > max_column_count:
            raise InvalidRequest(
                f"{location}: has {len(cells)} columns; quote a term that contains the delimiter "
                'or, for more columns, add a header that starts with "source" and "target"'
            )
        first_cell, second_cell = [*cells, ""][:2]
        if column_order is _ColumnOrder.TARGET_FIRST:
            yield _TermPair(location, second_cell, first_cell)
        else:
            yield _TermPair(location, first_cell, second_cell)


def _split_rows(path: Path, text: str, delimiter: str) -> list[_Row]:
    """Return the non-empty rows, without leading empty columns and trailing empty cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InvalidRequest(f"{path}, line {reader.line_num}: {error}") from None
    rows = [row for row in rows if any(row.cells)]
    used_indexes_by_row = [[index for index, cell in enumerate(row.cells) if cell] for row in rows]
    first_column_index = min(
        (column_indexes[0] for column_indexes in used_indexes_by_row), default=0
    )
    return [
        _Row(row.line_number, row.cells[first_column_index : column_indexes[-1] + 1])
        for row, column_indexes in zip(rows, used_indexes_by_row, strict=True)
    ]


def _parse_header(cells: list[str]) -> _ColumnOrder | None:
    """Return the column order that the row `cells` declares, or None for a data row."""
    if len(cells) < 2:
        return None
    titles = [_split_title_words(cell) for cell in cells[:2]]
    if not all(title and title <= _TITLE_WORDS for title in titles):
        return _ColumnOrder.SOURCE_FIRST if _is_language_pair(cells[0], cells[1]) else None
    first_role, second_role = map(_classify_column, titles)
    if first_role == second_role:
        return None
    return _ColumnOrder.SOURCE_FIRST if first_role < second_role else _ColumnOrder.TARGET_FIRST


def _split_title_words(title: str) -> set[str]:
    """Return the lowercase words of `title`. Apostrophes are dropped, as in "dont"."""
    return set(re.findall(r"[^\W_]+", re.sub("['’]", "", title.lower())))


def _classify_column(title_words: set[str]) -> _ColumnRole:
    if title_words & _SOURCE_TITLE_WORDS:
        return _ColumnRole.SOURCE
    return _ColumnRole.TARGET if title_words & _TARGET_TITLE_WORDS else _ColumnRole.UNSPECIFIED


def _is_language_pair(first_title: str, second_title: str) -> bool:
    """Return whether the titles name two languages, or two regions such as en-US and en-GB."""
    first_language, second_language = map(_parse_language_title, (first_title, second_title))
    if not (first_language and second_language):
        return False
    has_region = any(character in first_title + second_title for character in "-_(")
    return first_language != second_language or has_region


def _parse_language_title(title: str) -> str | None:
    """Return the language of a one-word title such as "de" or "English (US)", or None."""
    words = title.partition("(")[0].lower().split()
    return resolve_language_code(words[0]) if len(words) == 1 else None
