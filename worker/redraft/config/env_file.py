"""Reads the working directory's `.env`, and identifies its interpolated values."""

import io
from pathlib import Path

from dotenv import dotenv_values
from dotenv.variables import parse_variables

from redraft.protocol.errors import SetupError

ENV_FILE_PATH = Path(".env")
ENV_FILE_ENCODING = "utf-8-sig"


class EnvFile:
    """The contents of `.env` at the time of construction. A missing file is read as empty."""

    def __init__(self) -> None:
        text = _read_env_file()
        self.values = dotenv_values(stream=io.StringIO(text))
        """The values after `${NAME}` expansion."""
        self.literal_values: dict[str, str | None] = {}
        """The values that do not depend on a variable of the process environment."""
        for name, value in dotenv_values(stream=io.StringIO(text), interpolate=False).items():
            atoms = parse_variables(value or "")
            expanded_value = "".join(atom.resolve(self.literal_values) for atom in atoms)
            if expanded_value == (self.values[name] or ""):
                self.literal_values[name] = expanded_value

    @property
    def interpolated_names(self) -> list[str]:
        """The variables whose values contain a value of the process environment."""
        return [name for name in self.values if name not in self.literal_values]

    @property
    def is_external(self) -> bool:
        """Whether `.env` is a symlink to a file outside the working directory."""
        return not ENV_FILE_PATH.resolve().is_relative_to(Path.cwd())


def _read_env_file() -> str:
    """Return the text of `.env`, or "" if it is missing. Raise `SetupError` if it has a NUL."""
    if not (ENV_FILE_PATH.is_file() or ENV_FILE_PATH.is_fifo()):
        return ""
    text = ENV_FILE_PATH.read_text(ENV_FILE_ENCODING)
    # A symlink to /proc/self/environ would make the environment's values appear to be literal.
    if "\0" in text:
        raise SetupError(".env contains a NUL character; convert the file to UTF-8 text")
    return text
