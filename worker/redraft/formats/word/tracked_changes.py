"""Applies splices to a part's XML as `w:ins` and `w:del` elements, in the form that Word writes.

A part is one XML file of a .docx. A splice is a range of a node to delete, which may be empty, and
the texts to insert after it. A change is a `w:ins` or `w:del` element, and it is new if this
tracker created it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Literal

from lxml.etree import SubElement

from redraft.formats.word.elements import (
    XML_SPACE,
    Element,
    get_displayed_text,
    get_local_name,
    get_namespace,
    get_node_length,
)
from redraft.formats.word.paragraphs import NO_BREAK_HYPHEN
from redraft.formats.word.splices import Insertion, Splice
from redraft.formats.word.styles import EMPHASIS_PROPERTIES

AUTHOR = "redraft"

_BYTES_PER_NODE = 128
_BYTES_PER_SPLICE = 2000
_CHANGE_HISTORY_PROPERTIES = frozenset("rPrChange ins del moveFrom moveTo".split())

_Operation = Literal["keep", "delete", "insert"]
_RunContent = Element | str | Insertion


def estimate_tracking_bytes(splices: Iterable[Splice]) -> int:
    """Return the approximate memory of the XML nodes that will track `splices`."""

    @cache
    def estimate_run_bytes(run: Element | None) -> int:
        """Return the memory of the attributes and properties of `run`, which each change copies."""
        if run is None:
            return 0
        properties = next(run.iterchildren(get_namespace(run) + "rPr"), None)
        nodes = [run, *(() if properties is None else properties.iter())]
        attribute_bytes = (
            2 * _BYTES_PER_NODE + len(value) for node in nodes for value in node.values()
        )
        return _BYTES_PER_NODE * len(nodes) + sum(attribute_bytes)

    return sum(
        _BYTES_PER_SPLICE + 2 * estimate_run_bytes(splice.node.getparent()) for splice in splices
    )


class ChangeTracker:
    """Modifies `root` in place. Each change has `timestamp` and an id from `unused_ids`."""

    def __init__(self, root: Element, unused_ids: Iterator[str], timestamp: str) -> None:
        self._root, self._unused_ids, self._timestamp = root, unused_ids, timestamp
        self._namespace = get_namespace(root)
        self._new_changes: set[Element] = set()
        self._modified_parents: set[Element] = set()

    @property
    def is_modified(self) -> bool:
        return bool(self._modified_parents)

    def track_splices(self, splices: Iterable[Splice]) -> None:
        """Apply `splices`, which must be in reading order. Each run is rebuilt at most once."""
        splices_by_run: defaultdict[Element, dict[Element, list[Splice]]] = defaultdict(dict)
        for splice in splices:
            parent = splice.node.getparent()
            if parent is not None and get_local_name(parent) == "r":
                splices_by_run[parent].setdefault(splice.node, []).append(splice)
                continue
            # A link or a formula is not in a run, so a temporary run marks the insertion point.
            placeholder = splice.node.makeelement(self._namespace + "r")
            if splice.start:
                splice.node.addnext(placeholder)
            else:
                splice.node.addprevious(placeholder)
            self._add_insertions(splice.insertions, next_sibling=placeholder)
            self._remove_element(placeholder)
        for run, splices_by_node in splices_by_run.items():
            self._rebuild_run(run, splices_by_node)
        self._split_outer_insertions()

    def accept_changes(self) -> None:
        """Accept every change by `AUTHOR`, including pre-existing changes."""
        for change in list(self._root.iter(self._namespace + "ins", self._namespace + "del")):
            if self._is_by_redraft(change) and len(change):
                for child in list(change):
                    if get_local_name(change) == "ins" or get_local_name(child) != "r":
                        change.addprevious(child)
                self._remove_element(change)
        self._split_outer_insertions()

    def _rebuild_run(self, run: Element, splices_by_node: Mapping[Element, list[Splice]]) -> None:
        """Replace `run` by a sequence of kept runs, deletions and insertions.

        Text that is deleted from an insertion by `AUTHOR` is removed without a tracked change.
        """
        properties = next(run.iterchildren(self._namespace + "rPr"), None)
        parent = run.getparent()
        is_own_insertion = (
            parent is not None and get_local_name(parent) == "ins" and self._is_by_redraft(parent)
        )
        is_first_copy = True
        for operation, group in groupby(list(_split_run(run, splices_by_node)), itemgetter(0)):
            contents = [content for _, content in group]
            if operation == "insert":
                insertions = [content for content in contents if isinstance(content, Insertion)]
                self._add_insertions(insertions, next_sibling=run)
                continue
            if operation == "keep":
                new_run = run.makeelement(run.tag, run.attrib)
                run.addprevious(new_run)
            elif is_own_insertion:  # Word does not track an author's deletion of their own text.
                continue
            else:
                deletion = self._get_or_create_change("del", next_sibling=run)
                new_run = SubElement(deletion, run.tag, run.attrib)
            if properties is not None:
                new_run.append(properties_copy := deepcopy(properties))
                if not is_first_copy:
                    for child in properties_copy:
                        self._replace_id(child)
            is_first_copy = False
            for content in contents:
                if isinstance(content, str):
                    self._add_text(new_run, "delText" if operation == "delete" else "t", content)
                elif not isinstance(content, Insertion):
                    new_run.append(content)
        self._remove_element(run)

    def _add_insertions(self, insertions: Iterable[Insertion], next_sibling: Element) -> None:
        """Add a run for each of `insertions`, inside a `w:ins` that precedes `next_sibling`."""
        change = self._get_or_create_change("ins", next_sibling)
        for text, emphasis, template in insertions:
            run = SubElement(change, self._namespace + "r")
            if template.run_properties is not None:
                run.append(properties := deepcopy(template.run_properties))
                excluded_names = _CHANGE_HISTORY_PROPERTIES
                if emphasis != template.emphasis:
                    excluded_names |= EMPHASIS_PROPERTIES
                for child in list(properties):
                    if get_local_name(child) in excluded_names:
                        properties.remove(child)
            for index, text_part in enumerate(text.split(NO_BREAK_HYPHEN)):
                if index:  # Word would render the character U+2011 in a different font.
                    SubElement(run, self._namespace + "noBreakHyphen")
                if text_part:
                    self._add_text(run, "t", text_part)

    def _get_or_create_change(self, name: Literal["ins", "del"], next_sibling: Element) -> Element:
        """Return the previous sibling of `next_sibling` if it is a new `name`, or insert one.

        Reusing a change keeps a word that spans several runs in a single change.
        """
        previous_sibling = next_sibling.getprevious()
        if previous_sibling is not None and self._is_new_change(previous_sibling, name):
            return previous_sibling
        change = next_sibling.makeelement(self._namespace + name)
        next_sibling.addprevious(change)
        change.set(self._namespace + "id", next(self._unused_ids))
        change.set(self._namespace + "author", AUTHOR)
        change.set(self._namespace + "date", self._timestamp)
        self._new_changes.add(change)
        return change

    def _split_outer_insertions(self) -> None:
        """Split each existing insertion around its nested new insertions. Remove empty parts."""
        insertions = self._root.iter(self._namespace + "ins", self._namespace + "moveTo")
        for outer_insertion in reversed(list(insertions)):
            if outer_insertion not in self._modified_parents:
                continue
            is_first_copy = True
            for is_new, group in groupby(
                list(outer_insertion), lambda node: self._is_new_change(node, "ins")
            ):
                children = list(group)
                if is_new or not any(map(len, children)):
                    for child in children:
                        outer_insertion.addprevious(child)
                    continue
                outer_copy = outer_insertion.makeelement(
                    outer_insertion.tag, outer_insertion.attrib
                )
                outer_insertion.addprevious(outer_copy)
                outer_copy.extend(children)
                if not is_first_copy:
                    self._replace_id(outer_copy)
                is_first_copy = False
            self._remove_element(outer_insertion)

    def _is_new_change(self, element: Element, name: str) -> bool:
        return element in self._new_changes and get_local_name(element) == name

    def _is_by_redraft(self, change: Element) -> bool:
        return change.get(self._namespace + "author") == AUTHOR

    def _add_text(self, run: Element, name: Literal["t", "delText"], text: str) -> None:
        SubElement(run, self._namespace + name, {XML_SPACE: "preserve"}).text = text

    def _replace_id(self, element: Element) -> None:
        """Replace the id of the copied `element`, if any, because ids must be unique."""
        if element.get(self._namespace + "id") is not None:
            element.set(self._namespace + "id", next(self._unused_ids))

    def _remove_element(self, element: Element) -> None:
        """Remove `element` from its parent, if any, and add that parent to `_modified_parents`."""
        if (parent := element.getparent()) is not None:
            parent.remove(element)
            self._modified_parents.add(parent)


def _split_run(
    run: Element, splices_by_node: Mapping[Element, list[Splice]]
) -> Iterator[tuple[_Operation, _RunContent]]:
    """Yield the content of `run` in order, split at the splices, with each part's operation."""
    for node in run:
        if node not in splices_by_node:
            if get_local_name(node) != "rPr":
                yield "keep", node
            continue
        text = get_displayed_text(node) if get_local_name(node) == "t" else None
        offset, node_length = 0, get_node_length(node)
        for _, start, end, insertions in (
            *splices_by_node[node],
            Splice(node, node_length, node_length),
        ):
            if offset < start:
                yield "keep", node if text is None else text[offset:start]
            if start < end:
                yield "delete", node if text is None else text[start:end]
            for insertion in insertions:
                yield "insert", insertion
            offset = end
