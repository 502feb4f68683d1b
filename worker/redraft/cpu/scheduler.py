"""Schedules the CPU-bound work of jobs, so that large inputs do not delay small inputs.

Work on a small input runs on the event loop. It runs immediately if its job has used little CPU
time. Otherwise the job needs a time slice, and one slice is granted per iteration of the loop.

Work on a large input runs in a thread. Each size class runs one thread at a time. Work therefore
waits only for work of a similar size, few threads compete with the loop for the GIL, and only one
of the largest inputs is being parsed at any time.

In both queues, the job that has used less CPU time has priority.

A time slice is permission to work on the loop for `_SLICE_SECONDS`. A size class is a range of
input lengths, bounded by `_SIZE_CLASS_LIMITS_CHARS`.
"""

import asyncio
from bisect import bisect_right
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property
from time import monotonic
from weakref import WeakKeyDictionary

from redraft.cpu.priority_lock import PriorityLock
from redraft.cpu.threads import start_cancellable_thread

# An input runs on the event loop if it is below its job's size limit.
_MAX_INLINE_CHARS = 10_000
"""A job's initial size limit."""
_MAX_SLICED_INLINE_CHARS = 3000
"""The size limit of a job that needs time slices."""
_MIN_THREAD_CHARS = 500
"""The lowest possible size limit."""
_MAX_INLINE_SECONDS = 0.01
"""A call that blocks the loop beyond this duration lowers its job's size limit."""
_UNSCHEDULED_SECONDS, _UNSCHEDULED_CHARS = 0.01, 10_000
"""A job needs time slices once its work has exceeded both thresholds."""
_SLICE_SECONDS = 0.003
_MAX_PENALTY_SECONDS = 1.0
"""The maximum delay that a job's CPU usage adds to its queue priority."""
_SIZE_CLASS_LIMITS_CHARS = (8_000, 64_000, 512_000)
_EXPECTED_SECONDS_PER_CHARACTER = 20e-6
"""A thread that exceeds this time per character stops blocking the queue of its size class."""


class _CpuAccount:
    """The CPU usage of one job, shared by all of its tasks."""

    def __init__(self, inline_limit_chars: int) -> None:
        self.cpu_seconds = 0.0
        self.processed_chars = 0
        self.slice_deadline = 0.0
        self.inline_limit_chars = inline_limit_chars

    @property
    def needs_time_slices(self) -> bool:
        return self.cpu_seconds > _UNSCHEDULED_SECONDS and self.processed_chars > _UNSCHEDULED_CHARS

    @property
    def priority(self) -> float:
        """The job's sort key in a queue: the arrival time plus a penalty for CPU time used."""
        return monotonic() + min(self.cpu_seconds, _MAX_PENALTY_SECONDS)

    # With these two locks, a job has at most one task in each of the shared queues.

    @cached_property
    def slice_lock(self) -> asyncio.Lock:
        return asyncio.Lock()

    @cached_property
    def thread_lock(self) -> asyncio.Lock:
        return asyncio.Lock()


class _SharedQueues:
    """The time-slice queue of one event loop, and its thread queue for each size class."""

    def __init__(self) -> None:
        self.slice_queue = PriorityLock()
        self.size_class_queues = [PriorityLock() for _ in range(len(_SIZE_CLASS_LIMITS_CHARS) + 1)]


_current_account: ContextVar[_CpuAccount | None] = ContextVar("cpu_account", default=None)
_queues_by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, _SharedQueues] = WeakKeyDictionary()


def start_cpu_account() -> None:
    """Create a `_CpuAccount` that the current task shares with the tasks that it creates."""
    _current_account.set(_CpuAccount(_MAX_INLINE_CHARS))


async def run_cpu_bound[T](input_chars: int, function: Callable[[], T]) -> T:
    """Return the result of `function`, whose input has `input_chars` characters.

    Cancelling the caller stops `function`: see `start_cancellable_thread`. A caller without an
    account, such as an HTTP request, has no time slices, so its size limit is `_MIN_THREAD_CHARS`.

    Below the job's size limit, `function` runs on the event loop and cannot be cancelled. Otherwise
    it runs in a thread. Its duration is charged to the job's account.
    """
    account = _current_account.get() or _CpuAccount(_MIN_THREAD_CHARS)
    if account.needs_time_slices:
        account.inline_limit_chars = min(account.inline_limit_chars, _MAX_SLICED_INLINE_CHARS)
        await wait_for_time_slice()
    account.processed_chars += input_chars
    if input_chars >= account.inline_limit_chars:
        return await _run_in_thread(account, input_chars, function)
    started_at = monotonic()
    result = function()
    elapsed_seconds = monotonic() - started_at
    account.cpu_seconds += elapsed_seconds
    if elapsed_seconds > _MAX_INLINE_SECONDS:  # This job's text is slow for its size.
        account.inline_limit_chars = max(_MIN_THREAD_CHARS, input_chars // 2)
    return result


async def wait_for_time_slice() -> None:
    """Yield to other jobs if the current job's time slice has expired.

    Returns immediately if there is no current job, or if the job does not need time slices yet.
    """
    account = _current_account.get()
    if not (account and account.needs_time_slices) or monotonic() < account.slice_deadline:
        return
    async with account.slice_lock:
        if monotonic() >= account.slice_deadline:
            async with _get_queues().slice_queue.acquire(account.priority):
                await asyncio.sleep(0)
            account.slice_deadline = monotonic() + _SLICE_SECONDS


async def _run_in_thread[T](account: _CpuAccount, input_chars: int, function: Callable[[], T]) -> T:
    """Run `function` in a thread once its size class is free, and charge its time to `account`.

    The size class is released when `function` returns or exceeds its expected duration.
    """
    size_class_queue = _get_queues().size_class_queues[
        bisect_right(_SIZE_CLASS_LIMITS_CHARS, input_chars)
    ]
    async with account.thread_lock:
        future = None
        try:
            async with size_class_queue.acquire(account.priority):
                started_at, future = monotonic(), start_cancellable_thread(function)
                await asyncio.wait([future], timeout=input_chars * _EXPECTED_SECONDS_PER_CHARACTER)
            return await future
        finally:
            if future:
                future.cancel()
                account.cpu_seconds += monotonic() - started_at


def _get_queues() -> _SharedQueues:
    loop = asyncio.get_running_loop()
    return _queues_by_loop.get(loop) or _queues_by_loop.setdefault(loop, _SharedQueues())
