"""A file in any text format as a source.

An entry is a separately editable text, such as a paragraph, a JSON string or a CSV cell. A document
format is Markdown, HTML or plain text. `fields` select the JSON keys or CSV columns to edit.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

from redraft.editing.steps.presets import get_step_spec
from redraft.files.options import FileOptions
from redraft.files.parts import JsonParts, Parts
from redraft.files.sources.document_assembly import assemble_document
from redraft.files.sources.source import File, Source
from redraft.files.text_file import TextFile, decode_file
from redraft.formats.entry_file import UNMATCHED_FIELD_REASON, EntryFile
from redraft.formats.json import JsonFile
from redraft.formats.markup.segment_file import SegmentFile
from redraft.formats.registry import parse_entries
from redraft.protocol.checks import CheckName
from redraft.protocol.entries import Entry
from redraft.protocol.formats import FORMATS_WITH_FIELDS, AnyFormat, is_document_format
from redraft.protocol.results import Notice, Result
from redraft.text.language import resolve_locale_code


class TextSource(Source):
    """A file that is decoded as text, and parsed into entries by its format's parser."""

    def __init__(self, file: File, options: FileOptions, format: AnyFormat) -> None:
        super().__init__(file, options)
        self.format = self.job_format = format

    @cached_property
    def text_file(self) -> TextFile:
        """The decoded file. Raises UnreadableFileError. An ASCII PO catalog is read as UTF-8."""
        # An ASCII catalog is declared as UTF-8 when an edit adds other characters.
        raw_bytes = self.file.raw_bytes
        is_ascii_catalog = (
            self.format_spec.is_catalog and raw_bytes.isascii() and b"\0" not in raw_bytes
        )
        return decode_file(self.file, "utf-8" if is_ascii_catalog else self.options.encoding)

    @cached_property
    def target_locale(self) -> str | None:
        """The first `translate` preset's locale: "" if unknown, or None without such a preset."""
        languages = (get_step_spec(step).target_language for step in self.request.get_stages()[0])
        language = next(filter(None, languages), None)
        return resolve_locale_code(language) if language else None

    @cached_property
    def parsed_file(self) -> EntryFile:
        return self.parse_text(self.text_file.text)

    @property
    def entries(self) -> list[Entry]:
        return self.parsed_file.entries

    def parse_text(self, text: str) -> EntryFile:
        """Parse any version of the file with this source's format, fields and target locale."""
        fields = self.options.get_field("fields") if self.format in FORMATS_WITH_FIELDS else None
        return parse_entries(text, self.job_format, fields, self.target_locale)

    def with_file(self, file: File) -> Self:
        return type(self)(file, self.options, self.job_format)

    def get_job_text(self) -> str | None:
        """Return the file's text for a single job, or None if the file must be split into jobs.

        Only a non-document format above `max_text_bytes` is split. Raises InvalidRequest if such a
        format is malformed, at any size.
        """
        text = self.text_file.text
        if is_document_format(self.job_format) or not text.strip():
            return text
        _ = self.parsed_file  # Rejects a malformed file before any job is sent.
        return text if len(text.encode()) <= self.options.max_text_bytes else None

    @property
    def locale_entry(self) -> Entry | None:
        """The `@@locale` of an ARB file (Flutter's JSON translations), or None if there is none."""
        return self.parsed_file.locale_entry if isinstance(self.parsed_file, JsonFile) else None

    def split_entries(self, entries: Sequence[Entry]) -> Parts:
        """Return the requests that edit only `entries`, which are sent as JSON members."""
        parsed_file = self.parsed_file
        attributes = {"format": parsed_file.entry_format, "sequence": parsed_file.is_sequence}
        return JsonParts(
            self.options.build_parts_request(self.format),
            entries,
            self.options.max_text_bytes,
            has_all_entries=len(entries) == len(self.entries),
            attributes={name: value for name, value in attributes.items() if value},
            locale_entry=self.locale_entry,
        )

    def assemble_output(self, texts: Mapping[Entry, str], result: Result) -> str:
        """Return the file's text with the entries in `texts` replaced.

        `result` gets a doubt (a warning) for each field name that matches no entry. For a document,
        the links and length limits are checked instead, which may raise JobFailed.
        """
        if isinstance(self.parsed_file, SegmentFile):
            return assemble_document(self.parsed_file, self.request, texts, result)
        rule_fields: dict[str, None] = {}
        if self.format in FORMATS_WITH_FIELDS:
            rule_fields = {
                name: None for rules in self.request.list_rules() for name in rules.fields
            }
        result.doubts[:0] = (
            Notice(step=0, text=name, check=CheckName.FIELDS, reason=UNMATCHED_FIELD_REASON)
            for name in self.parsed_file.find_unmatched_fields(rule_fields)
        )
        return self.parsed_file.serialize(texts)
