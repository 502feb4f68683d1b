"""Runs git, without the programs that an untrusted repository's configuration would start.

`git clone` copies no configuration, but an archive of a checkout contains `.git/config`.

A directory is trusted if the process environment sets REDRAFT_TRUST_DIRECTORY.
"""

import os
import re
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from redraft.cli.trust import UntrustedDirectoryError, is_directory_trusted
from redraft.protocol.errors import InvalidRequest, SetupError

_USER_SCOPES = ("system", "global", "command")
_FILTER_KEY = re.compile(r"filter\.(.*)\.(?:clean|smudge|process|required)")
_HOOK_KEY = re.compile(r"hook\..*\.event")
_PROMISOR_KEY = re.compile(r"remote\..*\.promisor|extensions\.partialclone")
_EMPTY_VARIABLE = "REDRAFT_GIT_EMPTY"
"""An empty environment variable, from which `--config-env` overrides a configuration key."""
# A fetch of a missing object would run the repository's ssh command or credential helper.
_RESTRICTED_ENVIRONMENT = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", _EMPTY_VARIABLE: ""}


@cache
def find_repository_root(directory: Path) -> Path | None:
    """Return `directory` or its nearest ancestor that contains `.git`, or None."""
    candidates = (directory, *directory.parents)
    return next((candidate for candidate in candidates if (candidate / ".git").exists()), None)


class GitRepository:
    """The repository at `root`. Its own hooks and filters run only in a trusted directory."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._options: list[str] = []
        self._environment: Mapping[str, str] = os.environ
        self._disabled_filters: set[str] = set()
        self._promisor_key: str | None = None
        if not is_directory_trusted():
            self._disable_repository_programs()

    def run_command(self, *arguments: str) -> bytes:
        """Return the output of `git ARGUMENTS`. Raises InvalidRequest if git fails.

        Raises SetupError if git is not installed, and UntrustedDirectoryError if `diff` or
        `cat-file` fails in an untrusted partial clone, where fetching missing objects is disabled.
        """
        command = ["git", "-C", str(self._root), *self._options, *arguments]
        try:
            process = subprocess.run(
                command, capture_output=True, check=False, env=self._environment
            )
        except FileNotFoundError:
            raise SetupError("--since requires git, which is not on PATH") from None
        if not process.returncode:
            return process.stdout
        message = f"git failed: {process.stderr.decode(errors='replace').strip()}"
        if self._promisor_key and arguments[0] in ("diff", "cat-file"):
            raise UntrustedDirectoryError(
                f"--since: {self._promisor_key} in .git/config would fetch missing objects from "
                f"a URL that .git/config sets ({message})"
            )
        raise InvalidRequest(message)

    def list_fields(self, *arguments: str) -> list[str]:
        """Return the NUL-terminated fields that a command with `-z` prints."""
        return [os.fsdecode(field) for field in self.run_command(*arguments).split(b"\0")[:-1]]

    def read_file(self, commit: str, name: str) -> bytes:
        """Return the content of the file `name` as a checkout of `commit` would write it.

        Raises UntrustedDirectoryError if the file needs a filter that has been disabled.
        """
        if self._disabled_filters:
            driver = self.list_fields("check-attr", "-z", "filter", "--", name)[2]
            if driver in self._disabled_filters:
                raise UntrustedDirectoryError(
                    f"--since: filter.{driver} in .git/config would run a program on {name}"
                )
        return self.run_command("cat-file", "--filters", f"{commit}:{name}")

    def _disable_repository_programs(self) -> None:
        """Disable hooks, the file system monitor, lazy fetches and the repository's filters."""
        fields = self.list_fields("config", "-z", "--list", "--show-scope", "--name-only")
        scoped_keys = zip(fields[::2], fields[1::2], strict=True)
        self._environment = {**os.environ, **_RESTRICTED_ENVIRONMENT}
        self._options = ["-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}"]
        for key in (key for scope, key in scoped_keys if scope not in _USER_SCOPES):
            if filter_match := _FILTER_KEY.fullmatch(key):
                self._disabled_filters.add(filter_match[1])
            if filter_match or _HOOK_KEY.fullmatch(key):
                # `-c` splits at the first "=", which the name of a filter or hook may contain.
                self._options.append(f"--config-env={key}={_EMPTY_VARIABLE}")
            if _PROMISOR_KEY.fullmatch(key):
                self._promisor_key = key
