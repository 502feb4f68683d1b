"""Tunes the process for thousands of concurrent connections, and handles its stop signals."""

import asyncio
import gc
import os
import resource
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress

_MAX_OPEN_FILES = 65_536
_GIL_SWITCH_INTERVAL_SECONDS = 0.0005
"""A short interval, so that a thread which parses a long text does not delay other jobs."""
_FORCED_EXIT_SECONDS = 5
"""Half of the time that Docker allows between SIGTERM and SIGKILL."""


def tune_process() -> None:
    """Raise the open-file limit, exempt start-up objects from GC, and shorten GIL time slices."""
    # Each model call or observer needs a socket, and the usual soft limit is 256 or 1024.
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    new_soft_limit = max(soft_limit, min(hard_limit, _MAX_OPEN_FILES))
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (new_soft_limit, hard_limit))
    gc.freeze()
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)


def add_stop_signal_handlers(*callbacks: Callable[[], None]) -> None:
    """Call each of `callbacks` on the running loop at every SIGTERM or SIGINT."""

    def run_callbacks() -> None:
        for callback in callbacks:
            callback()

    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, run_callbacks)


class TerminationHandler:
    """Makes SIGTERM and SIGHUP cancel a command, as Ctrl-C does.

    A later `add_stop_signal_handlers` replaces the handler of SIGTERM.
    """

    def __init__(self) -> None:
        self.exit_code: int | None = None
        """128 plus the signal number, once a signal has arrived."""

    async def run_cancellable[T](self, command: Awaitable[T]) -> T:
        """Return the result of `command`.

        A signal cancels `command`, and exits the process after `_FORCED_EXIT_SECONDS` at most.
        """
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task

        def handle_signal(signal_number: int, _frame: object) -> None:
            if self.exit_code:  # A closed terminal and `timeout` both send their signal twice.
                return
            self.exit_code = 128 + signal_number
            # A command that is blocked on stdin or on a full pipe never receives the cancellation.
            exit_timer = threading.Timer(_FORCED_EXIT_SECONDS, os._exit, [self.exit_code])
            exit_timer.daemon = True
            exit_timer.start()
            if not task.done():
                loop.call_soon_threadsafe(task.cancel)

        # The loop's own signal handlers would not run while the loop is blocked.
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(signal_number) == signal.SIG_DFL:  # `nohup` ignores SIGHUP.
                signal.signal(signal_number, handle_signal)
        return await command
