"""Validates the options of `redraft edit`, selects its files, and runs a `FileEditor` on them."""

import sys
from pathlib import Path
from typing import Any

from redraft.cli.commands.edit.destination import Destination
from redraft.cli.commands.edit.file_editor import FileEditor
from redraft.cli.commands.edit.file_selection import (
    PathFilter,
    deduplicate_hard_links,
    select_files,
)
from redraft.cli.connection import load_settings, open_client
from redraft.cli.git.changes import GitChanges
from redraft.cli.inputs.files import STDIN_PATH
from redraft.cli.inputs.request_options import build_edit_request, resolve_guide_and_rules
from redraft.cli.terminal.output import print_info
from redraft.client.client import Client
from redraft.config.settings import Settings, WorkerSettings
from redraft.files.options import FileOptions
from redraft.protocol.errors import InvalidRequest


async def run_edit(
    paths: list[Path] | None,
    exclude_globs: list[str] | None,
    encoding: str,
    cache_directory: Path | None,
    plugins: list[str] | None,
    use_fleet: bool,
    prints_patch: bool,
    prints_diagnostics: bool,
    base_ref: str | None,
    omits_tracked_changes: bool,
    dismisses_conflicts: bool,
    is_check_mode: bool,
    output_argument: str | None,
    in_place: bool,
    as_json: bool,
    **request_options: Any,
) -> int:
    """Edit the files. The parameters are the command's options, as `cli/app.py` declares them.

    Return the exit code: 2 if a file has failed, 1 if `is_check_mode` is set and a file would
    change or has unedited parts, and otherwise 0.
    """
    request = build_edit_request(**resolve_guide_and_rules(**request_options))
    if "kind" not in request:
        raise InvalidRequest("no edit was requested; pass -s STEP, --refine or --pipeline NAME")
    if cache_directory and use_fleet:
        raise InvalidRequest("--cache-dir cannot be combined with --fleet; pass --cache instead")
    if base_ref and output_argument:
        raise InvalidRequest(
            "--out cannot be combined with --since, because --out writes whole files"
        )
    if dismisses_conflicts and not output_argument:
        raise InvalidRequest("--resolved requires --out, whose conflicts it dismisses")

    paths = paths or _get_default_paths(
        base_ref=base_ref,
        in_place=in_place,
        prints_report=prints_patch or prints_diagnostics or is_check_mode,
    )
    embeds_text_in_json = as_json and not (output_argument or in_place or is_check_mode)
    path_filter = PathFilter(
        exclude_globs=exclude_globs or [],
        output_path=Path(output_argument) if output_argument else None,
        format=request.get("format"),
        has_fields="fields" in request,
        includes_binary_files=not (prints_patch or prints_diagnostics or embeds_text_in_json),
    )
    selection = select_files(paths, path_filter)
    files = selection.files
    git_changes = GitChanges(base_ref) if base_ref else None
    if git_changes:
        files = {path: files[path] for path in files if git_changes.has_changed(path)}
    if in_place:
        files = deduplicate_hard_links(files)
    destination = Destination(
        paths,
        files,
        prints_patch=prints_patch,
        prints_diagnostics=prints_diagnostics,
        is_check_mode=is_check_mode,
        output_argument=output_argument,
        in_place=in_place,
        as_json=as_json,
    )
    if not request.get("dry_run"):
        destination.check_options()
    for message in selection.format_skip_messages():
        print_info(message)
    if not files:
        print_info("No file to edit.")
        return 0

    if cache_directory:
        request["cache"] = True
    if len(files) == 1:
        request["priority"] = "high"
    settings = load_settings(use_fleet)
    async with open_client(
        settings, cache_directory=cache_directory, plugins=plugins or ()
    ) as client:
        pipelines = await _load_pipelines(settings, client) if "pipeline" in request else {}
        options = FileOptions(
            request, pipelines, settings.max_text_bytes, omits_tracked_changes, encoding
        )
        editor = FileEditor(
            client, options, destination, git_changes, dismisses_conflicts=dismisses_conflicts
        )
        if request.get("dry_run"):
            await editor.estimate_files()
            return 0
        totals = await editor.edit_files()
    if totals.failed_count:
        return 2
    return 1 if is_check_mode and (totals.changed_count or totals.incomplete_count) else 0


def _get_default_paths(*, base_ref: str | None, in_place: bool, prints_report: bool) -> list[Path]:
    """Return the paths to edit if the command has no path arguments.

    This is the working directory with `base_ref` (`--since`), no path with `in_place`, and
    otherwise stdin or no path. A script may pass an empty list of files, so stdin is used only if
    stdin has data, or if stdin is a terminal and `prints_report` (`--diff`, `--rdjsonl` or
    `--check`) is False.
    """
    if base_ref:
        return [Path()]
    if in_place or sys.stdin is None:
        return []
    if sys.stdin.isatty():
        return [] if prints_report else [STDIN_PATH]
    return [STDIN_PATH] if sys.stdin.buffer.peek(1) else []  # type: ignore[union-attr]


async def _load_pipelines(settings: Settings, client: Client) -> dict[str, dict[str, Any]]:
    """Return the pipelines (named sets of request fields) by name.

    They are read from the config file if the command runs its own worker, otherwise from `client`.
    """
    if isinstance(settings, WorkerSettings):
        return settings.config_file.pipelines
    return await client.pipelines()
