"""Reading and deleting a session. Only its running turn writes to it, through its journal.

A *session* is an agent's conversation: a hash of fields and a list of messages, its *history*. Each
of its *turns* is one job.
"""

from pydantic import TypeAdapter
from pydantic_core import from_json

from redraft.protocol.errors import NotFound
from redraft.protocol.messages import Message
from redraft.protocol.reports import SessionReport
from redraft.store.jobs.job_store import JobStore
from redraft.store.migrations.migrator import ensure_format_1_migrated
from redraft.store.server.connection import Connection
from redraft.store.sessions import scripts

_MESSAGE_ADAPTER = TypeAdapter(Message)
_PAGE_SIZE = 200


def serialize_message(message: Message) -> bytes:
    return _MESSAGE_ADAPTER.dump_json(message)


class SessionStore:
    def __init__(self, connection: Connection, jobs: JobStore) -> None:
        self._connection = connection
        self._keys = connection.keys
        self._jobs = jobs

    async def read_fields(self, session: str) -> dict[str, str]:
        """Return the stored fields, with the history's length as `end`, or {} for no session."""
        stored_session = await scripts.read_session(self._connection, session=session)
        if not stored_session.fields:
            return {}
        return stored_session.fields | {"end": str(stored_session.message_count)}

    async def read_history(
        self, session: str, start_index: int, end_index: int | None
    ) -> list[Message]:
        """Return `history[start_index:end_index]`."""
        if end_index == 0:
            return []
        messages_json = await scripts.read_history(
            self._connection,
            session=session,
            first_index=start_index,
            last_index=-1 if end_index is None else end_index - 1,
        )
        return [_MESSAGE_ADAPTER.validate_json(message_json) for message_json in messages_json]

    async def read_report(self, session: str) -> SessionReport:
        stored_session = await scripts.read_session(self._connection, session=session)
        if not (fields := stored_session.fields):
            raise NotFound(f"no session {session!r} exists: no turn has run, or it has expired")
        return SessionReport(
            app=fields["app"],
            state=from_json(fields["state"]),
            pending=from_json(fields.get("pending") or "null"),
            messages=stored_session.message_count,
            unfinished=stored_session.unfinished_turn_count,
        )

    async def delete_session(self, session: str) -> None:
        """Cancel the session's unfinished turns. Then delete each turn's job, and the session."""
        execute = self._connection.execute
        unfinished_turns_key = self._keys.unfinished_turns + session
        finished_turns_key = self._keys.finished_turns + session
        await self._jobs.register_external_jobs()
        # Turns in stored format 1 are not in `finished_turns_key` until they are migrated.
        await ensure_format_1_migrated(self._connection)
        # Cancel in reverse order, so that a cancellation does not start the next turn.
        while job_ids := await execute("ZRANGE", unfinished_turns_key, 0, 0, "REV"):
            await self._jobs.cancel_jobs(job_ids)
            await execute("ZREM", unfinished_turns_key, *job_ids)
        while job_ids := await execute("ZRANGE", finished_turns_key, 0, _PAGE_SIZE - 1):
            await self._jobs.delete_jobs(job_ids, session=session)
            await execute("ZREM", finished_turns_key, *job_ids)
        await scripts.delete_session_keys(self._connection, session=session)
