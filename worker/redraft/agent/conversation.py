"""The agent loop's interface to the worker: its state, its outputs, and the `Host` protocol.

A session is a conversation that is stored across jobs. The state is the app's data, and the notes
are the actions' private data. A pending action is a call that awaits the application's approval.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from redraft.agent.actions import ActionOutcome
from redraft.agent.app import EditFunction
from redraft.model import Model
from redraft.protocol.events import Event
from redraft.protocol.messages import Message
from redraft.protocol.results import Pending


@dataclass(slots=True)
class Conversation:
    """The mutable state of the conversation during one job, with or without a session."""

    state: str
    notes: str = "{}"
    """`state` and `notes` are JSON."""
    summary: str = ""
    """A summary of the history before `window`."""
    window_start_index: int = 0
    """The index in the history at which `window` started when the job began."""
    window: list[Message] = field(default_factory=list)
    """The recent messages, which are included in the prompt."""
    pending: Pending | None = None
    approved_id: str = ""
    """The id of the last pending action that was approved and started to run."""


SessionUpdate = dict[str, str]
"""New values for fields of the stored session, by their stored names."""

AgentOutput = Event | Message | SessionUpdate


class Host(Protocol):
    """The services that the worker provides to the agent loop.

    A `label` identifies a piece of work within the job, such as "turn 1, action 2". Labels are
    hashed into stored keys, so changing a label makes jobs in flight repeat that work.
    """

    model: Model
    job_id: str
    max_state_bytes: int
    request_digest: str
    """A digest of the request's input, so that a retry with different input reuses nothing."""

    def derive_key(self, *parts: str) -> str:
        """Return an id for `parts` that is unique to this job and its retries."""

    async def run_once(
        self, label: str, description: str, work: Callable[[], Awaitable[ActionOutcome]]
    ) -> ActionOutcome:
        """Return the stored outcome for `label`, or else run `work` and store its outcome.

        `description` names the work in error messages.
        """

    def save(self, output: Message | SessionUpdate) -> None:
        """Enqueue a write of `output` to the job's session, if it has one, without waiting."""

    def create_edit_function(self, label: str) -> EditFunction:
        """Return the function with which the action `label` has the model edit a text.

        If the action succeeds, its `ActionOutcome` gets the notices of those edits.
        """
