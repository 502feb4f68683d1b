"""The merger of CSV. It matches columns and rows, and merges cells. `theirs` sets the separator.

`base` is the previous output, `theirs` is that output with manual corrections, and `ours` is the
new output. An entry is a cell of a column that was selected for editing. The `check_*` and
`merge_value` methods of `merge` record any conflict in `merge.conflicts`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from redraft.formats.csv import CsvFile, quote_cell
from redraft.formats.merging.line_endings import finalize_merged_text
from redraft.formats.merging.three_way import ItemDescription, ThreeWayMerge

_Cells = dict[int, str]
"""A row's texts by column id. An id indexes the union of the columns of `theirs` and `ours`."""


class _Column(NamedTuple):
    column_index: int
    """The column's index in its own file."""
    name: str


class _Row(NamedTuple):
    cells: _Cells
    entry_texts: list[str]
    source: str | None
    """The row's source, if its file has the same columns and separator as the merged file."""
    location: str

    @property
    def text(self) -> str:
        """All cells, separated by spaces."""
        return " ".join(self.cells[column_id] for column_id in sorted(self.cells))


def merge_csv(
    merge: ThreeWayMerge, base_file: CsvFile, their_file: CsvFile, our_file: CsvFile
) -> str:
    """Return the merged text, and add the conflicts to `merge.conflicts`."""
    table_merger = _TableMerger(merge, base_file, their_file, our_file)
    preamble = merge.merge_value(
        base_file.preamble, their_file.preamble, our_file.preamble, "row 1"
    )
    text = preamble + their_file.line_ending.join(table_merger.merge_rows())
    if their_file.source.endswith(("\n", "\r")):
        text += their_file.line_ending
    return finalize_merged_text(text, base_file, their_file, our_file)


class _TableMerger:
    """Matches the columns of three CSV files on construction, and then merges their rows."""

    def __init__(
        self, merge: ThreeWayMerge, base_file: CsvFile, their_file: CsvFile, our_file: CsvFile
    ) -> None:
        self._merge = merge
        self._separator = their_file.header.separator
        self._output_column_ids: list[int] = []
        self._unedited_column_ids: list[int] = []
        """The columns that all versions have, and that contain no entries."""
        files = (base_file, their_file, our_file)
        base_columns, their_columns, our_columns = (
            [_Column(*column) for column in enumerate(file.header.names)] for file in files
        )
        matches = merge.match_items(base_columns, their_columns, our_columns, _describe_column)
        column_id_maps: list[dict[int, int]] = [{} for _ in files]
        for column_id, versions in enumerate(matches):
            base_column = versions[0]
            if all(versions) or not base_column:  # Neither side removed the column.
                self._output_column_ids.append(column_id)
            if (
                base_column
                and all(versions)
                and base_column.column_index not in base_file.fields_by_column
            ):
                self._unedited_column_ids.append(column_id)
            for column_ids, column in zip(column_id_maps, versions, strict=True):
                if column:
                    column_ids[column.column_index] = column_id
        self._base_rows, self._their_rows, self._our_rows = map(
            self._read_rows, files, column_id_maps, strict=True
        )

    def merge_rows(self) -> Iterator[str]:
        """Yield the source of the merged header, and of each merged row."""
        headers = self._base_rows[0], self._their_rows[0], self._our_rows[0]
        matches = self._merge.match_items(
            self._base_rows[1:], self._their_rows[1:], self._our_rows[1:], self._describe_row
        )
        for base_row, their_row, our_row in (headers, *matches):
            if (cells := self._merge_cells(base_row, their_row, our_row)) is not None:
                yield self._serialize_row(cells, [row for row in (their_row, our_row) if row])

    def _read_rows(self, file: CsvFile, column_ids: dict[int, int]) -> list[_Row]:
        """Return the header and the rows. `column_ids` maps each column index in `file` to an id.

        A column of the base that both sides removed has no id, and is omitted.
        """
        has_output_layout = (
            file.header.separator == self._separator
            and [column_ids[column_index] for column_index in sorted(column_ids)]
            == self._output_column_ids
        )
        return [
            _Row(
                {
                    column_ids[index]: cell.text
                    for index, cell in enumerate(row)
                    if index in column_ids
                },
                [row[index].text for index in file.fields_by_column if index < len(row)],
                file.source[row[0].start : row[-1].end] if has_output_layout else None,
                f"row {row_number}",
            )
            for row_number, row in file.iter_numbered_rows()
        ]

    def _describe_row(self, row: _Row) -> ItemDescription:
        """Return the matching criteria of `row`.

        Its `record_id` is its cell in the first of `_unedited_column_ids`, or "" if there is none.
        """
        cells = [row.cells.get(column_id, "") for column_id in self._unedited_column_ids]
        return ItemDescription(row.entry_texts, " ".join(cells), cells[0] if cells else "")

    def _merge_cells(
        self, base_row: _Row | None, their_row: _Row | None, our_row: _Row | None
    ) -> _Cells | None:
        """Merge the versions of one row. None means that the row is absent from that version.

        Return None if either side removed the row. If both sides added it, each cell is from
        `their_row`, unless that cell is empty or is a copy of the untranslated source.
        """
        merge = self._merge
        if not base_row and their_row and our_row:  # Both sides added the row.
            return our_row.cells | {
                column_id: text
                for column_id, text in their_row.cells.items()
                if text and not merge.is_untranslated(text, our_row.cells.get(column_id, ""))
            }
        if not base_row:
            return next(row.cells for row in (their_row, our_row) if row)
        if their_row and our_row:
            cells = our_row.cells | their_row.cells
            for column_id, our_text in our_row.cells.items():
                if column_id in their_row.cells:
                    versions = (
                        base_row.cells.get(column_id, ""),
                        their_row.cells[column_id],
                        our_text,
                    )
                    cells[column_id] = merge.merge_value(*versions, our_row.location)
            return cells
        if their_row:
            merge.check_removal(base_row.text, their_row.text, their_row.location)
        elif our_row:
            has_same_source = merge.has_same_source(base_row.entry_texts, our_row.entry_texts)
            merge.check_conflict(
                base_row.text, "", our_row.text, our_row.location, has_same_source=has_same_source
            )
        return None

    def _serialize_row(self, cells: _Cells, versions: list[_Row]) -> str:
        """Return the source for `cells`. Reuse the source of an equal row in `versions`."""
        for row in versions:
            if row.source is not None and row.cells == cells:
                return row.source
        special_characters = f'{self._separator}"'
        return self._separator.join(
            quote_cell(cells.get(column_id, ""), special_characters)
            for column_id in self._output_column_ids
        )


def _describe_column(column: _Column) -> ItemDescription:
    # The dot makes an unnamed column's text non-empty, so that it can match a named column.
    return ItemDescription([f".{column.name}"])
