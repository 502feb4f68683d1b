"""Runs one action on a copy of the state. Any failure becomes the `error` of its outcome.

The model reads these error messages, so their wording is part of the prompt.

An action is a function of an app that the model calls as a tool. The state is the app's data. The
notes are JSON that actions store with the state, and that the model never sees.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from redraft.agent.app import Action, App, Context, truncate_text
from redraft.protocol.errors import format_validation_error
from redraft.protocol.messages import ToolCall
from redraft.protocol.results import Notice
from redraft.runtime import user_code

_MAX_RESULT_CHARS = 4000
_UNKNOWN_OUTCOME_HINT = (
    "The state is unchanged, but the action may have taken effect elsewhere. Do not call it again. "
    "Tell the user that you cannot tell whether it worked."
)


@dataclass(slots=True)
class ActionOutcome:
    """The result and the changes of one action call. The field names are a stored format."""

    result: Any = None
    error: str | None = None
    may_have_run: bool = False
    """Whether the action may have had external effects, despite `error`."""
    question: str | None = None
    """The question for the user, if the call needs confirmation and has not run."""
    state: str | None = None
    notes: str | None = None
    """`state` and `notes` are JSON. Each is None if its value is unchanged."""
    text: str | None = None
    """The app's new text, or None if the text is unchanged."""
    unedited: list[Notice] = field(default_factory=list)
    doubts: list[Notice] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    """`unedited`, `doubts` and `models` come from the action's calls of `Context.edit`."""

    def format_for_model(self) -> str:
        """Return the content of the tool message."""
        if self.may_have_run:  # After a plain error, the model would call the action again.
            return f"Outcome unknown: {self.error}. {_UNKNOWN_OUTCOME_HINT}"
        if self.error:
            return f"Error: {self.error}"
        result = "Done." if self.result is None else self.result
        content = result if isinstance(result, str) else to_json(result).decode()
        if self.unedited:
            content += f" Passages that could not be edited: {len(self.unedited)}."
        return content


async def run_action(
    app: App[Any],
    call: ToolCall,
    state_json: str,
    context: Context,
    max_state_bytes: int,
    *,
    is_approved: bool,
) -> ActionOutcome:
    """Run the action `call.name`, or return its confirmation question if approval is needed.

    `is_approved` is whether the application has confirmed the call. The outcome is an error if the
    new state's JSON exceeds `max_state_bytes`. The action may mutate `context.notes`.
    """
    action = app.actions.get(call.name)
    if action is None:
        return ActionOutcome(
            error=f"there is no action {call.name[:60]!r}; use {', '.join(app.actions)}"
        )
    try:
        arguments = dict(action.arguments_model.model_validate_json(call.arguments or "{}"))
    except ValidationError as error:
        return ActionOutcome(error=f"bad arguments: {format_validation_error(error)}")
    arguments |= dict.fromkeys(action.context_parameter_names, context)
    needs_confirmation = bool(action.confirm) and not is_approved
    try:
        if needs_confirmation:
            question = await _build_question(app, action, call, state_json, arguments)
            return ActionOutcome(question=question)
        return await _apply_action(app, action, state_json, context, arguments, max_state_bytes)
    except user_code.UserCodeTimeout as error:
        return ActionOutcome(error=f"the action {error}", may_have_run=not needs_confirmation)
    except user_code.UserCodeError as error:
        return ActionOutcome(error=truncate_text(str(error), _MAX_RESULT_CHARS))
    except Exception as error:
        return ActionOutcome(
            error=truncate_text(user_code.format_exception(error), _MAX_RESULT_CHARS)
        )


async def _call_with_timeout(
    action: Action, function: Callable[..., Any], state: object, arguments: dict[str, Any]
) -> Any:
    """Call `function` (`action.function` or `action.confirm`) within the action's timeout."""
    return await user_code.call_function(
        f"action {action.tool.name!r}",
        action.timeout_seconds,
        partial(function, state, **arguments),
    )


async def _build_question(
    app: App[Any], action: Action, call: ToolCall, state_json: str, arguments: dict[str, Any]
) -> str:
    """Return the result of `action.confirm` if it is callable, or else a generic question."""
    if not callable(action.confirm):
        return f"Confirm {call.name} {call.arguments}?"
    state = app.state_adapter.validate_json(state_json)
    question = await _call_with_timeout(action, action.confirm, state, arguments)
    return truncate_text(str(question), _MAX_RESULT_CHARS)


async def _apply_action(
    app: App[Any],
    action: Action,
    state_json: str,
    context: Context,
    arguments: dict[str, Any],
    max_state_bytes: int,
) -> ActionOutcome:
    """Call the action on a copy of the state, and return its result and its changes.

    The action's own exceptions propagate. If its result or its changes cannot be stored, the
    outcome has an `error` and `may_have_run`, and no changes.
    """
    state = app.state_adapter.validate_json(state_json)
    old_notes_json, old_text = to_json(context.notes), app.extract_text(state)
    return_value = await _call_with_timeout(action, action.function, state, arguments)
    try:
        outcome = ActionOutcome(_to_bounded_json_value(return_value))
        if (new_state_json := app.dump_state(state)) != state_json:
            if len(new_state_json.encode()) > max_state_bytes:
                raise ValueError(f"the state would be over its limit of {max_state_bytes} bytes")
            # A stored state that cannot be parsed would fail every later turn of the session.
            app.state_adapter.validate_json(new_state_json)
            outcome.state = new_state_json
            if (new_text := app.extract_text(state)) != old_text:
                outcome.text = new_text
        if (new_notes_json := to_json(context.notes)) != old_notes_json:
            outcome.notes = new_notes_json.decode()
    except Exception as error:
        message = f"it ran, but what it left could not be kept: {user_code.format_exception(error)}"
        return ActionOutcome(error=truncate_text(message, _MAX_RESULT_CHARS), may_have_run=True)
    return outcome


def _to_bounded_json_value(value: object) -> Any:
    """Return `value` as plain JSON data, or as truncated JSON text if it is over the limit."""
    json_text = to_json(value, fallback=str, inf_nan_mode="null").decode()
    if len(json_text) > _MAX_RESULT_CHARS:
        return truncate_text(json_text, _MAX_RESULT_CHARS)
    return from_json(json_text)
