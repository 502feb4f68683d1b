"""A file to be edited, and the operations that planning needs from its format.

An entry is a separately editable text of the file. A file is sent either as the text of a single
job, or in parts: jobs that each contain some of its entries.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from redraft.files.options import FileOptions
from redraft.files.parts import JsonParts, Parts
from redraft.formats.registry import FORMATS, FormatSpec
from redraft.protocol.entries import Entry
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.formats import AnyFormat, FileFormat
from redraft.protocol.requests import EditRequest
from redraft.protocol.results import Result

MAX_FILE_BYTES = 64 * 1024 * 1024
"""The size limit of a file that can be split into several jobs."""


class UnreadableFileError(InvalidRequest):
    """A file cannot be read, decoded or assigned a format. The message includes its name."""


@dataclass(frozen=True)
class File:
    """The bytes of a file at the time of reading."""

    path: Path | None
    """None for a stream or an upload."""
    raw_bytes: bytes

    @property
    def name(self) -> str:
        return format_path(self.path)


def format_path(path: Path | None) -> str:
    """Return `path` for a message, with invalid bytes replaced. None is standard input."""
    return os.fsencode(path).decode(errors="replace") if path else "standard input"


class Source(ABC):
    """A file with its edit options. Parsing is deferred, and raises InvalidRequest."""

    format: FileFormat
    job_format: AnyFormat
    """The `format` of the file's jobs. Differs from `self.format` only for a binary file."""

    def __init__(self, file: File, options: FileOptions) -> None:
        self.file = file
        self.options = options

    @property
    def format_spec(self) -> FormatSpec:
        return FORMATS[self.format]

    @cached_property
    def request(self) -> EditRequest:
        """The resolved request. Its `text` is a placeholder."""
        return self.options.resolve_request(self.job_format)

    @property
    @abstractmethod
    def entries(self) -> Sequence[Entry]:
        """The separately editable texts, such as paragraphs, JSON strings or CSV cells."""

    @abstractmethod
    def with_file(self, file: File) -> Self:
        """Return a source for another version of the file."""

    @abstractmethod
    def get_job_text(self) -> str | None:
        """Return the text for a single job, or None if the file must be sent in parts."""

    def split_entries(self, entries: Sequence[Entry]) -> Parts:
        """Return the requests that edit only `entries`."""
        request = self.options.build_parts_request(self.format)
        return JsonParts(
            request,
            entries,
            self.options.max_text_bytes,
            has_all_entries=len(entries) == len(self.entries),
        )

    @abstractmethod
    def assemble_output(self, texts: Mapping[Entry, str], result: Result) -> str | bytes:
        """Return the file with the entries in `texts` replaced, and update `result`'s notices."""
