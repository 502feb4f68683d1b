"""Writes to stdout and stderr.

On a terminal, users' text can neither move the cursor nor set a colour.
"""

import re
import sys
from typing import Any

from pydantic_core import to_json
from rich.console import Console
lazy from rich import progress

stdout_console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr_console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
"""A C0 or C1 control other than tab and line feed, a bidirectional override, or a surrogate."""


def escape_control_characters(text: str) -> str:
    r"""Replace each control character by its `\uXXXX` escape, which is also valid inside JSON.

    CRLF is converted to LF. Tabs and line feeds are kept.
    """
    text = text.replace("\r\n", "\n")
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def format_single_line(text: str) -> str:
    """Collapse each run of whitespace to one space, and escape control characters."""
    return escape_control_characters(" ".join(text.split()))


def print_line(line: str, *, flush: bool = True) -> None:
    """Write `line` to stdout as UTF-8. Control characters are escaped only on a terminal."""
    if sys.stdout.isatty():
        line = escape_control_characters(line)
    sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))
    if flush:
        sys.stdout.buffer.flush()


def print_bytes(content: bytes) -> None:
    """Write `content` to stdout unchanged or, on a terminal, escaped and with a final newline."""
    if content and sys.stdout.isatty():
        text = escape_control_characters(content.decode(errors="replace"))
        content = text.removesuffix("\n").encode() + b"\n"
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def print_json(value: Any, *, flush: bool = True) -> None:
    print_line(to_json(value).decode(), flush=flush)


def print_result(as_json: bool, json_value: Any, text: str) -> None:
    """Print a command's result to stdout: `json_value` if `as_json` is set, otherwise `text`."""
    if as_json:
        print_json(json_value)
    else:
        print_line(text)


def print_info(message: str) -> None:
    """Print `message` to stderr as one dim line."""
    stderr_console.print(format_single_line(message), style="dim")


def print_error(message: str) -> None:
    """Print `message` to stderr as one red line, with the prefix "redraft: "."""
    stderr_console.print(f"redraft: {format_single_line(message)}", style="red")


def create_progress_bar(*, is_visible: bool = True) -> progress.Progress:
    """Return a progress bar that is drawn only if `is_visible` and stderr is a terminal."""
    return progress.Progress(
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=stderr_console,
        transient=True,
        redirect_stdout=False,
        disable=not (is_visible and stderr_console.is_terminal),
    )
