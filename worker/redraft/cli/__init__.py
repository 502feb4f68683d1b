"""The `redraft` command. Results go to stdout, progress to stderr, and an error exits with 2.

`app.py` declares the commands and their options, and `commands/` implements the commands.
"""

import atexit
import gc
import sys

from redraft.runtime.imports import make_imports_lazy
lazy from redraft.cli.app import app as _app

_LONG_RUNNING_COMMANDS = ("worker", "serve", "dev")


def main() -> None:
    """Run the command that `sys.argv` names, and exit."""
    # Imports and jobs allocate many objects and few cycles, so frequent collections only cost time.
    gc.set_threshold(20_000, 10, 10)
    atexit.register(gc.freeze)  # Skips the collection at exit, for the same reason.
    command_name = sys.argv[1] if len(sys.argv) > 1 else None
    if command_name not in _LONG_RUNNING_COMMANDS:
        make_imports_lazy()
    _app(prog_name="redraft")
