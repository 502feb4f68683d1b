"""Completes the redaction of a text in any format, and checks the result.

A step (one edit by a model) has replaced personal data with placeholders such as `[NAME]`. To
complete the redaction is to replace that same data wherever it still occurs. A leak is confirmed
personal data that remains, and a doubt is a possible leak or a possibly wrong replacement. A
document format, such as Markdown, is one text and has no entries.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter

from redraft.formats.registry import FORMATS, parse_entries
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.formats import AnyFormat, is_document_format
from redraft.protocol.results import Notice
from redraft.redaction.decoding import DecodedText
from redraft.redaction.removed import PLACEHOLDER, RemovedData
from redraft.redaction.report import MAX_ITEMS, RedactionReport, ReportItem
from redraft.redaction.scanner import (
    REMOVED_DATA_REMAINS,
    Occurrence,
    PersonalDataScanner,
    get_edits,
)
from redraft.redaction.syntax import write_placeholders

_LINE_END = re.compile(r"\r\n?|\n")
_VTT_SPEAKER = re.compile(r"<v(?:\.[^\s<>]*+)? ([^<>]++)>")
_CONTEXT_CHARS = 100
_PRECEDING_WORD = re.compile(r"(?<!\w)[^\W\d]{1,15}[^\w\r\n]{1,4}\Z")
_FOLLOWING_WORD = re.compile(r"[^\w\r\n]{1,4}[^\W\d]{1,15}\b")
_SPEAKER_REMAINS = "a speaker's name remains"


class TextRedactor:
    """Completes the redaction of a step's output. `fields` and `keep_terms` are the request's.

    `fields` selects the keys or columns that are edited. `keep_terms` must stay unchanged.
    """

    def __init__(
        self,
        removed_data: RemovedData,
        format: AnyFormat,
        fields: Sequence[str] | None,
        keep_terms: Sequence[str],
    ) -> None:
        self.scanner = PersonalDataScanner(removed_data, keep_terms)
        self._format: AnyFormat = format
        self._fields = fields

    def complete_redaction(self, text: str) -> tuple[str, RedactionReport]:
        """Replace the removed data throughout `text`, and report the personal data that remains.

        Return the new text and the report. If the replacements would make `text` unparseable, it is
        returned unchanged, and the removed data in it is reported as leaks.
        """
        report, occurrences = RedactionReport(), self.scanner.scan(text, self._format)
        if edits := get_edits(occurrences):
            output = write_placeholders(text, self._format, edits)
            if self._is_parseable(output):
                doubtful_replacements = [
                    occurrence
                    for occurrence in occurrences
                    if occurrence.placeholder and occurrence.severity
                ]
                for occurrence, location in self._locate_occurrences(text, doubtful_replacements):
                    report.add_item(
                        "doubt", self._build_replacement_doubt(text, occurrence, location)
                    )
                text, occurrences = output, self.scanner.scan(output, self._format)
        if FORMATS[self._format].has_speaker_tags:
            occurrences = sorted(
                [*occurrences, *self._find_speakers(text)], key=attrgetter("start")
            )
        for occurrence, location in self._locate_occurrences(text, occurrences):
            matched_text = text[occurrence.start : occurrence.end]
            if occurrence.placeholder:
                report.add_item("leak", ReportItem(matched_text, REMOVED_DATA_REMAINS, location))
            elif occurrence.severity:
                report.add_item(
                    occurrence.severity, ReportItem(matched_text, occurrence.reason, location)
                )
        return text, report

    def add_locations(self, notices: Sequence[Notice], text: str) -> None:
        """Set a missing `place` on the first `MAX_ITEMS` `notices`, by finding each in `text`.

        A redaction's error message quotes no text, so only the location identifies a sentence.
        """
        notice_offsets = [
            (notice, offset)
            for notice in notices[:MAX_ITEMS]
            if not notice.place and (offset := text.find(notice.text.partition("\n")[0])) >= 0
        ]
        locations = self._locate_offsets(text, [offset for _, offset in notice_offsets])
        for (notice, _), location in zip(notice_offsets, locations, strict=True):
            notice.place = location

    def _build_replacement_doubt(
        self, text: str, occurrence: Occurrence, location: str
    ) -> ReportItem:
        """Return the report item for a replaced `occurrence`, quoting the adjacent words.

        `location` is omitted for a document format, because it is a line and column of `text`, and
        writing the placeholders shifts the columns.
        """
        start, end = occurrence[:2]
        preceding_text = DecodedText(
            text[max(0, start - _CONTEXT_CHARS) : start], self._format
        ).text
        following_text = DecodedText(text[end : end + _CONTEXT_CHARS], self._format).text
        preceding_word, following_word = (
            _PRECEDING_WORD.search(preceding_text),
            _FOLLOWING_WORD.match(following_text),
        )
        words = (
            preceding_word and preceding_word[0],
            occurrence.placeholder,
            following_word and following_word[0],
        )
        return ReportItem(
            self.scanner.mask("".join(filter(None, words))),
            occurrence.reason,
            None if is_document_format(self._format) else self.scanner.mask(location),
        )

    def _is_parseable(self, text: str) -> bool:
        """Return whether `text` parses. A placeholder may have replaced a key in `fields`."""
        try:
            if not is_document_format(self._format):
                parse_entries(text, self._format, self._fields)
        except InvalidRequest:
            return False
        return True

    def _find_speakers(self, text: str) -> Iterator[Occurrence]:
        """Yield a leak for each WebVTT speaker tag in `text` that still contains a name."""
        for tag in _VTT_SPEAKER.finditer(text):
            if PLACEHOLDER.sub("", tag[1]).strip() and not self.scanner.is_keep_term(
                tag[1].strip()
            ):
                yield Occurrence(*tag.span(1), None, "leak", _SPEAKER_REMAINS)

    def _locate_occurrences(
        self, text: str, occurrences: Sequence[Occurrence]
    ) -> Iterator[tuple[Occurrence, str]]:
        """Return `(occurrence, location)` for each of `occurrences` in `text`."""
        locations = self._locate_offsets(text, [occurrence.start for occurrence in occurrences])
        return zip(occurrences, locations, strict=True)

    def _locate_offsets(self, text: str, offsets: Sequence[int]) -> Iterator[str]:
        """Yield a location for each of `offsets`: its entry's, or else its line and column.

        An entry is one editable string of a JSON, CSV, PO or subtitle file.
        """
        if not offsets:
            return
        line_starts = [0, *(match.end() for match in _LINE_END.finditer(text))]
        has_entries = not is_document_format(self._format)
        entries = parse_entries(text, self._format, self._fields).entries if has_entries else []
        for offset in offsets:
            index = bisect_right(entries, offset, key=lambda entry: entry.start) - 1
            if index >= 0 and offset < entries[index].end:
                yield entries[index].location
            else:
                line_number = bisect_right(line_starts, offset)
                yield f"line {line_number}, column {offset - line_starts[line_number - 1] + 1}"
