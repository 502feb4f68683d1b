"""The result of a finished job, and its parts. The field names and most class names are public."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import to_json

from redraft.protocol.messages import Message

Status = Literal["done", "failed", "cancelled"]
StopReason = Literal[
    "completed", "approved", "converged", "max_depth", "needs_confirmation", "dry_run"
]
COST_DECIMALS = 9


def omit_if_none() -> Any:
    """Declare a field that is omitted from the JSON if it is None."""
    return Field(default=None, exclude_if=lambda value: value is None)


def omit_if_empty() -> Any:
    """Declare a list that is omitted from the JSON if it is empty."""
    return Field(default_factory=list, exclude_if=lambda value: not value)


class Record(BaseModel):
    """Data that a worker wrote. Unknown fields are kept, for forward compatibility."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class Usage(Record):
    """The number of model calls, with their tokens and cost."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its prompt cache."""
    cost: float | None = None
    """The cost in dollars, or None if the price of any call is unknown."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add(self, other: Usage) -> Usage:
        """Return the sum with `other`. `cost` is None if either operand has an unpriced call."""
        costs = [usage.cost for usage in (self, other) if usage.calls]
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost=None if None in costs else round(sum(filter(None, costs)), COST_DECIMALS),
        )


class ViolationRecord(Record):
    """A violation that failed a job: the check, its reason, and any key, row or cue."""

    model_config = ConfigDict(title="Breach")  # The schema's name in the OpenAPI document.

    check: str
    reason: str
    place: str | None = omit_if_none()


@dataclass(frozen=True)
class MessageParts:
    """The values that the message of a failed check is formatted from, besides the violation.

    No field may contain the job's text: for a request with a link, a server of an earlier release
    hides `message`, but forwards unknown fields.
    """

    stage: str
    violation_count: int
    suggests_partial: bool
    quotation_range: tuple[int, int] = (0, 0)
    """The range of the quoted text in `message`. Empty if the message has no quotation."""


class Failure(Record):
    """The error of a failed job or HTTP request."""

    code: str
    message: str
    breaches: list[ViolationRecord] = omit_if_empty()
    """The violations, worded for the text's author. `message` is worded for programmers."""
    message_parts: SkipJsonSchema[MessageParts | None] = omit_if_none()
    """Present if `message` has a location, so that a client can substitute another location.

    Only redraft's own client reads this field, so the OpenAPI document omits it.
    """


class Change(Record):
    """Replace `original[start:end]`, which is `before`, with `after`. Offsets count code points."""

    start: int
    end: int
    before: str
    after: str
    place: str | None = omit_if_none()


class Notice(Record):
    """A passage of a revision that was left unedited, or whose edit could not be verified."""

    step: int
    """The number of the revision."""
    text: str
    check: str
    reason: str
    place: str | None = omit_if_none()
    """The key, row or cue, if the format has entries."""


class ActionRecord(Record):
    """An agent's call of an action, with its result or its error."""

    name: str
    arguments: Any
    result: Any = None
    error: str | None = omit_if_none()
    may_have_run: bool | None = omit_if_none()
    """True if the action may have had external effects, despite `error`."""


class Pending(Record):
    """An action call that awaits the application's approval or rejection."""

    id: str
    name: str
    arguments: Any
    question: str


class Result(Record):
    """The outcome of a finished job. Only a job with the status `done` has a `text`."""

    status: Status
    stop_reason: StopReason | None = None
    text: str | None = None
    error: Failure | None = None
    usage: Usage = Field(default_factory=lambda: Usage(cost=0))
    estimate: Usage | None = omit_if_none()
    """For a dry run, the expected usage of a real run."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    retry_of: str | None = omit_if_none()
    first_job_id: str | None = omit_if_none()
    """For a retry, the id of the first job in its chain of retries."""
    approved: bool | None = omit_if_none()
    unedited: list[Notice] = omit_if_empty()
    doubts: list[Notice] = omit_if_empty()
    changes: list[Change] | None = omit_if_none()
    offset_unit: Literal["code_point"] | None = omit_if_none()
    state: dict[str, Any] | None = omit_if_none()
    actions: list[ActionRecord] | None = omit_if_none()
    history: list[Message] | None = omit_if_none()
    pending: Pending | None = omit_if_none()

    def to_export_line(self, job_id: str) -> bytes:
        """Return the result's JSON with `job_id` as its first key, for a group's export."""
        return b'{"job_id":%b,%b' % (to_json(job_id), to_json(self)[1:])
