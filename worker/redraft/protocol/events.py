"""The events that a job publishes. docs/protocol.md describes each type."""

import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, TypeAdapter

from redraft.protocol.results import (
    ActionRecord,
    Notice,
    Record,
    Result,
    Usage,
    omit_if_empty,
    omit_if_none,
)

_HEADER_FIELDS = {"v", "job_id", "at", "seq"}


class BaseEvent(Record):
    """Redis adds the header fields `v`, `job_id`, `at` and `seq` to each published event."""

    type: str
    v: int = 1
    job_id: str = ""
    at: int = 0
    seq: int | None = omit_if_none()
    """The sequence number in the job's log, from 1. None for a live event, which is not stored."""

    def serialize_body(self) -> bytes:
        """Return the event's JSON without the header fields."""
        return self.__pydantic_serializer__.to_json(self, exclude=_HEADER_FIELDS)


class Started(BaseEvent):
    """A worker has started the job. `request` has the submitted fields."""

    type: Literal["started"] = "started"
    kind: str
    request: dict[str, Any]
    pipeline_version: str | None = omit_if_none()
    """The version of the request's pipeline, which is fixed for the job's duration."""
    inherited_options: dict[str, Any] | None = omit_if_none()
    """For a confirmation, the options of its turn, which are defaults for `request`."""

    @property
    def text(self) -> str | None:
        """The original text, from the request's `text` or `state.text`, or None if absent."""
        text = self.request.get("text", (self.request.get("state") or {}).get("text"))
        return text if isinstance(text, str) else None


class Revision(BaseEvent):
    """Version `n` of the text. `usage` covers the calls since the previous revision."""

    type: Literal["revision"] = "revision"
    n: int
    text: str
    instruction: str
    usage: Usage | None = None
    models: list[str] = omit_if_empty()
    """The names of the models that wrote this revision."""
    unedited: list[Notice] = omit_if_empty()
    doubts: list[Notice] = omit_if_empty()


class Review(BaseEvent):
    """The verdict on revision `n`, where 0 is the original."""

    type: Literal["review"] = "review"
    n: int
    approved: bool
    feedback: str


class Action(ActionRecord, BaseEvent):
    """An agent has called an action."""

    type: Literal["action"] = "action"


class Retry(BaseEvent):
    """Attempt number `attempt` has failed, and will be retried."""

    type: Literal["retry"] = "retry"
    attempt: int
    reason: str


class Finished(BaseEvent):
    """The job has ended. `finished` is always the last event."""

    type: Literal["finished"] = "finished"
    result: Result


class Delta(BaseEvent):
    """A part of a streamed reply. Truncate the reply to `offset` characters, and append `text`."""

    type: Literal["delta"] = "delta"
    text: str
    offset: int


class PassReport(Record):
    """The progress of the step or review `label`: `done` of its `total` sections."""

    label: str
    done: int
    total: int


class Progress(PassReport, BaseEvent):
    type: Literal["progress"] = "progress"


class Waiting(BaseEvent):
    """The job is waiting. `until` is the expected end in Unix milliseconds, if known."""

    type: Literal["waiting"] = "waiting"
    reason: str
    until: int | None = None


Event = Started | Revision | Review | Action | Retry | Finished | Delta | Progress | Waiting
_EVENT_ADAPTER: TypeAdapter[Event] = TypeAdapter(
    Annotated[Event, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)
_EVENT_TYPES = {event_class.model_fields["type"].default for event_class in Event.__args__}
_JSON_PREFIX = re.compile(r'\{"v":1,(?:"seq":(\d+),)?"type":"(\w+)"')


class RawEvent(NamedTuple):
    """An event's JSON, with only the fields parsed that are needed to order and relay it."""

    seq: int | None
    type: str
    json: str

    @classmethod
    def from_json(cls, json: str) -> RawEvent | None:
        """Parse the header of `json`. Return None if it does not match this protocol version."""
        if not (match := _JSON_PREFIX.match(json)):
            return None
        seq, event_type = match.groups()
        return cls(int(seq) if seq else None, event_type, json)

    def parse(self) -> Event | None:
        """Return the typed event, or None if its type is from a later release."""
        return _EVENT_ADAPTER.validate_json(self.json) if self.type in _EVENT_TYPES else None
