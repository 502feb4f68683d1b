"""A Word file as a source. Only its paragraphs are sent, as the entries of JSON jobs."""

import re
from collections.abc import Mapping
from functools import cached_property
from io import BytesIO
from typing import NamedTuple, Self
lazy from zipfile import ZipFile

from redraft.files.options import FileOptions
from redraft.files.redaction import find_redacting_steps
from redraft.files.sources.source import File, Source
from redraft.formats.registry import DOCX
from redraft.protocol.checks import CheckName
from redraft.protocol.entries import Entry
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.results import Notice, Result
lazy from redraft.formats.word.file import WordFile  # Most producers never need its libraries.
lazy from redraft.formats.word.package import Package

_REVISION_DATE = re.compile(rb':date="[^"]*+"')


class EditedDocx(NamedTuple):
    """An edited Word file, with the merged result of its jobs."""

    content: bytes
    result: Result
    """`text` is None. The `place` of each notice is a paragraph's location."""


def estimate_work_size(content: bytes) -> int:
    """Return a byte count that estimates the CPU cost of parsing `content`, for `run_cpu_bound`.

    This is the length of `content` or, for a zip archive, the unpacked size if that is larger.
    """
    try:
        return max(Package(content).unpacked_bytes, len(content))
    except InvalidRequest:  # Another format, or a file that will be rejected before it is parsed.
        return len(content)


def open_word_source(content: bytes, options: FileOptions) -> WordSource:
    """Return the source for the Word file `content`, from a client or an upload.

    Raises InvalidRequest if the request sets `text`, `format`, `fields` or `changes`.
    """
    for name in ("text", "format", "fields", "changes"):
        if options.request.get(name):
            raise InvalidRequest(f"{name}: this field is not supported for a Word file")
    return WordSource(File(None, content), options)


class WordSource(Source):
    """A Word file, whose entries are its paragraphs. By default, edits are tracked changes."""

    format = DOCX.name
    job_format = DOCX.job_format

    @cached_property
    def word_file(self) -> WordFile:
        return DOCX.load_parser()(self.file.raw_bytes)

    @cached_property
    def entries(self) -> list[Entry]:
        return [Entry(location, text) for location, text in self.word_file.texts.items()]

    def with_file(self, file: File) -> Self:
        return type(self)(file, self.options)

    def get_job_text(self) -> None:
        # A Word file is never sent as the text of a single job.
        return None

    def assemble_output(self, texts: Mapping[Entry, str], result: Result) -> bytes:
        """Return the Word file with the paragraphs in `texts` replaced.

        Changes are tracked, unless `omits_tracked_changes` is set or a step redacts. A paragraph
        whose edit cannot be applied is added to `result.unedited`.
        """
        # A tracked change would keep the text that a redaction removed.
        omits_tracked_changes = self.options.omits_tracked_changes or bool(
            find_redacting_steps(self.request)
        )
        edits = {entry.location: text for entry, text in texts.items()}
        content, skip_reasons = self.word_file.apply_edits(edits, clean=omits_tracked_changes)
        for location, reason in skip_reasons.items():
            text = self.word_file.texts[location]
            result.unedited.append(
                Notice(step=0, text=text, check=CheckName.MARKUP, reason=reason, place=location)
            )
        return content


def has_same_content(generated_content: bytes, existing_content: bytes) -> bool:
    """Return whether two Word files differ at most in the dates of their tracked changes.

    Returns False if `existing_content` is not a valid Word file.
    """
    try:
        WordFile(existing_content)  # Applies the size limits before any member is unpacked.
    except InvalidRequest:
        return False
    with (
        ZipFile(BytesIO(generated_content)) as generated_archive,
        ZipFile(BytesIO(existing_content)) as existing_archive,
    ):
        return generated_archive.namelist() == existing_archive.namelist() and all(
            _read_without_dates(generated_archive, name)
            == _read_without_dates(existing_archive, name)
            for name in generated_archive.namelist()
        )


def _read_without_dates(archive: ZipFile, member_name: str) -> bytes:
    return _REVISION_DATE.sub(b"", archive.read(member_name))
