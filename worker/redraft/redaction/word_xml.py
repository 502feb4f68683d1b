"""Completes the redaction of one XML part of a Word file: its text, and its attributes.

Personal data that a model's edit removed elsewhere is replaced with placeholders such as `[NAME]`,
as are authors' names. Other confirmed personal data is reported as a leak, and uncertain matches as
doubts. A keep term is a string that the request says must stay unchanged.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from urllib.parse import quote

from redraft.formats.word.elements import XML_SPACE, Element, get_local_name
from redraft.redaction.report import RedactionReport, ReportItem
from redraft.redaction.scanner import NUMBER_REMAINS, Occurrence, PersonalDataScanner, get_edits
from redraft.text.words import Edit, apply_edits

_RUN_TEXT_ELEMENTS = frozenset(("t", "delText", "instrText", "delInstrText"))
_WORD_BOUNDARY_ELEMENTS = frozenset(
    "tab br cr fldChar fldSimple hyperlink drawing footnoteReference endnoteReference".split()
)
_PARAGRAPH_TAGS = ("{*}p", "{*}si")
_AUTHOR_ATTRIBUTES = frozenset(("author", "initials", "userId"))
_AUTHOR_ELEMENTS = frozenset(("creator", "lastModifiedBy", "Manager"))
_TEXT_ATTRIBUTES = frozenset(
    "descr title tooltip alt href string instr anchor displayText lastValue value".split()
)
_TEXT_ATTRIBUTES_BY_ELEMENT = {
    "name": frozenset("bookmarkStart docPr cNvPr property".split()),
    "val": frozenset(
        "alias tag docVar default listEntry tblCaption tblDescription helpText statusText "
        "mailSubject query connectString".split()
    ),
}
"""Attributes with user-entered text. Others may name a font or a style, such as Times New Roman."""


class XmlRedactor:
    """Redacts an XML tree in place, and adds any remaining personal data to `report`."""

    def __init__(
        self, scanner: PersonalDataScanner, report: RedactionReport, part_name: str
    ) -> None:
        self.has_changes = False
        self._scanner = scanner
        self._scan_attribute = lru_cache(maxsize=4096)(scanner.scan)
        self._report = report
        self._part_name = part_name

    def redact_tree(self, root: Element) -> None:
        """Redact each paragraph under `root`, and then all other text and every attribute."""
        paragraph_nodes: set[Element] = set()
        for paragraph_number, paragraph in enumerate(root.iter(*_PARAGRAPH_TAGS), start=1):
            for nodes in _group_text_nodes(paragraph):
                self._redact_nodes(nodes, f"{self._part_name}, paragraph {paragraph_number}")
                paragraph_nodes.update(nodes)
        for element in root.iter():
            name = get_local_name(element)
            if element.text and element not in paragraph_nodes:
                element.text = self._redact_value(element.text, name, name in _AUTHOR_ELEMENTS)
            if element.tail:
                element.tail = self._redact_value(element.tail, name, is_author=False)
            for key, value in element.items():
                if (new_value := self._redact_attribute(element, key, value)) != value:
                    element.set(key, new_value)

    def _redact_nodes(self, nodes: list[Element], location: str) -> None:
        """Redact `nodes` as one string, because Word may split a name or number across runs.

        A placeholder is written into the node in which its match starts.
        """
        texts = [node.text or "" for node in nodes]
        text = "".join(texts)
        occurrences = self._scanner.scan(text)
        self._record_occurrences(text, occurrences, location)
        offsets = [0, *accumulate(map(len, texts))]
        edits_by_node: dict[int, list[Edit]] = {}
        for start, end, placeholder in get_edits(occurrences):
            first_index = bisect_right(offsets, start) - 1
            for index in range(first_index, bisect_right(offsets, end - 1)):
                offset = offsets[index]
                replacement = placeholder if index == first_index else ""
                edit = (max(0, start - offset), end - offset, replacement)
                edits_by_node.setdefault(index, []).append(edit)
        for index, edits in edits_by_node.items():
            nodes[index].text = apply_edits(texts[index], edits)
            nodes[index].set(XML_SPACE, "preserve")

    def _redact_attribute(self, element: Element, key: str, value: str) -> str:
        """Return the redacted `value` of the attribute `key` of `element`.

        In an attribute that is not user-entered text, single words of a name are kept, and nothing
        is reported.
        """
        name, element_name = key.rpartition("}")[2], get_local_name(element)
        is_link_target = name == "Target" and element.get("TargetMode") == "External"
        if is_link_target:
            return self._redact_value(value, "link target", is_author=False, is_url=True)
        is_text = element_name in _TEXT_ATTRIBUTES_BY_ELEMENT.get(name, ())
        if is_text or name in _TEXT_ATTRIBUTES or name in _AUTHOR_ATTRIBUTES:
            return self._redact_value(value, f"{element_name} {name}", name in _AUTHOR_ATTRIBUTES)
        if name in ("Target", "PartName") or value.isdecimal():
            return value  # The name of a member, or a measurement.
        edits = get_edits(
            occurrence
            for occurrence in self._scan_attribute(value)
            if not occurrence.is_single_word
        )
        self.has_changes |= bool(edits)
        return apply_edits(value, edits)

    def _redact_value(self, value: str, label: str, is_author: bool, is_url: bool = False) -> str:
        """Return `value` redacted. `label` is its location within the part.

        With `is_author`, all of `value` is a name. With `is_url`, placeholders are percent-encoded.
        """
        if is_author and value.strip() and not self._scanner.is_keep_term(value):
            self.has_changes = True
            return "[NAME]"
        # Outside a paragraph, an unlabelled number is an offset, a count or an id.
        occurrences = [
            occurrence
            for occurrence in self._scanner.scan(value)
            if occurrence.reason != NUMBER_REMAINS
        ]
        self._record_occurrences(value, occurrences, f"{self._part_name}, {label}")
        edits = get_edits(occurrences)
        if is_url:
            edits = [(start, end, quote(placeholder)) for start, end, placeholder in edits]
        return apply_edits(value, edits)

    def _record_occurrences(self, text: str, occurrences: list[Occurrence], location: str) -> None:
        """Add the leaks and doubts among `occurrences` to the report, and update `has_changes`."""
        for start, end, placeholder, severity, reason, _ in occurrences:
            self.has_changes |= bool(placeholder)
            if severity:
                matched_text = "" if placeholder else text[start:end]
                self._report.add_item(severity, ReportItem(matched_text, reason, location))


def _group_text_nodes(paragraph: Element) -> Iterator[list[Element]]:
    """Yield each group of text nodes in `paragraph` that form one string.

    Hidden text, deleted text and field instructions are in separate groups.
    """
    groups: dict[tuple[str, bool], list[Element]] = {}
    node_stack: list[tuple[Element, bool] | None] = [
        (child, False) for child in reversed(paragraph)
    ]
    while node_stack:
        if (item := node_stack.pop()) is None:  # A word cannot continue past this point.
            yield from groups.values()
            groups = {}
            continue
        node, is_hidden = item
        if (name := get_local_name(node)) in _RUN_TEXT_ELEMENTS:
            groups.setdefault((name, is_hidden), []).append(node)
        elif name != "p":  # The paragraphs of a text box are visited separately.
            is_hidden = name == "r" and node.find("{*}rPr/{*}vanish") is not None
            children = [(child, is_hidden) for child in reversed(node)]
            node_stack += [None, *children, None] if name in _WORD_BOUNDARY_ELEMENTS else children
    yield from groups.values()
