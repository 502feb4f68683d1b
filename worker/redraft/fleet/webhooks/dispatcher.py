"""Claims webhook messages from the outboxes in Redis, posts them, and records each outcome.

A post occupies no job slot. Each message is leased, so it is reclaimed if its worker crashes.

An outbox is one webhook's queue of undelivered messages, and an attempt is one post of a message.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import aiohttp
import structlog

from redraft.fleet.metrics import Metrics
from redraft.fleet.webhooks.endpoint import POST_TIMEOUT_SECONDS, WebhookEndpoint
from redraft.protocol.errors import RedraftError
from redraft.runtime.backoff import Backoff
from redraft.store.constants import WEBHOOK_CONCURRENCY
from redraft.store.server.connection import Connection
from redraft.store.webhooks.messages import AttemptKey, WebhookLoad, WebhookMessage
from redraft.store.webhooks.outbox import Outbox

log = structlog.get_logger()

_SLOW_ATTEMPT_SECONDS = 0.5
"""The attempt duration after which other groups' messages may exceed WEBHOOK_CONCURRENCY."""
_RETRY_BACKOFF = Backoff(initial_seconds=1, max_seconds=3600, jitter=0.25)
_RENEWALS_PER_LEASE = 4
_KEEPALIVE_SECONDS = 4


class _ActiveAttempt(NamedTuple):
    message: WebhookMessage
    slow_at: float
    """The monotonic time from which the attempt is classified as slow."""
    task: asyncio.Task[None]


class WebhookDispatcher:
    """Delivers the messages of the webhooks in `endpoints`, which is keyed by webhook name."""

    def __init__(
        self,
        endpoints: Mapping[str, WebhookEndpoint],
        connection: Connection,
        metrics: Metrics,
        lease_seconds: float,
    ) -> None:
        self._endpoints = endpoints
        self._connection = connection
        self._outbox = Outbox(connection, lease_seconds)
        self._metrics = metrics
        self._renewal_interval_seconds = lease_seconds / _RENEWALS_PER_LEASE
        self._next_renewal_at = 0.0
        self._attempts_by_webhook: dict[str, dict[AttemptKey, _ActiveAttempt]] = {
            name: {} for name in endpoints
        }
        self._claim_request_event = asyncio.Event()
        self._is_draining = False

    @property
    def has_endpoints(self) -> bool:
        return bool(self._endpoints)

    def request_claim(self, _message: object = None) -> None:
        """Make the next claim due now. `_message` is the outbox channel's unused payload."""
        self._claim_request_event.set()

    async def run_forever(self) -> None:
        """Claim the messages that are due, and post each in its own task."""
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEPALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=POST_TIMEOUT_SECONDS),
            trust_env=True,
        )
        async with session, asyncio.TaskGroup() as task_group:
            while True:
                self._claim_request_event.clear()
                claimed_at, next_due_seconds = time.monotonic(), None
                with suppress(RedraftError):  # The heartbeat logs a Redis outage.
                    messages, next_due_seconds = await self._claim_messages(claimed_at)
                    slow_at = time.monotonic() + _SLOW_ATTEMPT_SECONDS
                    for message in messages:
                        task = task_group.create_task(self._deliver_message(session, message))
                        attempts = self._attempts_by_webhook[message.webhook]
                        attempts[message.attempt_key] = _ActiveAttempt(message, slow_at, task)
                with suppress(TimeoutError):
                    async with asyncio.timeout(
                        self._get_wait_seconds(claimed_at, next_due_seconds)
                    ):
                        await self._claim_request_event.wait()

    async def drain_attempts(self) -> None:
        """Stop claiming, and wait for the posts in flight, so that they need not be repeated."""
        self._is_draining = True
        if tasks := [attempt.task for attempt in self._list_attempts()]:
            await asyncio.wait(tasks)

    def _list_attempts(self) -> list[_ActiveAttempt]:
        return [
            attempt
            for attempts in self._attempts_by_webhook.values()
            for attempt in attempts.values()
        ]

    async def _claim_messages(self, now: float) -> tuple[list[WebhookMessage], float | None]:
        """Claim due messages, unless draining, and renew the attempts' leases if that is due.

        Returns the messages, and the seconds until the next message is due or None if there is
        none.
        """
        loads = [] if self._is_draining else [self._get_load(name, now) for name in self._endpoints]
        if now < self._next_renewal_at:
            return await self._outbox.claim_messages(loads, renewals=[])
        renewals = [attempt.message for attempt in self._list_attempts()]
        response = await self._outbox.claim_messages(loads, renewals=renewals)
        self._next_renewal_at = now + self._renewal_interval_seconds
        return response

    def _get_load(self, webhook_name: str, now: float) -> WebhookLoad:
        """Return the messages in flight to `webhook_name`, and the maximum count to claim.

        The maximum is None while any attempt is slow, so that only the claim script's limits apply.
        """
        attempts = self._attempts_by_webhook[webhook_name].values()
        has_slow_attempt = any(attempt.slow_at <= now for attempt in attempts)
        max_count = None if has_slow_attempt else max(0, WEBHOOK_CONCURRENCY - len(attempts))
        return WebhookLoad(webhook_name, max_count, [attempt.message for attempt in attempts])

    def _get_wait_seconds(self, claimed_at: float, next_due_seconds: float | None) -> float:
        """Return the time until a renewal or a message is due, or an attempt becomes slow."""
        now = time.monotonic()
        wake_times = [attempt.slow_at for attempt in self._list_attempts()]
        wake_times.append(self._next_renewal_at)
        delays_seconds = [wake_at - now for wake_at in wake_times if wake_at > claimed_at]
        if next_due_seconds is not None:
            delays_seconds.append(next_due_seconds)
        return min([self._renewal_interval_seconds, *delays_seconds])

    async def _deliver_message(
        self, session: aiohttp.ClientSession, message: WebhookMessage
    ) -> None:
        """Post `message` once, and record the outcome in Redis, the metrics and the log.

        Redis deletes a delivered message, and schedules a retry of a failed one with back-off, or
        drops it after a day of failures. The next claim is then requested.
        """
        error_message = await self._endpoints[message.webhook].post_message(session, message)
        retry_delay_seconds = _RETRY_BACKOFF.get_delay(message.failure_count)
        acknowledge = partial(
            self._outbox.acknowledge_message, message, error_message, retry_delay_seconds
        )
        outcome = "failed" if error_message else "delivered"
        with suppress(RedraftError):
            is_abandoned = await self._connection.retry_until_available(acknowledge)
            if is_abandoned:
                outcome = "given_up"
        del self._attempts_by_webhook[message.webhook][message.attempt_key]
        self._metrics.webhook_attempt_counter.labels(message.webhook, outcome).inc()
        if error_message:
            write_log = log.error if outcome == "given_up" else log.warning
            write_log(
                f"webhook.{outcome}", webhook=message.webhook, id=message.id, reason=error_message
            )
        self.request_claim()
