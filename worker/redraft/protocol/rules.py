"""The `rules` of a request or a step: length limits, banned terms, a glossary and checks."""

from typing import Annotated

from pydantic import Field

from redraft.protocol.field_types import MAX_NAME_LENGTH, Count, Name, StrictModel

MAX_TERMS = 50_000
MAX_FIELDS = 1000

# `Term` has no Python validator, because a request can contain up to MAX_TERMS terms.
Term = Annotated[str, Field(max_length=MAX_NAME_LENGTH, pattern=r"\S")]


class FieldRules(StrictModel):
    max_chars: Count | None = None
    max_words: Count | None = None
    banned: Annotated[list[Term], Field(max_length=MAX_TERMS)] = Field(default_factory=list)
    glossary: Annotated[dict[Term, Term], Field(max_length=MAX_TERMS)] = Field(default_factory=dict)
    """Maps each source term to the target term that must replace it."""
    checks: Annotated[list[Name], Field(max_length=100)] = Field(default_factory=list)
    """The names of plugins' checks."""

    def __bool__(self) -> bool:
        """Return whether any rule is set."""
        return any(value for _, value in self)


class Rules(FieldRules):
    fields: Annotated[dict[Name, FieldRules], Field(max_length=MAX_FIELDS)] = Field(
        default_factory=dict
    )
    """Additional rules for specific keys of `json`, or columns of `csv`."""
