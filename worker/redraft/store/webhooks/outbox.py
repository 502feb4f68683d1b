"""A worker's side of the webhooks' outboxes: claiming messages, and reporting each attempt.

An *outbox* has one webhook's undelivered messages. A *lease* is a worker's exclusive right to send
a message. The message is due again unless the lease is refreshed within `lease_seconds`.
"""

from collections.abc import Iterable

from redraft.store.server.connection import Connection
from redraft.store.webhooks import scripts
from redraft.store.webhooks.messages import WebhookLoad, WebhookMessage


class Outbox:
    def __init__(self, connection: Connection, lease_seconds: float) -> None:
        self._connection = connection
        self._lease_ms = round(lease_seconds * 1000)

    async def claim_messages(
        self, loads: Iterable[WebhookLoad], renewals: Iterable[WebhookMessage]
    ) -> scripts.MessageBatch:
        """Refresh the leases of `renewals`, and lease due messages of the webhooks in `loads`."""
        return await scripts.claim_messages(
            self._connection, loads=loads, renewals=renewals, lease_ms=self._lease_ms
        )

    async def acknowledge_message(
        self, message: WebhookMessage, error: str | None, retry_delay_seconds: float
    ) -> bool:
        """Delete `message` if there is no `error`, and otherwise schedule its next attempt.

        Return whether `message` was dropped instead, because it has been failing for a day.
        """
        return await scripts.acknowledge_message(
            self._connection,
            message_id=message.id,
            error=error,
            retry_delay_ms=round(retry_delay_seconds * 1000),
        )
