"""Writes the output of `redraft edit`: to stdout, as a patch, to another file, or in place."""

import os
import sys
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from redraft.cli.commands.edit.reviewdog import build_diagnostics
from redraft.cli.git.patches import build_patch, find_patch_directory
from redraft.cli.inputs.files import STDIN_PATH
from redraft.cli.terminal.output import print_bytes, print_info, print_json, print_line
from redraft.files.atomic_write import write_atomically
from redraft.files.plan import Output
from redraft.files.sources.source import Source, format_path
from redraft.files.sources.text import TextSource
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.formats import is_document_format
from redraft.protocol.results import Failure, Result


@dataclass
class Destination:
    """The selected files, and the command's output options.

    `prints_patch` is `--diff`, and `prints_diagnostics` is `--rdjsonl` (reviewdog's format).
    """

    argument_paths: list[Path]
    """The files and directories on the command line."""
    files: dict[Path, Path]
    """Each file to edit, with the relative path of its output under an `--out` directory."""
    _: KW_ONLY
    prints_patch: bool
    prints_diagnostics: bool
    is_check_mode: bool
    """Whether `--check` was passed."""
    output_argument: str | None
    """The value of `--out`."""
    in_place: bool
    as_json: bool
    _patch_directory: Path = field(default_factory=Path.cwd, init=False)

    def check_options(self) -> None:
        """Raise InvalidRequest if the options conflict. With `--diff`, set `_patch_directory`."""
        if [self.is_check_mode, bool(self.output_argument), self.in_place].count(True) > 1:
            raise InvalidRequest("--check, --out and --in-place are mutually exclusive")
        if [self.prints_patch, self.prints_diagnostics, self.as_json].count(True) > 1:
            raise InvalidRequest("--diff, --rdjsonl and --json are mutually exclusive")
        if self.in_place and STDIN_PATH in self.files:
            raise InvalidRequest("--in-place requires a file, not standard input")
        if self._prints_content and len(self.files) > 1:
            raise InvalidRequest(
                "multiple files require --in-place, --out, --diff, --check or --json"
            )
        if self.output_argument and len(set(self.files.values())) < len(self.files):
            raise InvalidRequest(
                "two files have the same output path under --out; pass their parent directory"
            )
        if (
            self.prints_patch
            and (directory := find_patch_directory(self.files)) != self._patch_directory
        ):
            self._patch_directory = directory
            print_info(f"The patch applies in {format_path(directory)}.")

    def check_source(self, source: Source) -> None:
        """Raise InvalidRequest if an edit of `source` could not be written with these options."""
        if self.prints_patch or self.prints_diagnostics:
            if not isinstance(source, TextSource):
                raise InvalidRequest(
                    "--diff and --rdjsonl do not support Word files; use --out or --in-place"
                )
            encoding_name = source.text_file.encoding.name
            if self.prints_diagnostics and encoding_name != "utf-8":
                raise InvalidRequest(
                    f"--rdjsonl requires UTF-8, not {encoding_name}; convert the file to UTF-8"
                )
            if encoding_name.startswith("utf-16"):
                raise InvalidRequest(
                    "--diff does not support UTF-16; use --out, or convert the file to UTF-8"
                )
        embeds_text_in_json = self.as_json and not (
            self.output_argument or self.in_place or self.is_check_mode
        )
        if embeds_text_in_json and source.format_spec.is_binary:
            raise InvalidRequest("--json cannot print a Word file; add --out or --in-place")

    @property
    def _prints_content(self) -> bool:
        """Whether the edited content is printed to stdout, because no output option is set."""
        return not any(
            (
                self.prints_patch,
                self.prints_diagnostics,
                self.is_check_mode,
                self.output_argument,
                self.in_place,
                self.as_json,
            )
        )

    def write_output(self, path: Path, source: Source, output: Output) -> bool:
        """Write or print `output`, and return whether `output` differs from `source`.

        `path` is the input file. A file is written only with `--out` or `--in-place`, or if Word
        content would be printed to a terminal. Independently, stdout gets the JSON result, the
        patch, the diagnostics or the `--check` line or, without any output option, the content.
        """
        result, file, content = output.result, source.file, output.content
        text_file = source.text_file if isinstance(source, TextSource) else None
        is_changed = content != (text_file.text if text_file else file.raw_bytes)
        if output.write_file:
            output.write_file()
        elif is_changed and (self.in_place or self.output_argument):
            # Without `write_file`, `output_argument` resolves to the source's own path.
            write_atomically(path, _encode_content(source, content), file)
        if self.as_json:
            print_json({"file": file.name, "changed": is_changed, **result.model_dump()})
        elif self.prints_patch and text_file:
            if is_changed:
                print_bytes(build_patch(text_file, result.text or "", self._patch_directory))
        elif self.prints_diagnostics and text_file:
            for diagnostic in build_diagnostics(text_file, result):
                print_json(diagnostic)
        elif self.is_check_mode and (is_changed or result.unedited):
            print_line(f"{file.name} {'would change' if is_changed else 'has unedited parts'}")
        elif self._prints_content:
            _print_content(source, content)
        return is_changed

    def write_failure(self, path: Path, result: Result | None, message: str) -> None:
        """With `as_json`, print the failed `result`, which defaults to an error with `message`."""
        if self.as_json:
            result = result or Result(
                status="failed", error=Failure(code="invalid_request", message=message)
            )
            print_json({"file": format_path(path), **result.model_dump()})

    def get_output_path(self, path: Path) -> Path | None:
        """Return the `--out` path for `path`, or None if `--out` is unset or resolves to `path`.

        Raises InvalidRequest if a symlink below the output directory points outside that directory.

        `--out` is treated as a directory unless `path` is the only argument. Even then it is a
        directory if it exists as one, ends with "/", or has no suffix while `path` has one.
        """
        if not self.output_argument:
            return None
        output_path = Path(self.output_argument)
        is_directory = (
            self.argument_paths != [path]
            or self.output_argument.endswith("/")
            or output_path.is_dir()
            or (path.suffix and not output_path.suffix)
        )
        if is_directory:
            output_path = _join_inside_directory(output_path, self.files[path])
        is_source_path = path != STDIN_PATH and output_path.resolve() == path.resolve()
        return None if is_source_path else output_path


def _join_inside_directory(directory: Path, relative_path: Path) -> Path:
    """Return `directory / relative_path`. Raises InvalidRequest if that is outside `directory`."""
    path = directory / relative_path
    # The record is written to the parent directory, which may resolve differently.
    for candidate_path in (path.parent, path):
        if not candidate_path.resolve().is_relative_to(directory.resolve()):
            raise InvalidRequest(
                f"skipped, because {format_path(candidate_path)} resolves outside "
                f"{format_path(directory)} through a symlink; remove the symlink, or pass the "
                "file's path as --out"
            )
    return path


def _encode_content(source: Source, content: str | bytes) -> bytes:
    """Return `content` in the encoding of `source`."""
    if isinstance(content, bytes):
        return content
    assert isinstance(source, TextSource)
    return source.text_file.encode(content)


def _print_content(source: Source, content: str | bytes) -> None:
    """Write `content` to stdout. If stdout is a terminal, save binary `content` to a file.

    Text is printed as UTF-8, except that a structured format such as CSV keeps the encoding of
    `source` if stdout is not a terminal.
    """
    if isinstance(content, bytes):
        if sys.stdout.isatty():
            _save_beside_source(source, content)
        else:
            print_bytes(content)
    elif not is_document_format(source.format) and not sys.stdout.isatty():
        # A program reads this, and a spreadsheet application needs the byte order mark.
        print_bytes(_encode_content(source, content))
    else:
        print_bytes(content.encode())


def _save_beside_source(source: Source, content: bytes) -> None:
    """Write `content` to the first unused path of NAME.edited.docx, NAME.edited-2.docx, etc."""
    suffix = source.format_spec.suffixes[0]
    source_path = source.file.path or Path(f"document{suffix}")
    output_path, copy_number = source_path.with_name(f"{source_path.stem}.edited{suffix}"), 1
    while os.path.lexists(output_path):
        copy_number += 1
        output_path = source_path.with_name(f"{source_path.stem}.edited-{copy_number}{suffix}")
    write_atomically(output_path, content, source.file)
    print_info(f"Wrote {format_path(output_path)}.")
