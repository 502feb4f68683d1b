"""Loads the session that an agent job continues, and writes the job's changes to it.

An agent job is one turn. When it first runs, it stores a snapshot of the session. If the job is
resumed or retried, it starts from that snapshot, and not from its own partial changes.

A session is a conversation that is stored in Redis: a message history, and fields such as the app's
state. An app defines the agent's actions. A pending action awaits the user's confirmation, which is
a later turn that inherits the options of the turn that proposed the action.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from redraft.agent.app import App
from redraft.agent.conversation import Conversation, SessionUpdate
from redraft.agent.states import check_request_state, resolve_initial_state
from redraft.fleet.calls.hashing import hash_parts
from redraft.fleet.execution.job_execution import JobExecution
from redraft.fleet.job.preparation import PreparedJob
from redraft.protocol.confirmations import InheritedOptions
from redraft.protocol.errors import JobError
from redraft.protocol.messages import Message
from redraft.protocol.requests import AgentRequest
from redraft.protocol.results import Pending
from redraft.store.store import Store

_DEFAULT_APP_NAME = "document"
_SNAPSHOT_FIELDS = ("start", "end", "summary", "pending")
"""`start` and `end` are the indices of the history messages that the model is sent."""
_SNAPSHOT_DIGEST_FIELD = "asked"


class AgentSession:
    """One turn's access to its session. If the request names no session, nothing is written."""

    def __init__(
        self,
        execution: JobExecution,
        job: PreparedJob,
        request: AgentRequest,
        store: Store,
        ttl_seconds: float,
    ) -> None:
        claim = execution.claim
        self.turn_id = execution.state.turn_id or f"{claim.job_id} {claim.due_at_ms}"
        """Identifies the turn, and is inherited by the job's retries."""
        self.request_digest = hash_parts(*request.get_input_key_parts())
        """Identifies the turn's input. `load_conversation` adds the length of the history."""
        self._execution = execution
        self._journal = execution.journal
        self._job = job
        self._request = request
        self._store = store
        self._ttl_ms = round(ttl_seconds * 1000)
        self._journal.save_turn_id(self.turn_id)

    def select_app(self, apps: Mapping[str, App[Any]]) -> App[Any]:
        """Return the app of the request or its session. Raise JobError if they disagree.

        Also raises if the request names a new session and no app. With neither a session nor an
        app, returns the default app.
        """
        session, session_app_name = self._request.session, self._job.session_fields.get("app")
        name = self._request.app or session_app_name
        if session and not name:
            message = f"session {session!r} does not exist; set app to create it"
            raise JobError("invalid_request", message)
        if session_app_name and name != session_app_name:
            message = f"app: session {session!r} belongs to {session_app_name!r}, not {name!r}"
            raise JobError("invalid_request", message)
        return apps[name or _DEFAULT_APP_NAME]

    async def load_conversation(self, app: App[Any]) -> Conversation:
        """Return the conversation as it was before this turn, and create or renew the session.

        Raises JobError if the request has a new `state` for an existing session, or confirms an
        action that is not pending.
        """
        request, job_state = self._request, self._execution.state
        session_fields = self._job.session_fields
        initial_state = resolve_initial_state(app, request, session_fields)
        conversation = Conversation(initial_state, session_fields.get("notes", "{}"))
        conversation.approved_id = session_fields.get("approved", "")
        if not request.session:
            return conversation
        # Once the turn has begun, the session's state may be the result of its own actions.
        has_turn_started = job_state.session_snapshot or job_state.session_snapshot_before_retry
        update = {} if has_turn_started else check_request_state(app, request, session_fields)
        await self._restore_history(conversation, request.session)
        if not session_fields:
            update = {"app": app.name, "state": conversation.state, **update}
        self.save_output(update)
        self.save_output({"lifetime": str(self._ttl_ms), "last_turn": self.turn_id})
        return conversation

    def save_output(self, output: Message | SessionUpdate) -> None:
        """Append a message to the session's history, or set some of the session's fields.

        Setting `pending` also sets or clears `pending_options`, which its confirmation inherits.
        """
        if self._request.session is None:
            return
        if isinstance(output, Message):
            self._journal.append_history_message(output)
            return
        for name, value in output.items():
            self._journal.set_session_field(name, value)
        if "pending" in output:
            options = self._encode_inherited_options(output["pending"]) if output["pending"] else ""
            self._journal.set_session_field("pending_options", options)

    def _encode_inherited_options(self, pending_json: str) -> str:
        """Return the options that a confirmation of the pending action inherits from this turn."""
        job, pending_id = self._job, Pending.model_validate_json(pending_json).id
        priority_index = self._execution.claim.priority_index
        pipeline_version = job.pipeline.version if job.pipeline else None
        options = InheritedOptions.from_turn(
            job.envelope, pending_id, priority_index, pipeline_version
        )
        return options.model_dump_json()

    async def _restore_history(self, conversation: Conversation, session: str) -> None:
        """Set the summary, messages and pending action of `conversation` from the snapshot.

        Also validates the request's confirmation, and adds the history's length to
        `request_digest`. If the job has no snapshot yet, stores one, and deletes the history
        messages after its end.
        """
        stored_snapshot = self._execution.state.session_snapshot
        snapshot = stored_snapshot or self._create_snapshot()
        start_index, end_index = int(snapshot["start"] or 0), int(snapshot["end"] or 0)
        conversation.summary, conversation.window_start_index = snapshot["summary"], start_index
        if snapshot["pending"]:
            conversation.pending = Pending.model_validate_json(snapshot["pending"])
        read_history = partial(self._store.sessions.read_history, session, start_index, end_index)
        conversation.window = await self._store.connection.retry_until_available(read_history)
        self._validate_confirmation(conversation.pending)
        self.request_digest = hash_parts(self.request_digest, str(end_index))
        if not stored_snapshot:
            self._journal.save_session_snapshot(snapshot)
            self._journal.truncate_history(end_index)

    def _create_snapshot(self) -> dict[str, str]:
        """Return a snapshot of the session. A retry of the latest turn reuses its snapshot.

        Raises JobError for a retry of an earlier turn that has run actions.
        """
        session_fields, job_state = self._job.session_fields, self._execution.state
        inherited_snapshot = job_state.session_snapshot_before_retry
        if inherited_snapshot.get(_SNAPSHOT_DIGEST_FIELD) == self.request_digest:
            if session_fields.get("last_turn") == self.turn_id:
                return inherited_snapshot
            if job_state.has_action_outcomes:
                raise JobError(
                    "invalid_request",
                    "retry_of: the turn has run actions, and the session has later turns; "
                    "send a new message",
                )
        snapshot = {name: session_fields.get(name, "") for name in _SNAPSHOT_FIELDS}
        return snapshot | {_SNAPSHOT_DIGEST_FIELD: self.request_digest}

    def _validate_confirmation(self, pending: Pending | None) -> None:
        """Raise JobError if the request confirms or declines an action that is not pending."""
        if self._request.confirm is not None and pending is None:
            raise JobError("invalid_request", "confirm: no action of the session is pending")
        if pending and self._request.pending_id not in (None, pending.id):
            raise JobError("invalid_request", "pending_id: another action is pending now")
