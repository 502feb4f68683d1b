"""Resolves `--guide`, whose value is either the text or the path of a style guide."""

import os
import re
from pathlib import Path

from redraft.cli.inputs.files import read_text_file
from redraft.protocol.errors import InvalidRequest
from redraft.text.words import normalize_newlines

_MAX_GUIDE_BYTES = 5_000_000
_MAX_PATH_LENGTH = 4096
_PATH_PATTERN = re.compile(r"\S*[./\\]\S*\w|\S*/.*\.\w{2,8}")
"""A value of this form is a path even if no such file exists, so that a typo is an error."""


def read_guide(path_or_text: str) -> str:
    """Return the content of the file that `path_or_text` names, or else `path_or_text` itself."""
    if not _is_path(path_or_text):
        return path_or_text
    text_file = read_text_file(Path(path_or_text), None, _MAX_GUIDE_BYTES)
    if guide := normalize_newlines(text_file.text).strip():
        return guide
    raise InvalidRequest(f"--guide: {path_or_text} is empty")


def _is_path(value: str) -> bool:
    """Return whether `value` is one line that names an existing file or matches `_PATH_PATTERN`."""
    if "\n" in value or len(value) > _MAX_PATH_LENGTH:
        return False
    return os.path.isfile(value) or bool(_PATH_PATTERN.fullmatch(value))  # noqa: PTH113
