"""Runs functions in threads that can be cancelled preemptively."""

import asyncio
import contextvars
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
lazy import ctypes

_INTERRUPT_INTERVAL_SECONDS = 0.02


class _Interrupt(SystemExit):
    """Raised in a thread whose call was cancelled. `except Exception` does not catch it.

    If raised just after the call has returned, the exception ends the thread. `threading` prints
    no traceback for a `SystemExit`.
    """


class _UnraisableInterruptFilter:
    """A `sys.unraisablehook` that drops `_Interrupt`, and passes other errors to `next_hook`.

    An exception cannot propagate from `__del__` or a weakref callback. Python discards an
    `_Interrupt` raised in such a finalizer, and the default hook prints "Exception ignored".
    """

    def __init__(self, next_hook: Callable[[sys.UnraisableHookArgs], object]) -> None:
        self._next_hook = next_hook

    def __call__(self, hook_arguments: sys.UnraisableHookArgs) -> None:
        if hook_arguments.exc_type is not _Interrupt:
            self._next_hook(hook_arguments)


def start_cancellable_thread[T](function: Callable[[], T]) -> asyncio.Future[T]:
    """Call `function` in a new thread. Cancelling the future raises an exception in that thread.

    Like `KeyboardInterrupt`, the exception can occur between any two bytecodes, so `function` must
    keep shared state consistent. A native call is not interrupted, so its input must be bounded.
    """
    result_future: Future[T] = Future()
    thread = threading.Thread(
        target=_run_until_interrupted,
        args=(function, result_future),
        name="redraft-cpu",
        daemon=True,
        context=contextvars.copy_context(),
    )
    result_future.set_running_or_notify_cancel()
    thread.start()

    def interrupt_if_cancelled(future: asyncio.Future[T]) -> None:
        if future.cancelled():
            if not isinstance(sys.unraisablehook, _UnraisableInterruptFilter):
                sys.unraisablehook = _UnraisableInterruptFilter(sys.unraisablehook)
            threading.Thread(target=_interrupt_thread, args=(thread,), daemon=True).start()

    future = asyncio.wrap_future(result_future)
    future.add_done_callback(interrupt_if_cancelled)
    return future


def _run_until_interrupted[T](function: Callable[[], T], result_future: Future[T]) -> None:
    with suppress(_Interrupt):
        _store_outcome(function, result_future)


def _store_outcome[T](function: Callable[[], T], result_future: Future[T]) -> None:
    """Call `function`, and set its result or exception on `result_future`, except `_Interrupt`."""
    try:
        result_future.set_result(function())
    except _Interrupt:
        raise
    except BaseException as error:  # A panic in a Rust extension is not an `Exception`.
        result_future.set_exception(error)


def _interrupt_thread(thread: threading.Thread) -> None:
    """Raise `_Interrupt` in `thread` until the thread ends. A finalizer can swallow the error."""
    raise_in_thread = ctypes.pythonapi.PyThreadState_SetAsyncExc
    while thread.is_alive() and (thread_id := thread.ident):
        c_arguments = ctypes.c_ulong(thread_id), ctypes.py_object(_Interrupt)
        if _is_interruptible(thread_id):
            raise_in_thread(*c_arguments)
        thread.join(_INTERRUPT_INTERVAL_SECONDS)


def _is_interruptible(thread_id: int) -> bool:
    """Return whether thread `thread_id` is in its function, outside imports and the hook filter.

    An interrupted import can leave a package partially initialized for the whole process.
    """
    frame = sys._current_frames().get(thread_id)  # noqa: SLF001
    code_objects = [frame.f_code for frame, _ in traceback.walk_stack(frame)] if frame else []
    return (
        _store_outcome.__code__ in code_objects
        and _UnraisableInterruptFilter.__call__.__code__ not in code_objects
        and all(code.co_name != "<module>" for code in code_objects)
    )
