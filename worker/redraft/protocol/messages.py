"""The chat messages in prompts, results and sessions. The field names are a stored format."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

_OMIT_IF_EMPTY = Field(exclude_if=lambda value: not value)


@dataclass(slots=True, frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """The model's raw text, which may not be valid JSON."""
    extra: Annotated[Any, _OMIT_IF_EMPTY] = None
    """Opaque data that must be sent back to the provider with the call."""


@dataclass(slots=True, frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    calls: Annotated[tuple[ToolCall, ...], _OMIT_IF_EMPTY] = ()
    call_id: Annotated[str, _OMIT_IF_EMPTY] = ""
    """For a `tool` message, the id of the corresponding call."""
    extra: Annotated[Any, _OMIT_IF_EMPTY] = None
