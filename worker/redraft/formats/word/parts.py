"""Walks the blocks of a document part, and yields each editable text with its location.

A `MarkedText` is one line of a paragraph, with markers for its emphasis, links and objects. Tabs
and breaks delimit the lines. Content is editable unless it is in a locked or generated content
control.
"""

from collections import Counter
from collections.abc import Iterator

from redraft.formats.word.elements import Element, get_local_name, get_namespace
from redraft.formats.word.fields import FieldIndex
from redraft.formats.word.markers import MarkedText, has_words
from redraft.formats.word.paragraphs import Paragraph, TextFragment, is_editable_control
from redraft.formats.word.styles import StyleSheet

LocatedText = tuple[str, MarkedText]
"""A location such as "table 1, row 2, column 1", and the text at it."""

_TEXT_BOX = "text box"


class Part:
    """An XML part with text: the body, a header, a footer, the footnotes or the endnotes.

    All parts of a file share `label_counts`, which numbers the headers, notes and text boxes.
    """

    def __init__(self, root: Element, styles: StyleSheet, label_counts: Counter[str]) -> None:
        self.root = root
        self._namespace = get_namespace(root)
        self._styles = styles
        self._label_counts = label_counts
        self.fields = FieldIndex(root, self._namespace)

    def iter_texts(self, part_kind: str) -> Iterator[LocatedText]:
        """Yield the texts in reading order. A text box and its fallback copy share a location.

        `part_kind` is "document", "header", "footer", "footnotes" or "endnotes". Iterating
        increments `label_counts`, so a second call yields other locations.
        """
        if part_kind == "document":
            yield from self._read_blocks(self.root, "", always_number_paragraphs=True)
        elif part_kind in ("header", "footer"):
            prefix = f"{self._allocate_label(part_kind)}, "
            yield from self._read_blocks(self.root, prefix, always_number_paragraphs=True)
        else:
            for note in self.root:
                if note.get(self._namespace + "type", "normal") == "normal":
                    prefix = f"{self._allocate_label(get_local_name(note))}, "
                    yield from self._read_blocks(note, prefix)

    def _read_blocks(
        self, parent: Element, prefix: str, *, always_number_paragraphs: bool = False
    ) -> Iterator[LocatedText]:
        """Yield the texts of the paragraphs and tables. Each location starts with `prefix`.

        Without `always_number_paragraphs`, the first paragraph's location is only the prefix.
        """
        paragraph_count = table_count = 0
        for block, is_editable in self._find_descendants(parent, "p", "tbl"):
            if get_local_name(block) == "tbl":
                table_count += 1
                if is_editable:
                    yield from self._read_table(block, f"{prefix}table {table_count}")
                continue
            paragraph_count += 1
            if always_number_paragraphs or paragraph_count > 1:
                location = f"{prefix}paragraph {paragraph_count}"
            else:
                location = prefix.rstrip(", ")
            if is_editable:
                yield from self._read_paragraph(block, location)

    def _read_table(self, table: Element, location: str) -> Iterator[LocatedText]:
        """Yield the texts of the editable cells. A row with a tracked deletion is skipped."""
        deletion_path = f"{self._namespace}trPr/{self._namespace}del"
        rows = self._find_descendants(table, "tr")
        for row_number, (row, is_row_editable) in enumerate(rows, start=1):
            if not is_row_editable or row.find(deletion_path) is not None:
                continue
            cells = self._find_descendants(row, "tc")
            for column_number, (cell, is_cell_editable) in enumerate(cells, start=1):
                if is_cell_editable:
                    prefix = f"{location}, row {row_number}, column {column_number}, "
                    yield from self._read_blocks(cell, prefix)

    def _read_paragraph(self, element: Element, location: str) -> Iterator[LocatedText]:
        """Yield each line that has words, and then the texts of the paragraph's text boxes."""
        paragraph = Paragraph(element, self._namespace, self._styles, self.fields)
        lines = (
            line
            for line in paragraph.lines
            if any(isinstance(item, TextFragment) and has_words(item.text) for item in line)
        )
        for part_number, line in enumerate(lines, start=1):
            yield (
                f"{location}, part {part_number}" if part_number > 1 else location,
                MarkedText(line),
            )
        for shape in paragraph.shapes:
            yield from self._read_text_boxes(shape)

    def _read_text_boxes(self, element: Element) -> Iterator[LocatedText]:
        """Yield the texts of the text boxes in `element`. Copies of a box share a label."""
        name = get_local_name(element)
        if name == "txbxContent":
            yield from self._read_blocks(element, f"{self._allocate_label(_TEXT_BOX)}, ")
            return
        initial_count = max_count = self._label_counts[_TEXT_BOX]
        for child in element:
            if name == "AlternateContent":  # Each alternative has a copy of the same text boxes.
                self._label_counts[_TEXT_BOX] = initial_count
            yield from self._read_text_boxes(child)
            max_count = max(max_count, self._label_counts[_TEXT_BOX])
        self._label_counts[_TEXT_BOX] = max_count

    def _find_descendants(
        self, parent: Element, *names: str, is_editable: bool = True
    ) -> Iterator[tuple[Element, bool]]:
        """Yield the outermost undeleted elements in `names`, and whether each is editable.

        `names` are local names. If `is_editable` is false, `parent` is in a read-only content
        control, and no element is editable.
        """
        for child in parent:
            name = get_local_name(child)
            if name in names:
                yield child, is_editable
            elif name not in ("del", "moveFrom"):
                is_read_only = name == "sdt" and not is_editable_control(child, self._namespace)
                yield from self._find_descendants(
                    child, *names, is_editable=is_editable and not is_read_only
                )

    def _allocate_label(self, kind: str) -> str:
        """Return the next numbered label for `kind`, such as "footnote 3"."""
        self._label_counts[kind] += 1
        return f"{kind} {self._label_counts[kind]}"
