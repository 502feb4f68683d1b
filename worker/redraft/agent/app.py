"""The public API for declaring an app: a typed state, and the actions that a model may call."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, get_type_hints, overload

import docstring_parser
from pydantic import BaseModel, ConfigDict, TypeAdapter, create_model

from redraft.model import Tool
from redraft.protocol.formats import Format
from redraft.protocol.messages import Message
from redraft.runtime.user_code import mark_inline_call

Summariser = Callable[[str, Sequence[Message]], str | Awaitable[str]]

_MAX_VIEW_CHARS = 3000


class EditFunction(Protocol):
    async def __call__(
        self,
        text: str,
        instruction: str,
        part: tuple[int, int] | None = None,
        *,
        format: Format | None = None,
        guide: str | None = None,
        keep: Sequence[str] | None = None,
    ) -> str:
        """Apply `instruction` to `text` as one editing step, and return the new text.

        If `part` is set, only that slice of `text` is edited and returned. `format`, `guide` and
        `keep` default to the values in the job's request.
        """


@dataclass(frozen=True)
class Context:
    """Passed to each parameter of an action that is annotated with this type."""

    key: str
    """An idempotency key for external writes. The key is stable across reruns of the call."""
    job_id: str
    session: str | None
    metadata: dict[str, Any]
    notes: dict[str, Any]
    """JSON that is stored with the state, but is shown neither to the model nor in results."""
    edit: EditFunction


class Action:
    """An app's function, with the tool definition and the argument model from its signature.

    `confirm` and `timeout_seconds` are the options of `App.action`. The first parameter (the state)
    and any `Context` parameters are hidden from the model.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        confirm: bool | Callable[..., Any],
        timeout_seconds: float | None,
    ) -> None:
        self.function = function
        self.confirm = confirm
        self.timeout_seconds = timeout_seconds
        self.context_parameter_names: list[str] = []
        name = function.__name__
        type_hints = get_type_hints(function, include_extras=True)
        parameters = list(inspect.signature(function).parameters.values())
        if not parameters:
            raise TypeError(f"action {name} must take the state as its first parameter")
        fields: dict[str, Any] = {}
        for parameter in parameters[1:]:
            if parameter.name not in type_hints:
                raise TypeError(f"parameter {parameter.name} of action {name} needs a type hint")
            if type_hints[parameter.name] is Context:
                self.context_parameter_names.append(parameter.name)
            else:
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[parameter.name] = type_hints[parameter.name], default
        # Small models pass arguments even to an action without parameters, so ignore extra keys.
        self.arguments_model: type[BaseModel] = create_model(
            name, __config__=ConfigDict(extra="forbid" if fields else "ignore"), **fields
        )
        self.tool = _build_tool(function, self.arguments_model)


def _build_tool(function: Callable[..., Any], arguments_model: type[BaseModel]) -> Tool:
    """Return the tool definition from the docstring of `function` and `arguments_model`."""
    docstring = docstring_parser.parse(function.__doc__ or "")
    schema = arguments_model.model_json_schema()
    properties = schema["properties"]
    for parameter in docstring.params:
        if parameter.arg_name in properties:
            properties[parameter.arg_name]["description"] = parameter.description
    for subschema in (schema, *properties.values()):
        subschema.pop("title", None)
    return Tool(function.__name__, (docstring.description or "").strip(), schema)


class App[S]:
    """A type of state, and the actions with which a model may read and change it.

    `state` is a pydantic model class or a dataclass. `role` and `info` start the system prompt.
    `view` describes a state to the model. `text` returns the text in a state whose changes are
    published as revisions. `window_tokens` bounds the session history in the prompt.
    """

    def __init__(
        self,
        name: str,
        state: type[S],
        *,
        role: str = "You help the user by calling actions.",
        info: str = "",
        view: Callable[[S], str] | None = None,
        text: Callable[[S], str] | None = None,
        window_tokens: int = 3000,
    ) -> None:
        self.name = name
        self.state_adapter = TypeAdapter(state)
        self.role = role
        self.info = info
        self.window_tokens = window_tokens
        self.actions: dict[str, Action] = {}
        self.custom_summariser: Summariser | None = None
        self._view_function = view
        self._text_function = text

    @overload
    def action[F: Callable[..., Any]](self, function: F, /) -> F: ...

    @overload
    def action[F: Callable[..., Any]](
        self, /, *, confirm: bool | Callable[..., Any] = False, timeout: float | None = 30
    ) -> Callable[[F], F]: ...

    def action[F: Callable[..., Any]](
        self,
        function: F | None = None,
        /,
        *,
        confirm: bool | Callable[..., Any] = False,
        timeout: float | None = 30,
    ) -> F | Callable[[F], F]:
        """Declare a function that takes the state, changes it in place, and returns a result.

        With `confirm`, the call is pending until the application approves it. If `confirm` is a
        function, it takes the state and the action's arguments, and returns the question to ask.
        `timeout` is in seconds.
        """

        def register_action(function: F) -> F:
            if function.__name__ in self.actions:
                raise ValueError(f"app {self.name} already has an action {function.__name__}")
            self.actions[function.__name__] = Action(function, confirm, timeout)
            return function

        return register_action(function) if function else register_action

    def summariser(self, function: Summariser) -> Summariser:
        """Declare `function(summary, messages)`, which replaces the model for summaries."""
        self.custom_summariser = function
        return function

    def describe_state(self, state_json: str) -> str:
        """Return the result of `view`, or else `state_json`, truncated for the prompt."""
        description = state_json
        if self._view_function:
            with mark_inline_call(f"the view of app {self.name!r}"):
                description = self._view_function(self.state_adapter.validate_json(state_json))
        return truncate_text(description, _MAX_VIEW_CHARS)

    def extract_text(self, state: S) -> str | None:
        """Return the text in `state` that has revisions, or None if the app has no `text`."""
        if not self._text_function:
            return None
        with mark_inline_call(f"the text of app {self.name!r}"):
            return self._text_function(state)

    def dump_state(self, state: S) -> str:
        """Return `state` as JSON, with its fields' aliases as keys."""
        # A serialization warning would quote the state in the worker's log.
        return self.state_adapter.dump_json(state, by_alias=True, warnings=False).decode()


def truncate_text(text: str, max_chars: int) -> str:
    """Return the first `max_chars` of `text`, followed by the number of characters omitted."""
    if len(text) <= max_chars:
        return text
    return f"{text[:max_chars]}… [{len(text) - max_chars} more characters]"
