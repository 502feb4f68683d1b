"""Writes an output and its record as one transaction.

Both files are staged under fixed names, the output first. Renaming the staged output is the commit
point, and the record is renamed last. So a staged record belongs to the output on disk only if no
staged output exists.

The record is a hidden file beside the output. It stores the generated text, so that the next run
can identify manual corrections. To stage a file is to write its new content to a temporary path.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from redraft.files.atomic_write import commit_file, has_hard_links, stage_file
from redraft.files.incremental.record import (
    CorruptRecordError,
    OutputRecord,
    get_record_path,
    read_record,
)
from redraft.files.sources.source import MAX_FILE_BYTES, format_path
from redraft.formats.digest import compute_digest
from redraft.protocol.errors import InvalidRequest

_MAX_OUTPUT_BYTES = 4 * MAX_FILE_BYTES


class OutputFile:
    """An output path, with its content and record as read at the start of the run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record_path = get_record_path(path)
        self._real_path = path.resolve()
        prefix = f".redraft-{compute_digest(os.fsencode(path.name))}"
        self._staged_output_path = self._real_path.with_name(f"{prefix}.output")
        self._staged_record_path = path.with_name(f"{prefix}.record")
        self.content = self._read_content()
        """The output's bytes, or empty bytes if the file does not exist."""
        self.record = self._read_current_record()

    def write(self, content: bytes, record: OutputRecord | None, source_path: Path | None) -> None:
        """Replace the output and, unless `record` is None, its record.

        A new output gets the file mode of `source_path`. Raises InvalidRequest if the output or
        its record has changed since the run began.

        An interrupted earlier transaction is first completed or rolled back. An output that already
        equals `content` is not rewritten.
        """
        if record:
            record = record.model_copy(update={"written": compute_digest(content)})
        self._real_path.parent.mkdir(parents=True, exist_ok=True)
        mode_path = self._real_path if self._real_path.is_file() else source_path
        with _lock_directory(self._real_path.parent) as directory_descriptor:
            self._check_unchanged()
            if self._read_current_record() != self.record:
                raise self._build_change_error()
            self._recover_transaction()
            is_content_unchanged = content == self.content and self._real_path.is_file()
            if is_content_unchanged and record in (None, self.record):
                return
            try:
                stage_file(
                    self._staged_output_path, b"" if is_content_unchanged else content, mode_path
                )
                if record:
                    stage_file(self._staged_record_path, record.serialize(), mode_path)
                    with suppress(OSError):  # Some file systems cannot sync a directory.
                        os.fsync(directory_descriptor)
                self._check_unchanged()
                if is_content_unchanged:
                    self._staged_output_path.unlink()
                else:
                    commit_file(self._staged_output_path, self._real_path)
            except BaseException:
                if os.path.lexists(self._staged_output_path) and self._has_original_content():
                    self._discard_staged_files()
                raise
            if record:
                self._staged_record_path.replace(self.record_path)

    def _read_content(self) -> bytes:
        """Return the output's current bytes, or b"" if the file does not exist.

        Raises InvalidRequest if the output is not a regular file, or exceeds `_MAX_OUTPUT_BYTES`.
        """
        if not os.path.lexists(self._real_path):
            return b""
        if not self._real_path.is_file():
            raise InvalidRequest(f"{format_path(self.path)} is not a regular file")
        if self._real_path.stat().st_size > _MAX_OUTPUT_BYTES:
            raise InvalidRequest(
                f"{format_path(self.path)} exceeds the limit of {_MAX_OUTPUT_BYTES} bytes"
            )
        return self._real_path.read_bytes()

    def _read_current_record(self) -> OutputRecord | None:
        """Return the record that belongs to the output, which after a crash may be staged.

        Returns None if there is no record. A corrupt record raises CorruptRecordError, or is
        treated as missing if the output is blank.
        """
        try:
            return self._find_committed_record() or read_record(self.record_path)
        except CorruptRecordError:
            if self.content.strip():
                raise
            return None

    def _find_committed_record(self) -> OutputRecord | None:
        """Return the staged record if its output was committed, and otherwise None.

        Raises InvalidRequest if an in-place write to an output with hard links was interrupted.
        """
        try:
            staged_record = read_record(self._staged_record_path)
        except CorruptRecordError:  # A partial write, so the output was not committed.
            return None
        digest = compute_digest(self.content)
        if staged_record is None or staged_record.written == digest:
            return staged_record
        with suppress(CorruptRecordError):
            record = read_record(self.record_path)
            if record and record.written == digest:
                return None
        if not os.path.lexists(self._staged_output_path):
            return staged_record
        if has_hard_links(self._real_path):
            raise InvalidRequest(
                f"a write to {format_path(self.path)} was interrupted; restore the output from "
                f"{self._staged_output_path.name}, which has the full text"
            )
        return None

    def _recover_transaction(self) -> None:
        """Complete or roll back an interrupted transaction."""
        if self._find_committed_record():
            self._staged_record_path.replace(self.record_path)
        self._discard_staged_files()

    def _discard_staged_files(self) -> None:
        # The record is removed first. After a crash, a lone staged record counts as committed.
        for path in (self._staged_record_path, self._staged_output_path):
            if os.path.lexists(path):
                path.unlink()

    def _has_original_content(self) -> bool:
        """Return whether the output is intact after a failed write. True without hard links."""
        return not has_hard_links(self._real_path) or self._read_content() == self.content

    def _check_unchanged(self) -> None:
        """Raise InvalidRequest if the output's real path or content has changed."""
        if self.path.resolve() != self._real_path or self._read_content() != self.content:
            raise self._build_change_error()

    def _build_change_error(self) -> InvalidRequest:
        return InvalidRequest(
            f"{format_path(self.path)} was modified during the run, and was not overwritten; run "
            "the command again to merge the change"
        )


@contextmanager
def _lock_directory(path: Path) -> Iterator[int]:
    """Acquire an exclusive lock on the directory `path`, and yield its file descriptor.

    Blocks until the lock is available. If the file system cannot lock `path`, no lock is acquired.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a directory.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)
