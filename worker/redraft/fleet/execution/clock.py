"""Measures the running time that counts towards a job's `timeout`."""

import asyncio
import time
from collections.abc import Callable

_MIN_TIMER_SECONDS = 0.02


class JobClock:
    """A stopwatch that is paused until `start`, and while any task of the job waits for the fleet.

    Pauses nest. Time since the last `commit` is provisional, and `roll_back` discards it.
    """

    __slots__ = (
        "_accumulated_seconds",
        "_committed_seconds",
        "_pause_count",
        "_resumed_at",
        "_timeout_timer",
        "is_started",
    )

    def __init__(self) -> None:
        self.is_started = False
        self._accumulated_seconds = 0.0
        """The running time up to `_resumed_at`."""
        self._committed_seconds = 0.0
        self._resumed_at = 0.0
        self._pause_count = 1
        self._timeout_timer: asyncio.TimerHandle | None = None

    @property
    def elapsed_seconds(self) -> float:
        """The running time of all of the job's executions."""
        if self._pause_count:
            return self._accumulated_seconds
        return self._accumulated_seconds + (time.monotonic() - self._resumed_at)

    def start(
        self, elapsed_seconds: float, timeout_seconds: float, on_timeout: Callable[[], None]
    ) -> None:
        """Count from `elapsed_seconds`, and call `on_timeout` on reaching `timeout_seconds`."""
        self.is_started = True
        self._accumulated_seconds = self._committed_seconds = elapsed_seconds
        self.resume()
        self._check_timeout(timeout_seconds, on_timeout)

    def stop(self) -> None:
        """Pause the clock permanently, and cancel the timeout."""
        self.pause()
        if self._timeout_timer:
            self._timeout_timer.cancel()

    def pause(self) -> None:
        self._accumulated_seconds = self.elapsed_seconds
        self._pause_count += 1

    def resume(self) -> None:
        self._pause_count -= 1
        if not self._pause_count:
            self._resumed_at = time.monotonic()

    def commit(self) -> None:
        """Make the current `elapsed_seconds` the value that `roll_back` restores."""
        self._committed_seconds = self.elapsed_seconds

    def roll_back(self) -> None:
        """Discard the time since the last `commit`, which a rate limit or an outage consumed."""
        self._accumulated_seconds = self._committed_seconds
        self._resumed_at = time.monotonic()

    def _check_timeout(self, timeout_seconds: float, on_timeout: Callable[[], None]) -> None:
        """Call `on_timeout` if `timeout_seconds` have elapsed, or else schedule the next check."""
        remaining_seconds = timeout_seconds - self.elapsed_seconds
        if remaining_seconds <= 0:
            on_timeout()
            return
        delay_seconds = max(remaining_seconds, _MIN_TIMER_SECONDS)
        self._timeout_timer = asyncio.get_running_loop().call_later(
            delay_seconds, self._check_timeout, timeout_seconds, on_timeout
        )
