"""Expands the path arguments of `redraft edit` into the files to edit."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from redraft.files.incremental.record import get_record_path, read_record
from redraft.files.sources.source import format_path
from redraft.formats.registry import FORMATS, FORMATS_BY_SUFFIX
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.formats import FORMATS_WITH_FIELDS, FileFormat, is_document_format

_HIDDEN_PREFIXES = (".", "~$")
"""Word creates a lock file that starts with "~$" beside each open document."""
_MAX_LISTED_NAMES = 20


@dataclass
class FileSelection:
    """The files to edit, and the paths that the directory scans skipped."""

    files: dict[Path, Path] = field(default_factory=dict)
    """Each unique file, with the relative path of its output under an `--out` directory."""
    skipped_files: dict[str, list[Path]] = field(default_factory=dict)
    """The files of other types, by suffix, or by name if there is no suffix."""
    skipped_links: list[Path] = field(default_factory=list)
    """The symlinks in a directory whose targets are not among that directory's own files."""

    def format_skip_messages(self) -> Iterator[str]:
        """Yield one message for the skipped files and one for the skipped symlinks, if any."""
        if self.skipped_files:
            yield self._format_skipped_files()
        if self.skipped_links:
            names = _join_names([format_path(path) for path in self.skipped_links], "more")
            yield (
                f"Skipped symlinks that point outside the selected files: {names}. To edit a "
                "symlink's target, pass the symlink as an argument."
            )

    def _format_skipped_files(self) -> str:
        """Return a message that lists the skipped files by type, the most frequent type first."""
        files_by_frequency = sorted(self.skipped_files.items(), key=lambda item: -len(item[1]))
        names = [
            format_path(paths[0]) if len(paths) == 1 else f"{len(paths)} {file_type} files"
            for file_type, paths in files_by_frequency
        ]
        message = f"Skipped {_join_names(names, 'more file types')}."
        data_suffixes = {suffix for spec in FORMATS.values() for suffix in spec.data_suffixes}
        if not data_suffixes.isdisjoint(self.skipped_files):
            message += " To edit JSON or CSV in a directory, pass --format or --field."
        return message


def _join_names(names: list[str], overflow_label: str) -> str:
    """Join up to `_MAX_LISTED_NAMES` of `names`, then the omitted count and `overflow_label`."""
    joined_names = ", ".join(names[:_MAX_LISTED_NAMES])
    if len(names) > _MAX_LISTED_NAMES:
        return f"{joined_names}, and {len(names) - _MAX_LISTED_NAMES} {overflow_label}"
    return joined_names


@dataclass(frozen=True)
class PathFilter:
    """Decides which files and subdirectories of a directory are edited."""

    exclude_globs: list[str]
    output_path: Path | None
    """The value of `--out`."""
    format: FileFormat | None
    """The value of `--format`."""
    has_fields: bool
    """Whether `--field` was passed."""
    includes_binary_files: bool

    def is_excluded(self, path: Path) -> bool:
        """Return whether an exclude glob matches `path` or its trailing components."""
        trailing_paths = (
            "/".join(path.parts[start_index:]) for start_index in range(len(path.parts))
        )
        return any(
            fnmatch(trailing_path, os.path.normpath(glob))
            for trailing_path in trailing_paths
            for glob in self.exclude_globs
        )

    def is_ignored(self, path: Path) -> bool:
        """Return whether `path` is skipped silently: hidden, excluded or equal to `output_path`.

        `node_modules` and Word's lock files are also ignored.
        """
        if path.name.startswith(_HIDDEN_PREFIXES) or path.name == "node_modules":
            return True
        if self.output_path is not None and path.resolve() == self.output_path.resolve():
            return True
        return self.is_excluded(path)

    def is_editable_suffix(self, suffix: str) -> bool:
        """Return whether a directory scan selects the files with the lowercase `suffix`.

        The document formats are Markdown, HTML and plain text. Data suffixes, such as .json and
        .csv, are selected only with `--format` or `--field`.
        """
        format_spec = FORMATS_BY_SUFFIX.get(suffix)
        if format_spec is None:
            return False
        if self.format and is_document_format(self.format):
            return is_document_format(format_spec.name)  # Document formats are compatible.
        if self.format:
            return format_spec.name == self.format
        if self.has_fields:
            return format_spec.name in FORMATS_WITH_FIELDS
        if format_spec.is_binary:
            return self.includes_binary_files
        return suffix not in format_spec.data_suffixes

    def is_external_link(self, path: Path, directory: Path) -> bool:
        """Return whether `path` is a symlink to outside `directory`, or to an ignored path."""
        if not path.is_symlink():
            return False
        target_path, root_directory = path.resolve(), directory.resolve()
        if not target_path.is_relative_to(root_directory):
            return True
        relative_target = target_path.relative_to(root_directory)
        return any(
            self.is_ignored(directory / ancestor_path)
            for ancestor_path in (relative_target, *relative_target.parents)
            if ancestor_path.name
        )

    def is_output_inside(self, directory: Path) -> bool:
        """Return whether `output_path` resolves to `directory` or to a descendant path."""
        if self.output_path is None:
            return False
        return self.output_path.resolve().is_relative_to(directory.resolve())


def select_files(argument_paths: list[Path], path_filter: PathFilter) -> FileSelection:
    """Return the files in `argument_paths`, and the editable files below its directories.

    Excluded files are omitted, and paths that resolve to the same file are selected once. With
    several arguments, an output path keeps a directory argument's name, and the directories of a
    relative file argument without "..". Otherwise it is relative to the directory argument, or is
    the file's name.
    """
    selection, real_paths = FileSelection(), set[Path]()
    has_several_arguments = len(argument_paths) > 1

    def add_file(path: Path, relative_output_path: Path) -> None:
        if (real_path := path.resolve()) not in real_paths:
            real_paths.add(real_path)
            selection.files[path] = relative_output_path

    for argument_path in argument_paths:
        if argument_path.is_dir():
            base_directory = argument_path.parent if has_several_arguments else argument_path
            for path in _walk_directory(argument_path, path_filter, selection):
                add_file(path, path.relative_to(base_directory))
        elif not path_filter.is_excluded(argument_path):
            is_descendant = not argument_path.is_absolute() and ".." not in argument_path.parts
            keeps_directories = is_descendant and has_several_arguments
            add_file(
                argument_path, argument_path if keeps_directories else Path(argument_path.name)
            )
    return selection


def _walk_directory(
    root_directory: Path, path_filter: PathFilter, selection: FileSelection
) -> Iterator[Path]:
    """Yield the editable files below `root_directory`, and add skipped paths to `selection`."""
    # With `docs --out docs/fr`, docs/de may be an earlier translation, which is not a source.
    may_contain_outputs = path_filter.is_output_inside(root_directory)
    for directory, subdirectory_names, file_names in os.walk(root_directory):  # Follows no symlink.
        subdirectory_names[:] = sorted(
            name for name in subdirectory_names if not path_filter.is_ignored(Path(directory, name))
        )
        for name in subdirectory_names:
            if path_filter.is_external_link(path := Path(directory, name), root_directory):
                selection.skipped_links.append(path)
        for path in sorted(Path(directory, name) for name in file_names):
            if path_filter.is_ignored(path):
                continue
            if may_contain_outputs and _is_translation_output(path):
                continue
            suffix = path.suffix.lower()
            is_editable = path_filter.is_editable_suffix(suffix)
            if is_editable and path_filter.is_external_link(path, root_directory):
                selection.skipped_links.append(path)
            # A dangling symlink is selected, so that the read reports an error.
            elif is_editable and (path.is_file() or not path.exists()):
                yield path
            else:
                selection.skipped_files.setdefault(suffix or path.name, []).append(path)


def _is_translation_output(path: Path) -> bool:
    """Return whether `path` has the record of a translation, or a record that is unreadable.

    A record is the hidden file that `--out` writes beside each output.
    """
    try:
        record = read_record(get_record_path(path))
    except InvalidRequest:
        return True
    return bool(record and record.is_translation)


def deduplicate_hard_links(files: dict[Path, Path]) -> dict[Path, Path]:
    """Return `files` with only the first path of each inode. A write updates all hard links."""
    first_paths: dict[tuple[int, int] | Path, Path] = {}
    for path in files:
        file_stat = path.stat() if path.is_file() else None
        first_paths.setdefault((file_stat.st_dev, file_stat.st_ino) if file_stat else path, path)
    return {path: files[path] for path in first_paths.values()}
