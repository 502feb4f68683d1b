"""Exposes the segments of Markdown, HTML or plain text as entries, so a subset can be edited.

A segment is a range of prose, such as a paragraph or a heading. An entry is a text that is edited
separately, with its range in the source.
"""

from collections.abc import Mapping

from redraft.formats.entry_file import EntryFile
from redraft.formats.markup.document import Document, Segment
from redraft.formats.markup.links import restore_reference_labels, update_heading_links
from redraft.protocol.entries import Entry
from redraft.protocol.formats import Format


class SegmentFile(EntryFile):
    """A document with one entry for each segment. An entry's location is its line number."""

    def __init__(self, source: str, format: Format) -> None:
        self.document = Document(source, format)
        self._segments_by_entry: dict[Entry, Segment] = {}
        self.entry_format = format
        super().__init__(source)

    def _parse_entries(self) -> list[Entry]:
        """Return an entry for each segment, and record both in `_segments_by_entry`."""
        line_number, part_number, previous_start = 1, 0, 0
        for segment in self.document.segments:
            line_count = self.source.count(self.line_ending[-1], previous_start, segment.start)
            line_number += line_count
            part_number = 1 if line_count else part_number + 1
            previous_start = segment.start
            location = f"line {line_number}"
            if part_number > 1:
                location += f", part {part_number}"
            text = self.document.read_segment(segment)
            entry = Entry(location, text, segment.start, segment.end, role=segment.role)
            self._segments_by_entry[entry] = segment
        return list(self._segments_by_entry)

    def _serialize_entry(self, entry: Entry, text: str) -> str:
        """Return the source for `text`. A reworded `[label]` link becomes `[new text][label]`."""
        # An entry is edited without the link definitions, so an edit may have reworded `[label]`.
        if restore_result := restore_reference_labels(entry.text, text, self.document.link_labels):
            text, _ = restore_result
        return self.document.serialize_segment(self._segments_by_entry[entry], text)

    def serialize(self, texts: Mapping[Entry, str]) -> str:
        """Return the source with the new `texts`, and with updated links to changed headings."""
        text = super().serialize(texts)
        return text if text == self.source else update_heading_links(self.document, text)
