"""A handle on a session: a conversation with an agent, in which each turn is a job.

The state is the data of the agent's app. A pending action is a call that the model has requested,
and that runs only after approval.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Unpack

from redraft.client.handles import Job
from redraft.client.options import AgentOptions
from redraft.protocol.messages import Message
from redraft.protocol.reports import SessionReport
from redraft.store.sessions.session_store import SessionStore


class Session:
    """A handle on the session `id`. `Client.session` returns an instance.

    `submit_turn` adds the session's fields to a turn's request fields, and enqueues the job.
    """

    def __init__(
        self,
        id: str,
        session_store: SessionStore,
        submit_turn: Callable[[dict[str, Any]], Awaitable[Job]],
    ) -> None:
        self.id = id
        self._session_store = session_store
        self._submit_turn = submit_turn

    async def say(
        self,
        message: str,
        *,
        set_state: Mapping[str, Any] | None = None,
        **options: Unpack[AgentOptions],
    ) -> Job:
        """Submit a turn that applies any `set_state`, and then responds to `message`.

        The turn runs after all earlier turns have finished.
        """
        state_field = {} if set_state is None else {"set_state": set_state}
        return await self._submit_turn({"message": message, **state_field, **options})

    async def set_state(self, state: Mapping[str, Any], **options: Unpack[AgentOptions]) -> Job:
        """Submit a turn that only replaces the state, and calls no model."""
        return await self._submit_turn({"set_state": state, **options})

    async def confirm(
        self, approved: bool, *, pending_id: str | None = None, **options: Unpack[AgentOptions]
    ) -> Job:
        """Submit a turn that approves or rejects the pending action.

        With `pending_id`, the turn fails if another action is pending. Omitted options are
        inherited from the turn that created the pending action.
        """
        return await self._submit_turn({"confirm": approved, "pending_id": pending_id, **options})

    async def read(self) -> SessionReport:
        """Return the session's app, state, pending action and message count.

        Raises NotFound if no turn has run yet, or if the session has expired.
        """
        return await self._session_store.read_report(self.id)

    async def state(self) -> dict[str, Any]:
        return (await self.read()).state

    async def history(self, start: int = 0, end: int | None = None) -> list[Message]:
        """Return the slice `[start:end]` of the session's messages."""
        return await self._session_store.read_history(self.id, start, end)

    async def delete(self) -> None:
        """Cancel the unfinished turns, and delete the state, the history and every turn's job."""
        await self._session_store.delete_session(self.id)
