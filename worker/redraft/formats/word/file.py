"""Reads a .docx as a set of editable texts, and writes their edits as tracked changes.

A text is the content of a paragraph between tabs and breaks. It has markers, such as `<g1>`, for
emphasis, links and objects. A part is one XML file of the archive. A splice is a range of an XML
node to delete, and the text to insert there. An edit is unwritable if its markers are invalid.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

from redraft.formats.word.elements import get_local_name, get_namespace
from redraft.formats.word.markers import MarkedText, UnwritableEditError, has_words
from redraft.formats.word.package import Package, check_count_limit
from redraft.formats.word.parts import Part
from redraft.formats.word.splices import Splice, compute_splices
from redraft.formats.word.styles import StyleSheet
from redraft.formats.word.tracked_changes import ChangeTracker, estimate_tracking_bytes
from redraft.protocol.errors import InvalidRequest

_MAX_PARAGRAPH_COUNT = 50_000
_MAX_CHARACTER_COUNT = 10_000_000
_MAX_TRACKING_BYTES = 200_000_000
"""The memory limit of the tracked changes. Above it, adjacent changes are merged."""
_SECONDARY_PART_KINDS = ("footnotes", "endnotes", "header", "footer")
_EDITABLE_PART_KINDS = ("document", *_SECONDARY_PART_KINDS)
_READ_ONLY_PART_KINDS = ("styles", "comments", "numbering")


class WordFile:
    """A parsed .docx. The constructor raises `InvalidRequest` for an invalid or oversized file."""

    texts: dict[str, str]
    """The texts by location, in reading order. `markers.py` describes their markers."""
    has_hidden_text: bool
    """Whether the file has words outside `texts`, as in comments, deletions, fields and code."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        document = _ParsedDocument(content)
        document.package.check_members()
        self.texts = {
            location: copies[0].marked_text.text for location, copies in document.texts.items()
        }
        self.has_hidden_text = document.has_hidden_text()

    def apply_edits(
        self, edited_texts: Mapping[str, str], *, clean: bool = False
    ) -> tuple[bytes, dict[str, str]]:
        """Return the file with `edited_texts`, and the reason for each skipped edit by location.

        With `clean`, all tracked changes by redraft are accepted, including pre-existing changes.
        """
        skip_reasons = {
            location: "The file has no text at this location."
            for location in edited_texts
            if location not in self.texts
        }
        document = _ParsedDocument(self._content)  # Each call modifies its own copy of the XML.
        splices = self._compute_splices(document, edited_texts, skip_reasons)
        tracking_bytes = sum(map(estimate_tracking_bytes, splices.values()))
        if tracking_bytes > _MAX_TRACKING_BYTES:
            splices.clear()
            differences_per_change = math.ceil(tracking_bytes / _MAX_TRACKING_BYTES)
            splices = self._compute_splices(
                document, edited_texts, skip_reasons, differences_per_change
            )
        unused_ids = document.iter_unused_ids()
        timestamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        modified_roots = {}
        for name, part in document.parts.items():
            tracker = ChangeTracker(part.root, unused_ids, timestamp)
            tracker.track_splices(splices[name])
            if clean:
                tracker.accept_changes()
            if tracker.is_modified:
                modified_roots[name] = part.root
        content = document.package.repack(modified_roots) if modified_roots else self._content
        return content, skip_reasons

    def _compute_splices(
        self,
        document: _ParsedDocument,
        edited_texts: Mapping[str, str],
        skip_reasons: dict[str, str],
        differences_per_change: int = 1,
    ) -> defaultdict[str, list[Splice]]:
        """Return the splices by part name. Add each edit that is unwritable to `skip_reasons`.

        Each `differences_per_change` consecutive differences are combined into one tracked change.
        """
        splices: defaultdict[str, list[Splice]] = defaultdict(list)
        for location, text in self.texts.items():
            if (edited_text := edited_texts.get(location, text)) != text:
                try:
                    for part_name, marked_text in document.texts[location]:
                        splices[part_name] += compute_splices(
                            marked_text, edited_text, differences_per_change
                        )
                except UnwritableEditError as error:
                    skip_reasons[location] = str(error)
        return splices


class _TextCopy(NamedTuple):
    """One occurrence of a text. Word repeats a text box as a fallback for older programs."""

    part_name: str
    marked_text: MarkedText


class _ParsedDocument:
    """The XML trees of a file's parts, and the texts in them."""

    def __init__(self, content: bytes) -> None:
        self.package = Package(content)
        kinds_by_name = _find_part_kinds(self.package)
        self._roots = self.package.parse_parts(list(kinds_by_name))
        main_root_name = get_local_name(next(iter(self._roots.values())))
        if main_root_name != "document":
            raise _build_invalid_docx_error(f"the main part's root element is {main_root_name!r}")
        style_roots = (root for root in self._roots.values() if get_local_name(root) == "styles")
        styles = StyleSheet(next(style_roots, None))
        self.parts: dict[str, Part] = {}
        self.texts: dict[str, list[_TextCopy]] = {}
        """The texts by location. Only a text box with a fallback has more than one copy."""
        self._label_counts: Counter[str] = Counter()
        self._character_count = 0
        for name, kind in kinds_by_name.items():
            if kind in _EDITABLE_PART_KINDS:
                part = self.parts[name] = Part(self._roots[name], styles, self._label_counts)
                for location, marked_text in part.iter_texts(kind):
                    self._add_text(location, _TextCopy(name, marked_text))

    def _add_text(self, location: str, text_copy: _TextCopy) -> None:
        """Add `text_copy` to `texts`, and raise `InvalidRequest` if a size limit is exceeded.

        If `location` already has a different text, ", copy N" is appended to the location.
        """
        text = text_copy.marked_text.text
        if location in self.texts and self.texts[location][0].marked_text.text != text:
            self._label_counts[location] += 1
            location = f"{location}, copy {self._label_counts[location] + 1}"
        self.texts.setdefault(location, []).append(text_copy)
        self._character_count += len(text)
        check_count_limit(len(self.texts), _MAX_PARAGRAPH_COUNT, "paragraphs with text")
        check_count_limit(self._character_count, _MAX_CHARACTER_COUNT, "characters of text")

    def has_hidden_text(self) -> bool:
        """Return whether any words or `mailto:` links are outside `texts`."""
        editable_nodes = {
            fragment.node
            for copies in self.texts.values()
            for text_copy in copies
            for region in text_copy.marked_text.regions
            for fragment in region.fragments
        }
        link_targets = [
            relationship.target
            for name in self.parts
            for relationship in self.package.get_relationships(name)
        ]
        link_targets += [code.lower() for part in self.parts.values() for code in part.fields.codes]
        return any("mailto:" in target for target in link_targets) or any(
            node not in editable_nodes and has_words(node.text or "")
            for root in self._roots.values()
            for node in root.iter("{*}t", "{*}delText")
        )

    def iter_unused_ids(self) -> Iterator[str]:
        """Return the unused values of `w:id`, which changes, comments and bookmarks share."""
        used_ids = set()
        for root in self._roots.values():
            attribute_name = get_namespace(root) + "id"
            used_ids |= {element.get(attribute_name) for element in root.iter()}
        return (number for number in map(str, count(1)) if number not in used_ids)


def _find_part_kinds(package: Package) -> dict[str, str]:
    """Return the kind of each part that must be parsed, by part name, in reading order.

    A kind is "document" for the main part, which is first, or a relationship type such as "header".
    Raise `InvalidRequest` if the main part is missing.
    """
    main_names = (name for kind, name in package.get_relationships("") if kind == "officeDocument")
    main_name = next(main_names, "")
    if main_name not in package:
        raise _build_invalid_docx_error("the main document part is missing")
    kinds_by_name = {main_name: "document"}
    # Shorter names sort first, so that header2 precedes header10.
    relationships = sorted(
        package.get_relationships(main_name),
        key=lambda relationship: (len(relationship.target), relationship.target),
    )
    for expected_kind in (*_SECONDARY_PART_KINDS, *_READ_ONLY_PART_KINDS):
        for kind, name in relationships:
            if kind == expected_kind and name in package:
                kinds_by_name.setdefault(name, kind)
    return kinds_by_name


def _build_invalid_docx_error(cause: str) -> InvalidRequest:
    return InvalidRequest(
        f"the zip archive is not a Word document ({cause}); save the file as .docx"
    )
