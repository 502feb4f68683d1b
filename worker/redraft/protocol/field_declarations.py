"""The markers with which each request field declares how it affects a job's output.

A field has exactly one `Affects` marker and any number of `Trait` markers:

    guide: Annotated[Instruction | None, Affects.OUTPUT] = None

Cache keys, translation records, a job's identity, the options that a confirmation inherits and the
fields that a link hides are all derived from these markers.

A translation record is stored to detect which translated entries are stale. A pipeline is a named
set of default request fields. A confirmation is a job that approves or rejects an agent's action. A
link is a signed URL that grants read access to one job.
"""

from enum import Enum, auto
from functools import cache
from typing import Any

from redraft.protocol.field_types import StrictModel


class Affects(Enum):
    """The effect of changing a field's value, which determines the stored data that is stale."""

    INPUT = auto()
    """The job's input content. No data that was stored for another value is reused."""
    OUTPUT = auto()
    """A requirement on the output. No reply or translation record of another value is reused."""
    SAMPLING = auto()
    """The model or its parameters. A reply that was cached for another value is not reused, but
    accepted output stays valid, so a retry keeps its replies and a translation record is current.
    """
    NOTHING = auto()
    """Only the job's bounds, scheduling or reporting."""


class Trait(Enum):
    PER_JOB = auto()
    """Specific to one job: neither set by a pipeline nor inherited by a confirmation."""
    SHAREABLE = auto()
    """Visible through a link to a redaction, which hides every other INPUT and OUTPUT field."""
    NOT_IDENTIFYING = auto()
    """May differ between two requests with one job id without causing a `JobConflict`."""


class DeclaredModel(StrictModel):
    """A model whose subclasses cannot be defined unless every field has one `Affects` marker."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        for name, field in cls.model_fields.items():
            marker_count = sum(isinstance(marker, Affects) for marker in field.metadata)
            if marker_count != 1:
                raise TypeError(
                    f"{cls.__name__}.{name} has {marker_count} Affects markers; annotate the field "
                    f"with exactly one of {', '.join(map(str, Affects))}"
                )

    @classmethod
    @cache
    def select_fields(cls, *markers: Affects | Trait) -> frozenset[str]:
        """Return the names of the fields that have any of `markers`."""
        return frozenset(
            name
            for name, field in cls.model_fields.items()
            if any(marker in field.metadata for marker in markers)
        )
