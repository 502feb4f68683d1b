"""`--diff`: builds unified diffs in the form that `git apply` accepts."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from redraft.cli.git.repository import find_repository_root
from redraft.files.text_file import TextFile
from redraft.text.diffs import Difference, diff_sequences

_CONTEXT_LINE_COUNT = 3
_NO_NEWLINE_MARKER = "\n\\ No newline at end of file\n"
_BYTE_ENCODING = "latin-1"
"""Maps each byte to one character, so that a patch has the file's bytes in any encoding."""


def find_patch_directory(paths: Iterable[Path]) -> Path:
    """Return the directory in which a patch of `paths` applies. git rejects a path with `..`.

    This is the working directory if it contains all of `paths`, else the root of their repository,
    else the common ancestor of `paths` and the working directory.
    """
    working_directory = Path.cwd()
    directories = {path.resolve().parent for path in paths}
    if all(directory.is_relative_to(working_directory) for directory in directories):
        return working_directory
    repository_root = find_repository_root(Path(os.path.commonpath(directories)))
    return repository_root or Path(os.path.commonpath([working_directory, *directories]))


def build_patch(source: TextFile, edited_text: str, patch_directory: Path) -> bytes:
    """Return the patch from `source` to `edited_text`, with a path relative to `patch_directory`.

    difflib is not used, because it takes quadratic time on repeated lines.
    """
    old_lines, new_lines = _split_lines(source.raw_bytes), _split_lines(source.encode(edited_text))
    real_path = (source.path or Path("stdin")).resolve()
    relative_path = os.path.relpath(real_path, patch_directory)
    name = os.fsencode(relative_path).decode(_BYTE_ENCODING)
    lines = [f"--- {_quote_path(f'a/{name}')}\n", f"+++ {_quote_path(f'b/{name}')}\n"]
    for hunk in _group_into_hunks(diff_sequences(old_lines, new_lines)):
        lines += _format_hunk(hunk, old_lines, new_lines)
    patch = "".join(line if line.endswith("\n") else line + _NO_NEWLINE_MARKER for line in lines)
    return patch.encode(_BYTE_ENCODING)


def _split_lines(content: bytes) -> list[str]:
    """Split `content` only at line feeds, as git does, keeping the line endings."""
    return [line.decode(_BYTE_ENCODING) for line in io.BytesIO(content)]


def _group_into_hunks(differences: Iterable[Difference]) -> list[list[Difference]]:
    """Put consecutive differences into one hunk if their context lines touch or overlap."""
    hunks: list[list[Difference]] = []
    previous_old_end = 0
    for difference in differences:
        old_start, old_end, _, _ = difference
        if not hunks or old_start - previous_old_end > 2 * _CONTEXT_LINE_COUNT:
            hunks.append([])
        hunks[-1].append(difference)
        previous_old_end = old_end
    return hunks


def _format_hunk(
    hunk: list[Difference], old_lines: list[str], new_lines: list[str]
) -> Iterator[str]:
    """Yield the `@@` header of `hunk`, and then its context, removed and added lines."""
    first_old_start, _, first_new_start, _ = hunk[0]
    _, last_old_end, _, last_new_end = hunk[-1]
    leading_line_count = min(_CONTEXT_LINE_COUNT, first_old_start)
    trailing_line_count = min(_CONTEXT_LINE_COUNT, len(old_lines) - last_old_end)
    old_range = _format_range(
        first_old_start - leading_line_count, last_old_end + trailing_line_count
    )
    new_range = _format_range(
        first_new_start - leading_line_count, last_new_end + trailing_line_count
    )
    yield f"@@ -{old_range} +{new_range} @@\n"
    context_start = first_old_start - leading_line_count
    for old_start, old_end, new_start, new_end in hunk:
        yield from (f" {line}" for line in old_lines[context_start:old_start])
        yield from (f"-{line}" for line in old_lines[old_start:old_end])
        yield from (f"+{line}" for line in new_lines[new_start:new_end])
        context_start = old_end
    yield from (f" {line}" for line in old_lines[last_old_end : last_old_end + trailing_line_count])


def _format_range(start_index: int, end_index: int) -> str:
    """Return a half-open range of line indexes as "FIRST_LINE,LINE_COUNT"."""
    return f"{start_index + 1},{end_index - start_index}"


def _quote_path(path: str) -> str:
    """Return `path` as git writes it in a patch header.

    A path that needs octal escapes is quoted. Any other path with a space ends with a tab.
    """
    escaped_path = re.sub(r'[\x00-\x1f"\\\x7f-\xff]', lambda match: f"\\{ord(match[0]):03o}", path)
    if escaped_path != path:
        return f'"{escaped_path}"'
    return f"{path}\t" if " " in path else path
