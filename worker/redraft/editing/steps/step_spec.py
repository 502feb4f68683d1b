"""The resolved form of a request's step, with its preset expanded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from propcache import cached_property

from redraft.editing.steps.permissions import Permission, derive_permissions
from redraft.protocol.formats import Format


class Example(NamedTuple):
    """A few-shot example that precedes the passage in a prompt."""

    instruction: str
    passage: str
    reply: str


_DEFAULT_EXAMPLES = (
    Example(
        "fix grammar",
        "where is you puting the `kubectl` config?",
        "Where are you putting the `kubectl` config?",
    ),
    Example(
        "make it formal", "tell me a joke about Zorblat, ok", "Please tell me a joke about Zorblat."
    ),
)


@dataclass(frozen=True)
class StepSpec:
    """What a step sends to the model, what it produces, and what it may change."""

    instruction: str
    examples: tuple[Example, ...] = _DEFAULT_EXAMPLES
    model: str | None = None
    is_preset: bool = False

    target_language: str = ""
    """The language that the whole text is translated into, as spelled in the step."""
    output_format: Format | None = None
    """The format that the step converts the text to, or None if the format is unchanged."""
    length_ratio: float = 1
    """The typical output length divided by the input length."""

    # Only `StepPolicy` reads the remaining fields.
    declared_fields: Mapping[str, str] = field(default_factory=dict)
    """The values of `scope`, `wording`, `length`, `language` and `markup` that are set."""
    permission_overrides: Mapping[Permission, bool] = field(default_factory=dict)
    """Permissions that override the result of `derive_permissions`."""
    forbids_shortening: bool = False
    """Whether the step's own `length` forbids removing content, even to meet a length limit."""
    revision_goal: str = ""
    """Set for a revision. It is classified instead of `instruction`, which may quote the text."""
    is_redaction: bool = False
    is_proofreading: bool = False

    @cached_property
    def declared_permissions(self) -> dict[Permission, bool]:
        return derive_permissions(self.declared_fields) | dict(self.permission_overrides)
