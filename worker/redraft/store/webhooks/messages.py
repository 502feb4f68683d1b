"""The data that a worker exchanges with the webhooks' outboxes.

An *outbox* has one webhook's undelivered messages. A *claim* leases some to a worker, which has the
exclusive right to send them until the lease expires.
"""

from collections.abc import Iterable
from typing import NamedTuple

AttemptKey = tuple[str, int]
"""Identifies a delivery attempt: the message's id, and its number of failed attempts."""


class WebhookMessage(NamedTuple):
    """A message that is leased to this worker."""

    id: str
    webhook: str
    type: str
    created_at_ms: int
    """When its job or group finished, in Unix milliseconds."""
    data: str
    """The `data` field of the request body, as JSON."""
    failure_count: int
    priority_index: int
    """The priority index of the message's job. 1 is the highest priority."""
    queue_id: str
    """The id of the message's queue. Each priority and group has one queue."""

    @property
    def attempt_key(self) -> AttemptKey:
        return self.id, self.failure_count


class WebhookLoad(NamedTuple):
    """One worker's attempts in flight at one webhook, and its limit for the next claim."""

    webhook: str
    max_message_count: int | None
    """The maximum number of messages to claim, or None to apply only the script's limits."""
    in_flight_messages: Iterable[WebhookMessage]
