"""Finds complex fields, which Word stores as three `w:fldChar` elements: begin, separate and end.

The field's code is between the first two, and its displayed result is between the last two.

A field's code is its instruction, such as `PAGE`. A part is one XML file of the .docx.
"""

from dataclasses import dataclass, field
from typing import Literal

from redraft.formats.word.elements import Element

FieldKind = Literal["link", "inline", "hidden", "block"]
"""A block spans paragraphs, as a table of contents does. An index entry is hidden."""

_KINDS_BY_KEYWORD: dict[str, FieldKind] = {
    "HYPERLINK": "link",
    "XE": "hidden",
    "TC": "hidden",
    "TA": "hidden",
}


@dataclass(slots=True)
class Field:
    kind: FieldKind
    begin_node: Element
    end_node: Element


@dataclass(slots=True)
class _OpenField:
    """A field whose end has not been read yet. The indexes are into `FieldIndex._nodes`."""

    begin_index: int
    separator_index: int | None = None
    code_parts: list[str] = field(default_factory=list)


class FieldIndex:
    """The fields of one part. An unmatched `w:fldChar` is ignored, so that no text is skipped."""

    def __init__(self, root: Element, namespace: str) -> None:
        self.fields_by_delimiter: dict[Element, Field] = {}
        """Each field, by its begin element and by its end element."""
        self.generated_nodes: set[Element] = set()
        """The nodes in a field's code, or in a result that Word regenerates."""
        simple_fields = root.iter(namespace + "fldSimple")
        self.codes = [element.get(namespace + "instr", "") for element in simple_fields]
        """The code of every simple and complex field."""
        self._namespace = namespace
        has_complex_fields = root.find(f".//{namespace}fldChar") is not None
        self._nodes = list(root.iter()) if has_complex_fields else []
        covered_end_index = 0
        for start_index, end_index in sorted(self._read_complex_fields()):
            self.generated_nodes.update(
                self._nodes[max(start_index + 1, covered_end_index) : end_index]
            )
            covered_end_index = max(covered_end_index, end_index)

    def _read_complex_fields(self) -> list[tuple[int, int]]:
        """Record each field, and return the indexes of the nodes around its generated content."""
        code_tag, delimiter_tag = self._namespace + "instrText", self._namespace + "fldChar"
        open_fields: list[_OpenField] = []
        ranges = []
        for index, node in enumerate(self._nodes):
            if node.tag == code_tag and open_fields:
                open_fields[-1].code_parts.append(node.text or "")
            elif node.tag == delimiter_tag and self._find_ancestor(node, "del", "moveFrom") is None:
                delimiter_type = node.get(self._namespace + "fldCharType")
                if delimiter_type == "begin":
                    open_fields.append(_OpenField(index))
                elif open_fields and delimiter_type == "separate":
                    open_fields[-1].separator_index = index
                elif open_fields:
                    ranges.append(self._close_field(open_fields.pop(), index))
        return ranges

    def _close_field(self, open_field: _OpenField, end_index: int) -> tuple[int, int]:
        """Record the field, and return the indexes of the nodes around its generated content."""
        begin_node, end_node = self._nodes[open_field.begin_index], self._nodes[end_index]
        code = "".join(open_field.code_parts)
        self.codes.append(code)
        kind = get_field_kind(code)
        if kind == "link" and open_field.separator_index:
            end_index = open_field.separator_index  # The result of a link is editable text.
        elif self._find_ancestor(begin_node, "p") is not self._find_ancestor(end_node, "p"):
            kind = "block"
        elif kind == "link":
            kind = "inline"
        self.fields_by_delimiter[begin_node] = self.fields_by_delimiter[end_node] = Field(
            kind, begin_node, end_node
        )
        return open_field.begin_index, end_index

    def _find_ancestor(self, node: Element, *names: str) -> Element | None:
        return next(node.iterancestors([self._namespace + name for name in names]), None)


def get_field_kind(code: str) -> FieldKind:
    """Classify a field by the first word of its `code`. The result is never "block"."""
    return _KINDS_BY_KEYWORD.get(code.strip().partition(" ")[0].upper(), "inline")
