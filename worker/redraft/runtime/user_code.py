"""Loads and calls user code: the actions of apps, and the steps and checks of plugins."""

import asyncio
import inspect
import math
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from pydantic import ValidationError
lazy from anyio import CapacityLimiter, to_thread

from redraft.protocol.errors import JobError, SetupError, format_validation_error
from redraft.protocol.field_types import replace_lone_surrogates
from redraft.runtime.imports import make_imports_eager

_CANCELLATION_GRACE_SECONDS = 1


class TaskOwner(NamedTuple):
    """The job and the user function on whose behalf an asyncio task runs."""

    job_id: str
    description: str
    """The function's name in error messages."""


current_job_id: ContextVar[str] = ContextVar("job_id", default="")
prefers_working_directory = ContextVar("prefers_working_directory", default=False)
"""Whether modules in the working directory take precedence over installed packages."""
_current_owner: ContextVar[TaskOwner | None] = ContextVar("owner", default=None)
_owners_by_task: WeakKeyDictionary[asyncio.Task[Any], TaskOwner] = WeakKeyDictionary()


class UserCodeTimeout(Exception):
    """A user function exceeded its timeout. It may have had side effects, or still be running."""


class UserCodeError(Exception):
    """A user function raised an exception, which is in `__cause__`."""


def load_object[T](reference: str | T, expected_type: type[T]) -> T:
    """Import the object that `reference` names as `module:name`. Return a non-string unchanged.

    Raise `SetupError` if the import fails or the object is not an `expected_type`. An import also
    turns lazy imports off, and may add the working directory to `sys.path`.
    """
    if not isinstance(reference, str):
        return reference
    make_imports_eager()
    type_name = expected_type.__name__
    module_name = reference.partition(":")[0]
    try:
        _extend_import_path(module_name.partition(".")[0])
        loaded_object = resolve_name(reference)
    except Exception as error:
        message = f"cannot load {type_name.lower()} {reference}: {format_exception(error)}"
        raise SetupError(message) from None
    if not isinstance(loaded_object, expected_type):
        raise SetupError(f"{reference} is not a redraft.{type_name}; the format is module:name")
    return loaded_object


def _extend_import_path(package_name: str) -> None:
    """Add the working directory to `sys.path`.

    The directory is prepended if `prefers_working_directory` is set. Otherwise it is appended, and
    only if `package_name` is not installed.
    """
    if (directory := str(Path.cwd())) in sys.path:
        return
    if prefers_working_directory.get():
        sys.path.insert(0, directory)
    elif package_name not in sys.modules and find_spec(package_name) is None:
        sys.path.append(directory)


async def call_function(
    description: str, timeout_seconds: float | None, function: Callable[[], Any]
) -> Any:
    """Return the result of a sync or async `function`, which errors refer to by `description`.

    Raise `UserCodeTimeout` after `timeout_seconds`, and `UserCodeError` if the function raises.

    A `timeout_seconds` of None means no timeout. On a timeout an async function is cancelled, but a
    sync function continues in its thread.
    """
    # A separate task can be abandoned, and a CancelledError inside it does not cancel the job.
    token = _current_owner.set(TaskOwner(current_job_id.get(), description))
    task = asyncio.create_task(_run_function(function))
    _current_owner.reset(token)
    try:
        await asyncio.wait([task], timeout=timeout_seconds)
    finally:
        if has_timed_out := task.cancel():
            task.add_done_callback(_discard_exception)
            await asyncio.wait([task], timeout=_CANCELLATION_GRACE_SECONDS)
    if task.done() and not (task.cancelled() or task.exception()):
        return task.result()
    if has_timed_out:
        raise UserCodeTimeout(f"took longer than {timeout_seconds:g} s")
    try:
        return task.result()
    except (Exception, asyncio.CancelledError) as error:
        raise UserCodeError(format_exception(error)) from error


def _discard_exception(task: asyncio.Task[Any]) -> None:
    """Retrieve an abandoned task's exception, so that asyncio does not log it."""
    if not task.cancelled():
        task.exception()


async def _run_function(function: Callable[[], Any]) -> Any:
    """Return the result of `function`, which is awaited if async, and otherwise run in a thread.

    A `BaseException` that would stop the worker, such as `SystemExit`, becomes a `RuntimeError`.
    The thread count is unlimited, so that the timeout includes no wait for a free thread.
    """
    try:
        if inspect.iscoroutinefunction(function):
            return await function()
        limiter = CapacityLimiter(math.inf)
        result = await to_thread.run_sync(function, abandon_on_cancel=True, limiter=limiter)
        return await result if inspect.isawaitable(result) else result
    except Exception, asyncio.CancelledError, GeneratorExit:
        raise
    except BaseException as error:
        # An agent's model reads this message as an action's result, so its wording is fixed.
        raise RuntimeError(f"it tried to end the worker with {format_exception(error)}") from None


def format_exception(error: BaseException) -> str:
    """Return `<type name>: <message>`, in a form that can be encoded as UTF-8."""
    message = format_validation_error(error) if isinstance(error, ValidationError) else str(error)
    # An agent's model reads this text, so it must not depend on the internal subclass of JobError.
    error_class = JobError if isinstance(error, JobError) else type(error)
    return f"{error_class.__name__}: {replace_lone_surrogates(message)}"


@contextmanager
def mark_inline_call(description: str) -> Iterator[None]:
    """Set the current task's owner to `description` while the block calls sync user code."""
    if task := asyncio.current_task():
        _owners_by_task[task] = TaskOwner(current_job_id.get(), description)
    try:
        yield
    finally:
        if task:
            _owners_by_task.pop(task, None)


def track_task_owners(loop: asyncio.AbstractEventLoop) -> None:
    """Record the owner of each task that runs user code, or that user code creates.

    Installs a task factory on `loop`. Does nothing if `loop` already has one.
    """
    if loop.get_task_factory() is None:
        loop.set_task_factory(_create_owned_task)


def _create_owned_task[T](
    loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T], **options: Any
) -> asyncio.Task[T]:
    task = asyncio.Task(coroutine, loop=loop, **options)
    if owner := _current_owner.get():
        _owners_by_task[task] = owner
    return task


def get_task_owner(task: asyncio.Task[Any] | None) -> TaskOwner | None:
    """Return the owner of `task`, or None if it runs no user code."""
    return _owners_by_task.get(task) if task else None
