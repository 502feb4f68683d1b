"""`--since`: finds the files that have changed since a commit, and their content at that commit."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from redraft.cli.git.repository import GitRepository, find_repository_root
from redraft.cli.inputs.files import STDIN_PATH
from redraft.files.sources.source import format_path
from redraft.protocol.errors import InvalidRequest


class _RepositoryDiff(NamedTuple):
    repository: GitRepository
    base_commit: str
    base_names: dict[Path, str | None]
    """The name at `base_commit` of each changed file, by its real path. None marks a new file."""


class GitChanges:
    """The differences between the commit `ref` and the working tree, committed or not.

    If `ref` is on another branch, the base is its merge base with HEAD, as in a pull request.
    """

    def __init__(self, ref: str) -> None:
        self._ref = ref
        self._compute_cached_diff = cache(self._compute_diff)

    def has_changed(self, path: Path) -> bool:
        """Return whether `path` was added or modified. A deleted file returns False.

        Raises InvalidRequest for standard input, a path outside a git repository, and a path that
        neither exists nor was deleted since the base.
        """
        if path == STDIN_PATH:
            raise InvalidRequest("--since requires files, not standard input")
        is_in_diff = path.resolve() in self._get_diff(path).base_names
        if not (is_in_diff or path.exists()):
            raise InvalidRequest(f"--since: {format_path(path)} does not exist")
        return is_in_diff and path.is_file()

    def read_base_content(self, path: Path) -> bytes | None:
        """Return the content of `path` at the base commit, or None if the file is new.

        `has_changed(path)` must be True. A renamed file is read under its previous name.
        """
        diff = self._get_diff(path)
        base_name = diff.base_names[path.resolve()]
        return diff.repository.read_file(diff.base_commit, base_name) if base_name else None

    def _get_diff(self, path: Path) -> _RepositoryDiff:
        """Return the diff of the repository that contains `path`."""
        repository_root = find_repository_root(path.resolve().parent)
        if repository_root is None:
            raise InvalidRequest(f"--since: {path} is not in a git repository")
        return self._compute_cached_diff(repository_root)

    def _compute_diff(self, repository_root: Path) -> _RepositoryDiff:
        """Compare the working tree with the base commit. Unignored untracked files are new."""
        repository = GitRepository(repository_root)
        base_commit = self._resolve_base_commit(repository)
        untracked_names = repository.list_fields("ls-files", "-z", "--others", "--exclude-standard")
        base_names: dict[Path, str | None] = {
            repository_root / name: None for name in untracked_names
        }
        # To compare a submodule, git would run under the submodule's own configuration.
        options = ("-z", "--name-status", "-M", "--ignore-submodules")
        fields = iter(repository.list_fields("diff", *options, base_commit, "--"))
        for status in fields:  # A rename or a copy has two names, and any other status has one.
            base_name = next(fields)
            current_name = next(fields) if status[0] in "RC" else base_name
            base_names[repository_root / current_name] = None if status == "A" else base_name
        return _RepositoryDiff(repository, base_commit, base_names)

    def _resolve_base_commit(self, repository: GitRepository) -> str:
        """Return the merge base of `_ref` and HEAD or, without a merge base, `_ref`'s commit."""
        try:
            arguments = ("--verify", "--end-of-options", f"{self._ref}^{{commit}}")
            commit = repository.run_command("rev-parse", *arguments).decode().strip()
        except InvalidRequest as error:
            hint = "in a shallow clone, fetch the commit first"
            raise InvalidRequest(
                f"--since: commit {self._ref!r} was not found; {hint} ({error})"
            ) from None
        try:
            return repository.run_command("merge-base", commit, "HEAD").decode().strip()
        except InvalidRequest:  # A shallow clone may omit the history between `commit` and HEAD.
            return commit
