"""The options that a confirmation inherits from the turn that created its pending action.

A turn is one job in an agent's session. A pending action is a call that awaits approval, and a
confirmation is the later turn that approves or rejects it. In an `Envelope`, `f` is the job's kind,
and `k` has the request's fields.
"""

from typing import Any, Self

from redraft.protocol.envelope import Envelope
from redraft.protocol.field_declarations import Affects, Trait
from redraft.protocol.requests import AgentRequest
from redraft.protocol.results import Record

_UNINHERITED_FIELDS = AgentRequest.select_fields(Affects.INPUT, Trait.PER_JOB)


class InheritedOptions(Record):
    """The options of the turn that created a pending action.

    They are stored with the action, because the turn's job may expire before the confirmation.
    The Lua code for confirmations in store/sessions/ reads the same JSON, by these field names.
    """

    pending_id: str
    rank: int
    """The index of the turn's priority, where 1 is the highest."""
    pipeline_version: str | None
    options: dict[str, Any]

    @classmethod
    def from_turn(
        cls, envelope: Envelope, pending_id: str, priority_index: int, pipeline_version: str | None
    ) -> Self:
        """Collect the inheritable fields that the turn's request in `envelope` sets."""
        options = {
            name: value
            for name, value in envelope.k.items()
            if value is not None and name not in _UNINHERITED_FIELDS
        }
        return cls(
            pending_id=pending_id,
            rank=priority_index,
            pipeline_version=pipeline_version,
            options=options,
        )


def is_confirmation(envelope: Envelope) -> bool:
    return envelope.f == "agent" and isinstance(envelope.k.get("confirm"), bool)


def apply_options(envelope: Envelope, options: dict[str, Any]) -> Envelope:
    """Return `envelope` with `options` as the values of the fields that are absent or null."""
    defaults = {name: value for name, value in options.items() if envelope.k.get(name) is None}
    return envelope.model_copy(update={"k": envelope.k | defaults})
