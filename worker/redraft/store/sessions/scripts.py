"""Typed calls to this package's Lua scripts.

A *session* is an agent's conversation: a hash of fields and a list of messages, its *history*. Each
of its *turns* is one job. Reading an expired session deletes it.
"""

from typing import NamedTuple

from redraft.store.server.connection import Connection, pairs_to_dict


class StoredSession(NamedTuple):
    fields: dict[str, str]
    """Empty if the session does not exist or has expired."""
    message_count: int
    unfinished_turn_count: int


async def read_session(connection: Connection, *, session: str) -> StoredSession:
    names_and_values, message_count, unfinished_turn_count = await connection.run_script(
        "sessions/read_session", session
    )
    return StoredSession(pairs_to_dict(names_and_values), message_count, unfinished_turn_count)


async def read_history(
    connection: Connection, *, session: str, first_index: int, last_index: int
) -> list[str]:
    """Return messages as JSON. `last_index` is inclusive, and counts from the end if negative."""
    messages_json: list[str] = await connection.run_script(
        "sessions/read_history", session, first_index, last_index
    )
    return messages_json


async def delete_session_keys(connection: Connection, *, session: str) -> None:
    """Delete the state and history of `session`, but not the jobs of its turns."""
    await connection.run_script("sessions/delete_session_keys", session)
