"""Reads a file or standard input up to a size limit, and detects a file's format."""

import select
import sys
from pathlib import Path
from typing import BinaryIO

from redraft.files.options import FileOptions
from redraft.files.sources.factory import create_source
from redraft.files.sources.source import (
    MAX_FILE_BYTES,
    File,
    Source,
    UnreadableFileError,
    format_path,
)
from redraft.files.text_file import TextFile, decode_file
from redraft.formats.registry import FORMATS, FORMATS_BY_SUFFIX
from redraft.protocol.formats import FileFormat, is_document_format

STDIN_PATH = Path("-")
_CHUNK_BYTES = 1 << 20
_POLL_TIMEOUT_MS = 200


def detect_format(
    path: Path | None, explicit_format: FileFormat | None, default_format: FileFormat | None = None
) -> FileFormat | None:
    """Return `explicit_format`, else the format of the suffix of `path`, else `default_format`.

    If all three are missing, raise UnreadableFileError for a regular file, and return None for any
    other `path`, such as standard input (None or "-").
    """
    if explicit_format or not path or path == STDIN_PATH:
        return explicit_format or default_format
    if format_spec := FORMATS_BY_SUFFIX.get(path.suffix.lower()):
        return format_spec.name
    if default_format or not path.is_file():
        return default_format
    raise UnreadableFileError(
        f"{format_path(path)} has an unsupported file extension; if the file contains prose, "
        f"pass --format ({', '.join(FORMATS)})"
    )


def read_source(path: Path, format: FileFormat, options: FileOptions) -> Source:
    """Read `path` ("-" is standard input), and return it with its format and edit options.

    Markdown, HTML and plain text are limited by `options.max_text_bytes`. Other formats can be
    split into jobs, so their limit is at least `MAX_FILE_BYTES`. Raises UnreadableFileError.
    """
    if is_document_format(format):
        file = _read_file(path, options.max_text_bytes, is_job_text=True)
    else:
        file = _read_file(path, max(options.max_text_bytes, MAX_FILE_BYTES), is_job_text=False)
    return create_source(file, options, format)


def read_text_file(
    path: Path | None, encoding: str | None, max_bytes: int | None = None
) -> TextFile:
    """Read and decode `path`, or standard input if `path` is None or "-".

    `encoding` is the value of `--encoding`, or None for an auxiliary file such as a glossary, to
    which neither `--encoding` nor REDRAFT_MAX_TEXT_BYTES applies.
    """
    return decode_file(_read_file(path, max_bytes, is_job_text=bool(encoding)), encoding)


def _read_file(path: Path | None, max_bytes: int | None, *, is_job_text: bool) -> File:
    """Read `path`, or standard input. Raises UnreadableFileError if unreadable or too large.

    `max_bytes` is None for no limit. With `is_job_text`, `max_bytes` is REDRAFT_MAX_TEXT_BYTES,
    which counts UTF-8 bytes, so a file of up to about twice that size is accepted here.
    """
    if path == STDIN_PATH:
        path = None
    if max_bytes is None:
        min_rejected_bytes = sys.maxsize
    elif is_job_text:  # UTF-16 can take twice as many bytes, and a byte order mark.
        min_rejected_bytes = 2 * max_bytes + 4
    else:
        min_rejected_bytes = max_bytes + 1
    try:
        with path.open("rb") if path else sys.stdin.buffer as stream:
            content = _read_stream(stream, min_rejected_bytes)
    except OSError as error:
        raise UnreadableFileError(f"cannot read {format_path(path)}: {error.strerror}") from None
    if len(content) == min_rejected_bytes:
        setting_suffix = " (REDRAFT_MAX_TEXT_BYTES)" if is_job_text else ""
        raise UnreadableFileError(
            f"{format_path(path)} exceeds the limit of {max_bytes} bytes{setting_suffix}"
        )
    return File(path, content)


def _read_stream(stream: BinaryIO, max_bytes: int) -> bytes:
    """Read until the end of `stream`, or until `max_bytes` have been read.

    `stream` is polled with a timeout, because Python does not handle a signal that arrives just
    before a blocking read until that read returns.
    """
    content, poller = bytearray(), select.poll()
    poller.register(stream, select.POLLIN)
    while len(content) < max_bytes:
        if poller.poll(_POLL_TIMEOUT_MS):
            chunk = stream.read1(min(_CHUNK_BYTES, max_bytes - len(content)))  # type: ignore[attr-defined]
            if not chunk:
                break
            content += chunk
    return bytes(content)
