"""Runs a command's coroutine, and turns its errors into a one-line message and an exit code."""

import os
import sys
from collections.abc import Callable, Coroutine
from typing import Any

import uvloop

from redraft.cli.terminal.output import print_error
from redraft.protocol.errors import RedraftError
from redraft.runtime.process import TerminationHandler


def run_command[**P](
    command: Callable[P, Coroutine[Any, Any, int | None]], /, *args: P.args, **kwargs: P.kwargs
) -> None:
    """Run `command`, and exit with its return value as the exit code. None is treated as 0.

    A RedraftError or OSError is printed, and exits with 2. Ctrl-C exits with 130, and a termination
    signal with its own exit code. After a broken pipe, the function returns normally.
    """
    termination_handler = TerminationHandler()
    try:
        sys.exit(uvloop.run(termination_handler.run_cancellable(command(*args, **kwargs))))
    except BrokenPipeError:
        # The reader, such as `head`, has exited. Redirect stdout, or the final flush fails too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RedraftError, OSError) as error:
        print_error(str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        # A signal's exit code overrides any exception, such as a write to a closed terminal.
        if termination_handler.exit_code:
            sys.exit(termination_handler.exit_code)
