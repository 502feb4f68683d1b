"""A PO catalog as a source. Its parts are catalogs too, so the worker selects the texts.

A part is the text of one job, with a subset of the messages. A location names a message in a
notice. A doubt is a notice that does not fail the job.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from redraft.files.parts import LINE_LOCATION, Parts, split_by_size
from redraft.files.sources.text import TextSource
from redraft.formats.po.catalog import Catalog, format_message_location
from redraft.formats.po.conventions import detect_mnemonic_marker
from redraft.formats.po.header import get_header_field
from redraft.formats.po.messages import Message
from redraft.formats.po.untranslated import UntranslatedCatalog
from redraft.protocol.checks import CheckName
from redraft.protocol.entries import PART_ATTRIBUTE, Entry
from redraft.protocol.results import Notice, Result
from redraft.text.words import apply_edits


class CatalogSource(TextSource):
    """A PO catalog. Each entry is a whole message, and its edited text is in PO syntax."""

    @cached_property
    def catalog(self) -> Catalog:
        _ = self.parsed_file  # Rejects a translation into a second language.
        return Catalog(self.text_file.text)

    @cached_property
    def messages(self) -> dict[Entry, Message]:
        """The catalog's messages by their entries, in file order."""
        return {
            Entry(
                format_message_location(message_number, message),
                _get_comparison_text(message),
                message.start,
                message.end,
            ): message
            for message_number, message in enumerate(self.catalog.messages, start=1)
        }

    @cached_property
    def header_entry(self) -> Entry:
        """The header as an entry. Its range is empty if the catalog has no header."""
        header, content_start = self.catalog.header, self.catalog.content_start
        start, end = (header.start, header.end) if header else (content_start, content_start)
        return Entry("header", self.catalog.source[start:end], start, end)

    @property
    def entries(self) -> list[Entry]:
        return list(self.messages)

    def split_entries(self, entries: Sequence[Entry]) -> Parts:
        return _CatalogParts(self.options.build_request(self.format), self, entries)

    def assemble_output(self, texts: Mapping[Entry, str], result: Result) -> str:
        """Return the catalog with `texts` as its messages and header.

        The language doubts without a location in `result` are replaced by those of the whole
        catalog.
        """
        header = texts.get(self.header_entry, "")
        # A part's language doubts cover only its own messages, so recompute the doubts.
        result.doubts = [
            doubt for doubt in result.doubts if doubt.place or doubt.check != CheckName.LANGUAGE
        ]
        locale = self.target_locale or _get_changed_language(header, self)
        result.doubts += self._find_language_doubts(locale)
        if header and not self.header_entry.text:
            texts = {**texts, self.header_entry: header + 2 * self.catalog.line_ending}
        edits = sorted((entry.start, entry.end, text) for entry, text in texts.items())
        return apply_edits(self.catalog.source, edits)

    def remove_copied_translations(self) -> str:
        """Return the text with `msgstr` emptied in each message that repeats its `msgid`."""
        edits = [
            (statement.start, statement.end, f'{keyword} ""')
            for message in self.catalog.messages
            if message.translations[0].text == message.get_text("msgid")
            for keyword, statement in message.statements.items()
            if keyword.startswith("msgstr")
        ]
        return apply_edits(self.catalog.source, edits)

    def _find_language_doubts(self, locale: str) -> list[Notice]:
        """Return the warnings about translating the catalog into `locale`, which may be "".

        Raises InvalidRequest if the catalog has translations into another language.
        """
        if not locale:
            return []
        warnings = UntranslatedCatalog(self.catalog.source, target_locale=locale).warnings
        return [
            Notice(step=1, text="", check=CheckName.LANGUAGE, reason=warning)
            for warning in warnings
        ]


class _CatalogParts(Parts):
    """Each part is a catalog with the header, some messages, and a comment for the worker."""

    def __init__(
        self, request: Mapping[str, Any], source: CatalogSource, entries: Sequence[Entry]
    ) -> None:
        catalog, self._header_entry = source.catalog, source.header_entry
        separator = 2 * catalog.line_ending
        header_prefix = self._header_entry.text + separator if self._header_entry.text else ""
        comment = f"#~ {PART_ATTRIBUTE} mnemonic={detect_mnemonic_marker(catalog.messages)}"
        # The worker changes the charset of an ASCII catalog, so a part of any other catalog
        # must not be ASCII.
        comment_ending = (
            catalog.line_ending if catalog.source.isascii() else f" …{catalog.line_ending}"
        )

        def serialize_part(batch: list[str], *, is_partial_file: bool) -> str:
            """Return a catalog of the messages in `batch`, marked if `is_partial_file`."""
            return "".join(
                [
                    header_prefix,
                    *batch,
                    comment,
                    " excerpt" if is_partial_file else "",
                    comment_ending,
                ]
            )

        items = [
            (entry.location, catalog.source[entry.start : entry.end] + separator)
            for entry in entries
        ]
        overhead_bytes = len(serialize_part([], is_partial_file=True).encode())
        batches = split_by_size(items, overhead_bytes, source.options.max_text_bytes)
        self._catalog, self._header_prefix = catalog, header_prefix
        remaining_entries = iter(entries)
        self._job_entries = [[next(remaining_entries) for _ in batch] for batch in batches]
        # For each job, the location in the file of each location in its part.
        self._file_locations_by_job = [
            {
                format_message_location(message_number, source.messages[entry]): entry.location
                for message_number, entry in enumerate(job_entries, start=1)
            }
            for job_entries in self._job_entries
        ]
        has_all_entries = len(entries) == len(source.messages)
        is_partial_file = len(batches) > 1 or not has_all_entries
        texts = [serialize_part(batch, is_partial_file=is_partial_file) for batch in batches]
        super().__init__(request, texts, has_all_entries=has_all_entries)

    def parse_texts(self, job_texts: Sequence[str]) -> dict[Entry, str]:
        """Return the PO text of each message, and of the header if a job has changed it.

        Among several changed headers, one that declares UTF-8 is preferred, and then the longest.
        """
        texts, headers = {}, []
        for entries, job_text in zip(self._job_entries, job_texts, strict=True):
            catalog = Catalog(job_text)
            for entry, message in zip(entries, catalog.messages, strict=True):
                texts[entry] = job_text[message.start : message.end]
            if catalog.header:
                headers.append(job_text[catalog.header.start : catalog.header.end])
        if changed_headers := [header for header in headers if header != self._header_entry.text]:
            # A part sets the charset and the plural forms only if its own messages need them.
            texts[self._header_entry] = max(
                changed_headers, key=lambda header: ("charset=UTF-8" in header, len(header))
            )
        return texts

    def get_locations(self, job_index: int, location: str) -> Sequence[str]:
        """Return the file's location for a line or a message of a job's text, or [] if unknown."""
        if match := LINE_LOCATION.fullmatch(location):
            line_number = self._find_file_line(job_index, int(match["line"]))
            return [f"line {line_number}, column {match['column']}"]
        # A message's location ends with its quoted `msgid`, and a plural form may follow that.
        message_location, quote, form_suffix = location.rpartition("”")
        file_location = self._file_locations_by_job[job_index].get(message_location + quote)
        return [file_location + form_suffix] if file_location else []

    def _find_file_line(self, job_index: int, part_line_number: int) -> int:
        """Return the line of the file that a line of a job's text was copied from."""
        source, line_break = self._catalog.source, self._catalog.line_ending[-1]
        offset, first_line_number = self._header_entry.start, 1
        next_line_number = self._header_prefix.count(line_break) + 1
        for entry in self._job_entries[job_index]:
            if next_line_number > part_line_number:
                break
            offset, first_line_number = entry.start, next_line_number
            next_line_number += source.count(line_break, entry.start, entry.end) + 2
        return source.count(line_break, 0, offset) + 1 + part_line_number - first_line_number


def _get_comparison_text(message: Message) -> str:
    """Return the content of `message` that is compared to detect a change."""
    statements = [statement.text for statement in message.statements.values()]
    return "\0".join([*statements, "fuzzy" if message.is_fuzzy else ""])


def _get_changed_language(edited_header: str, source: CatalogSource) -> str:
    """Return the `Language` of `edited_header` if a step changed the value, and otherwise ""."""
    headers = (source.catalog.header, Catalog(edited_header).header)
    old_language, new_language = (
        get_header_field(header.get_text("msgstr"), "Language") if header else ""
        for header in headers
    )
    return new_language if new_language != old_language else ""
