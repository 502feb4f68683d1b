"""Replaces a file so that a failure preserves its previous content."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from redraft.files.sources.source import File
from redraft.protocol.errors import InvalidRequest


def write_atomically(path: Path, content: bytes, source: File) -> None:
    """Create or replace the file at `path`. A symlink is kept, and its target is replaced.

    If `path` is the `source` file and its bytes have changed since the read, raise InvalidRequest
    and write nothing.

    Missing parent directories are created. An existing file keeps its permissions, and a new file
    gets those of `source`, the input file of the edit.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".redraft-", dir=path.parent) as directory:
        staged_path = Path(directory, "staged")
        stage_file(staged_path, content, path if path.is_file() else source.path)
        if source.path and source.path.resolve() == path:
            with suppress(PermissionError):
                os.chown(staged_path, path.stat().st_uid, path.stat().st_gid)
            if path.read_bytes() != source.raw_bytes:
                raise InvalidRequest(
                    "the file was modified during the edit, and was not overwritten"
                )
        commit_file(staged_path, path)


def stage_file(path: Path, content: bytes, mode_path: Path | None) -> None:
    """Create `path`, which must not exist, with `content` and the permissions of `mode_path`.

    If `mode_path` is None or not a regular file, the default permissions apply.
    """
    _write_durably(path, "xb", b"")
    if not (mode_path and mode_path.is_file()):
        _write_durably(path, "r+b", content)
        return
    path.chmod(0o600)  # The content must not be more widely readable than `mode_path`.
    _write_durably(path, "r+b", content)
    shutil.copymode(mode_path, path)


def commit_file(staged_path: Path, path: Path) -> None:
    """Move the content of `staged_path` to `path`. Atomic unless `path` has hard links.

    With hard links, `path` is overwritten in place, and its content is restored after an error.
    """
    if not has_hard_links(path):
        staged_path.replace(path)
        return
    # A rename would detach the file from its other names.
    previous_content = path.read_bytes()
    try:
        _write_durably(path, "r+b", staged_path.read_bytes())
    except BaseException:
        _write_durably(path, "r+b", previous_content)
        raise
    staged_path.unlink()


def has_hard_links(path: Path) -> bool:
    return path.is_file() and path.stat().st_nlink > 1


def _write_durably(path: Path, mode: str, content: bytes) -> None:
    """Overwrite `path`, opened in `mode`, with `content`. Call fsync unless `content` is empty."""
    with path.open(mode) as file:
        file.write(content)
        file.truncate()
        file.flush()
        if content:
            os.fsync(file.fileno())
