"""Typed calls to this package's Lua scripts.

A *lease* is a worker's exclusive right to send a webhook message, for `lease_ms`.
"""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic_core import to_json

from redraft.store.server.connection import Connection
from redraft.store.webhooks.messages import WebhookLoad, WebhookMessage


class MessageBatch(NamedTuple):
    messages: list[WebhookMessage]
    next_due_in_seconds: float | None
    """The delay until another message is due, or None if the outboxes are empty."""


async def claim_messages(
    connection: Connection,
    *,
    loads: Iterable[WebhookLoad],
    renewals: Iterable[WebhookMessage],
    lease_ms: int,
) -> MessageBatch:
    """Refresh the leases of `renewals`, and lease due messages of the webhooks in `loads`."""
    renewal_rows = [(message.id, message.webhook, message.failure_count) for message in renewals]
    load_rows = []
    for load in loads:
        attempt_rows = [
            (message.priority_index, message.queue_id, len(message.data))
            for message in load.in_flight_messages
        ]
        load_rows.append((load.webhook, load.max_message_count, attempt_rows))
    next_due_in_ms, message_rows = await connection.run_script(
        "webhooks/claim_messages", lease_ms, to_json(renewal_rows), to_json(load_rows)
    )
    messages = [WebhookMessage(*row) for row in message_rows]
    return MessageBatch(messages, None if next_due_in_ms < 0 else next_due_in_ms / 1000)


async def acknowledge_message(
    connection: Connection, *, message_id: str, error: str | None, retry_delay_ms: int
) -> bool:
    """Delete the message if `error` is None. Otherwise retry it after `retry_delay_ms`.

    Return whether it was dropped instead, because it has been failing for a day.
    """
    is_dropped = await connection.run_script(
        "webhooks/acknowledge_message", message_id, error or "", retry_delay_ms
    )
    return bool(is_dropped)


async def drop_unroutable_messages(connection: Connection) -> int:
    """Drop a batch of day-old messages of webhooks that no live worker defines.

    Return their number. Also unregister the webhooks that have no messages and no errors.
    """
    dropped_count: int = await connection.run_script("webhooks/drop_unroutable_messages")
    return dropped_count
