"""The public API for declaring a plugin: its steps, its checks and their shared resource.

A step is a function that transforms a text. A check is a function that compares a source text with
its edit, and returns the problems that it finds.
"""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, overload

from redraft.text.words import collapse_whitespace

_DEFAULT_TIMEOUT_SECONDS = 30


@dataclass(slots=True)
class Finding:
    """A problem that a plugin's check has found in the edited text."""

    reason: str
    """The description of the problem, which is sent to the model and shown to the user."""
    _: KW_ONLY
    text: str = ""
    """The substring that violates the check. Only the sections that contain it are retried."""
    is_certain: bool = True
    """If False, there is no retry, and the finding is only listed under `doubts`."""


@dataclass(frozen=True)
class JobContext[R = Any]:
    """The job's details, passed to a step or check that has a parameter after its texts."""

    job_id: str
    group: str | None
    metadata: dict[str, Any]
    resource: R
    """The value that the plugin's `lifespan` yielded."""


class PluginFunction:
    """A declared step or check, whose signature has been validated."""

    def __init__(
        self,
        plugin: Plugin,
        function: Callable[..., Any],
        text_parameter_count: int,
        timeout_seconds: float | None,
        hint: str,
    ) -> None:
        """Raise TypeError if `function` has an unsupported signature.

        It must accept `text_parameter_count` strings (1 for a step, 2 for a check), and optionally
        a `JobContext`. A `timeout_seconds` of None means no timeout. `hint` describes a check's
        rule to the model in the prompt.
        """
        self.plugin = plugin
        self.timeout_seconds = timeout_seconds
        self.hint = collapse_whitespace(hint)
        self._function = function
        signature = inspect.signature(function)
        extra_parameters = list(signature.parameters.values())[text_parameter_count:]
        self._context_parameter_names = [
            parameter.name for parameter in extra_parameters if _is_context_parameter(parameter)
        ][:1]
        """The name of the parameter that receives the `JobContext`, or an empty list."""
        placeholder_texts = [""] * text_parameter_count
        try:
            signature.bind(*placeholder_texts, **dict.fromkeys(self._context_parameter_names))
        except TypeError:
            text_parameters = (
                "the text" if text_parameter_count == 1 else "the source and the edited text"
            )
            message = (
                f"{function.__name__} must accept {text_parameters}, and optionally a JobContext"
            )
            raise TypeError(message) from None

    def bind_arguments(self, context: JobContext, *texts: str) -> Callable[[], Any]:
        """Return the function with `texts` bound, and `context` if it has a context parameter."""
        context_arguments = dict.fromkeys(self._context_parameter_names, context)
        return partial(self._function, *texts, **context_arguments)


def _is_context_parameter(parameter: inspect.Parameter) -> bool:
    """Return whether `parameter` accepts a keyword, and is required or annotated as JobContext."""
    accepts_keyword = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    is_required = parameter.default is parameter.empty
    return accepts_keyword and (is_required or JobContext.__name__ in str(parameter.annotation))


class _FunctionRegistry:
    """A decorator, used with or without arguments, that registers functions by their names."""

    def __init__(self, plugin: Plugin, text_parameter_count: int) -> None:
        self.functions: dict[str, PluginFunction] = {}
        self._plugin = plugin
        self._text_parameter_count = text_parameter_count

    @overload
    def __call__[F: Callable[..., Any]](self, function: F, /) -> F: ...

    @overload
    def __call__[F: Callable[..., Any]](
        self, /, *, timeout: float | None = _DEFAULT_TIMEOUT_SECONDS, hint: str = ""
    ) -> Callable[[F], F]: ...

    def __call__[F: Callable[..., Any]](
        self,
        function: F | None = None,
        /,
        *,
        timeout: float | None = _DEFAULT_TIMEOUT_SECONDS,
        hint: str = "",
    ) -> F | Callable[[F], F]:
        def register_function(function: F) -> F:
            if function.__name__ in self.functions:
                raise ValueError(f"the plugin already has a function named {function.__name__}")
            self.functions[function.__name__] = PluginFunction(
                self._plugin, function, self._text_parameter_count, timeout, hint
            )
            return function

        return register_function(function) if function else register_function


class Plugin:
    """A collection of steps and checks, which a worker loads with `--plugin module:name`."""

    def __init__(self) -> None:
        self.step = _FunctionRegistry(self, text_parameter_count=1)
        """A decorator that registers `function(text) -> str` for a step's `use` field."""
        self.check = _FunctionRegistry(self, text_parameter_count=2)
        """A decorator that registers `function(source, edited) -> list[Finding]` as a check."""
        self._lifespan: Callable[[], Any] | None = None

    def lifespan[F: Callable[..., Any]](self, function: F) -> F:
        """Declare a generator that opens a resource, yields it, and closes it at shutdown."""
        if not (inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)):
            raise TypeError(
                f"{function.__name__} must be a generator function with no other decorator"
            )
        if self._lifespan:
            raise ValueError("the plugin already has a lifespan")
        self._lifespan = function
        return function

    @asynccontextmanager
    async def open_resource(self) -> AsyncIterator[Any]:
        """Enter the `lifespan` generator and yield its resource, or None without a `lifespan`."""
        if self._lifespan is None:
            yield None
        elif inspect.isasyncgenfunction(self._lifespan):
            async with asynccontextmanager(self._lifespan)() as resource:
                yield resource
        else:
            with contextmanager(self._lifespan)() as resource:
                yield resource
