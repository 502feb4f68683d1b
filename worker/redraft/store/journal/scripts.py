"""Typed calls to this package's Lua scripts."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from redraft.store.limiter.permits import PermitResponse
from redraft.store.server.connection import Connection

Operation = tuple[object, ...]
"""The name of an operation in write_journal.lua, followed by its arguments."""
OperationReply = PermitResponse | int | None


async def write_journal(
    connection: Connection,
    *,
    job_id: str,
    lease_token: str,
    write_number: int,
    operations: Sequence[Operation],
    payloads: Sequence[bytes | str],
) -> list[OperationReply] | None:
    """Apply `operations` atomically. Return the replies of those that have one, in order.

    Return None if the lease is lost, or if a failover lost an earlier batch. `write_number` counts
    the batches of one lease from 1. A repeated batch is applied only once. `payloads` has the large
    or arbitrary string of each operation that takes one, in order.
    """
    replies = await connection.run_script(
        "journal/write_journal", job_id, lease_token, write_number, to_json(operations), *payloads
    )
    if replies is None:
        return None
    return [
        _decode_permit_response(reply) if isinstance(reply, list) else reply for reply in replies
    ]


def _decode_permit_response(fields: list[Any]) -> PermitResponse:
    match fields:
        case ["suspended", suspended_until_ms]:
            return PermitResponse("suspended", suspended_until_ms=suspended_until_ms)
        case ["exceeds_token_limit", token_limit]:
            return PermitResponse("exceeds_token_limit", token_limit=token_limit)
        case _:
            return PermitResponse(*fields)
