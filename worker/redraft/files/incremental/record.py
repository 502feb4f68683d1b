"""The hidden file beside an output, which separates generated text from manual corrections."""

import os
from pathlib import Path

from pydantic import BaseModel, ValidationError

from redraft.formats.digest import compute_digest
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.results import Notice

_MAX_NAME_BYTES = 255


class OutputRecord(BaseModel):
    """The generated text of the last run, with digests of its source and request.

    The field names are a stored format. Every field needs a default, for older records.
    """

    request: str = ""
    """A digest of the request fields that determine the output."""
    source: str = ""
    """A digest of the source file, or "" if the output has unedited parts."""
    output: str = ""
    """The generated text, without corrections. For a Word file, a digest of the content."""
    written: str = ""
    """A digest of the output file as it was written, with corrections."""
    is_translation: bool = True
    """Whether the texts in `translations` are reused for the unchanged entries."""
    translations: list[tuple[str, str]] = []
    """A digest of each source entry, with its generated text. Empty for a redaction."""
    doubts: list[tuple[str, Notice]] = []
    """A digest of a source entry, with a doubt that is repeated while its text is reused."""
    conflicts: dict[str, str] = {}
    """The unresolved conflicts, as `ThreeWayMerge.open_conflicts`."""
    removed_corrections: list[Notice] = []
    """The unresolved corrections that were removed from the output with their source text."""

    def serialize(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


def get_record_path(output_path: Path) -> Path:
    """Return `.NAME.redraft` beside `output_path`, with a digest for NAME if it is too long."""
    name = f".{output_path.name}.redraft"
    if len(os.fsencode(name)) > _MAX_NAME_BYTES:
        name = f".{compute_digest(os.fsencode(output_path.name))}.redraft"
    return output_path.with_name(name)


def read_record(path: Path) -> OutputRecord | None:
    """Return the record at `path`, or None if `path` does not exist.

    Raises InvalidRequest for a symlink or a non-regular file, and CorruptRecordError for invalid
    content.
    """
    if not os.path.lexists(path):
        return None
    if path.is_symlink() or not path.is_file():
        raise InvalidRequest(f"{path.name} is a symlink or not a regular file; delete the path")
    try:
        return OutputRecord.model_validate_json(path.read_bytes())
    except ValidationError:
        raise CorruptRecordError(f"{path.name} is not a valid record") from None


class CorruptRecordError(InvalidRequest):
    """A record file exists, but is not a valid `OutputRecord`."""
