"""The write operations of a running job. Each write checks the job's lease.

A *lease* is one worker's exclusive, expiring right to run a job, and each lease is one *delivery*.
*Admission* derives a job's scheduling fields (group, model, deadline) from its request. A *turn* is
an agent job of a session, and a *confirmation* is a turn that approves or declines a pending
action. A *permit* is the rate limiter's permission for one model call. A *reservation* counts a
call in flight against the token cap and cost cap of the job's group.
"""

import asyncio
from collections.abc import Mapping

from pydantic_core import to_json

from redraft.protocol.errors import JobError
from redraft.protocol.events import BaseEvent, PassReport, Progress
from redraft.protocol.messages import Message
from redraft.protocol.pipelines import Pipeline
from redraft.protocol.reports import WaitReason
from redraft.protocol.results import Result
from redraft.protocol.usage_counters import UsageCounters, UsageReservation
from redraft.store.journal import state
from redraft.store.journal.state import Checkpoint, FailedAttempts
from redraft.store.journal.writer import JournalWriter
from redraft.store.limiter.permits import (
    CallReconciliation,
    CallReservation,
    PermitRequest,
    PermitResponse,
    RateLimit,
)
from redraft.store.sessions.session_store import serialize_message


class Journal(JournalWriter):
    """Each method queues operations of write_journal.lua. `JobState` reads the saved fields back.

    A method that is not a coroutine returns before its write is stored.
    """

    # Events

    def append_event(self, event: BaseEvent) -> None:
        """Store `event` in the job's log, and publish it."""
        self._enqueue("append_event", payload=event.serialize_body())

    def publish_event(self, event: BaseEvent) -> None:
        """Publish a live event, which is not stored."""
        self._enqueue("publish_event", payload=event.serialize_body())

    def report_progress(self, progress: Progress) -> None:
        """Publish `progress`, and store it in the job's status until its pass is complete."""
        self.publish_event(progress)
        if progress.done < progress.total:
            progress_json = to_json(progress, include=set(PassReport.model_fields))
            self._enqueue("set_field", "progress", payload=progress_json)
        else:
            self._enqueue("delete_field", "progress")

    # The state from which the job resumes

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._enqueue("set_field", state.CHECKPOINT_FIELD, checkpoint.serialize())

    def save_usage(self, usage: UsageCounters) -> None:
        self._enqueue("set_field", state.USAGE_FIELD, payload=to_json(usage.to_usage_fields()))
        if usage.priced_call_count:
            priced_usage = f"{usage.cost_nanodollars} {usage.priced_call_count}"
            self._enqueue("set_field", state.PRICED_USAGE_FIELD, priced_usage)

    def save_budget_adjustment(self, adjustment: UsageReservation) -> None:
        """Store the total that counts against the job's budgets in addition to its usage."""
        self._enqueue("set_field", state.TOKEN_ADJUSTMENT_FIELD, adjustment.token_count)
        self._enqueue("set_field", state.COST_ADJUSTMENT_FIELD, adjustment.cost_nanodollars or 0)

    def save_rate_limit_error_count(self, error_count: int) -> None:
        """Store the number of consecutive 429 responses, for the job's next delivery."""
        self._enqueue("set_field", state.RATE_LIMIT_ERROR_COUNT_FIELD, error_count)

    def save_reply(
        self, call_key: str, reply: bytes | str, *, is_paid_by_retry: bool = False
    ) -> None:
        """Store `reply` under `call_key`, so that a later delivery does not repeat the call.

        `is_paid_by_retry` means that the job is a retry, and did not inherit `reply`.
        """
        self._enqueue("save_outcome", state.REPLY_PREFIX + call_key, payload=reply)
        if is_paid_by_retry:
            self._enqueue("set_field", state.PAID_BY_RETRY_PREFIX + call_key, 1)

    def reject_reply(self, call_key: str, attempts: FailedAttempts) -> None:
        """Delete the call's stored reply, if any, and save its failed `attempts`."""
        self._enqueue("delete_field", state.REPLY_PREFIX + call_key)
        self._enqueue("save_outcome", state.ATTEMPTS_PREFIX + call_key, payload=to_json(attempts))

    def save_length_error(self, call_key: str, error: JobError) -> None:
        """Record that the call's prompt or reply was too long, so that it is not sent again."""
        error_json = to_json([error.code, str(error)])
        self._enqueue("save_outcome", state.LENGTH_ERROR_PREFIX + call_key, payload=error_json)

    def set_marker(self, marker: str) -> None:
        """Store a flag that later deliveries read with `JobState.has_marker`."""
        self._enqueue("set_field", state.MARKER_PREFIX + marker, 1)

    def save_action_outcome(self, action_key: str, outcome: bytes) -> None:
        """Store the outcome of an agent's action or a plugin's step, so it does not run again."""
        self._enqueue("save_outcome", state.ACTION_OUTCOME_PREFIX + action_key, payload=outcome)

    def save_turn_id(self, turn_id: str) -> None:
        """Store the id of the job's turn, which its retries inherit."""
        self._enqueue("set_field", state.TURN_ID_FIELD, payload=turn_id)

    def save_session_snapshot(self, snapshot: Mapping[str, str]) -> None:
        """Store the session's fields as this job first read them, for later deliveries."""
        self._enqueue("set_field", state.SESSION_SNAPSHOT_FIELD, payload=to_json(snapshot))

    def save_traceparent(self, traceparent: str) -> None:
        self._enqueue("set_field", "traceparent", traceparent)

    def save_running_user_code(self, description: str | None) -> None:
        """Store the `description` of the running action or plugin, for a crash report.

        None deletes the stored description.
        """
        if description:
            self._enqueue("set_field", "user_code", description)
        else:
            self._enqueue("delete_field", "user_code")

    def save_routing(self, history_json: str, wait_detail: str) -> None:
        """Store which workers could not run the job, and the `wait_detail` for its status."""
        self._enqueue("set_field", "routing_history", payload=history_json)
        self._enqueue("set_field", "route_detail", payload=wait_detail)

    # Admission

    async def pin_pipeline(self, pipeline: Pipeline) -> bool:
        """Save the pipeline's version, and return whether the job may continue.

        If the job was admitted under another version, it is admitted again and requeued.
        """
        self._enqueue("set_field", "pipeline_version", pipeline.version)
        reply_future = self._enqueue_query(
            "pin_pipeline", pipeline.version, payload=pipeline.admission_json
        )
        await self.flush()  # Awaiting `reply_future` would hang if the lease is lost.
        return reply_future.done() and bool(reply_future.result())

    async def replace_inherited_options(self, options_json: str) -> None:
        """Release the lease, admit a confirmation again with `options_json`, and requeue it.

        `options_json` has the options of the turn that created the pending action.
        """
        self._enqueue("replace_inherited_options", payload=options_json)
        await self.flush()

    # The job's session

    def append_history_message(self, message: Message) -> None:
        self._enqueue("append_history_message", payload=serialize_message(message))

    def truncate_history(self, message_count: int) -> None:
        """Keep only the first `message_count` messages of the session's history."""
        self._enqueue("truncate_history", message_count)

    def set_session_field(self, field_name: str, value: str) -> None:
        self._enqueue("set_session_field", field_name, payload=value)

    # The reply cache

    def cache_reply(self, cache_key: str, reply: bytes, ttl_ms: int) -> None:
        self._enqueue("cache_reply", cache_key, ttl_ms, payload=reply)

    def register_cache_entry(self, cache_key: str, ttl_ms: int) -> None:
        """Index `cache_key`, so that deleting the job or its group deletes the cache entry."""
        self._enqueue("register_cache_entry", cache_key, ttl_ms)

    # The rate limiter

    async def request_permit(
        self,
        call_id: str,
        rate_limit: RateLimit,
        request: PermitRequest,
        reservation: CallReservation,
    ) -> PermitResponse:
        """Request a permit for the call `call_id` from the fleet's rate limiter.

        If the permit is granted, `reservation` is stored until `reconcile_usage` replaces it.
        """
        response: asyncio.Future[PermitResponse] = self._enqueue_query(
            "request_permit", call_id, rate_limit, request, payload=to_json(reservation)
        )
        try:
            return await response
        except asyncio.CancelledError:  # Redis may still grant the permit, but no call is sent.
            self._enqueue("cancel_reservation", call_id)
            raise

    def replace_reservation(self, call_id: str, reservation: CallReservation) -> None:
        """Replace the call's reservation by `reservation`, with the same `upper_bound`."""
        self._enqueue("replace_reservation", call_id, payload=to_json(reservation))

    def reconcile_usage(
        self, model: str, granted_at_ms: int, reconciliation: CallReconciliation
    ) -> None:
        """Replace a call's estimates, in the limiter and its group's cap, by its actual usage."""
        self._enqueue("reconcile_usage", model, granted_at_ms, reconciliation)

    def report_rate_limit_error(
        self,
        model: str,
        granted_at_ms: int,
        *,
        retry_after_seconds: float,
        should_reduce_rate: bool,
    ) -> None:
        """Report a 429 response to the call that was granted at `granted_at_ms`.

        The call no longer counts as served. Only if `should_reduce_rate` is true, the limiter may
        also lower the fleet's rate for `model`, and suspend its calls for `retry_after_seconds`.
        """
        retry_after_ms = retry_after_seconds * 1000
        self._enqueue(
            "report_rate_limit_error", model, granted_at_ms, retry_after_ms, should_reduce_rate
        )

    async def read_seconds_since_earlier_response(
        self, model: str, granted_at_ms: int, *, reorder_window_seconds: float
    ) -> float | None:
        """Return the age of the last response from `model`, or None if it does not qualify.

        It qualifies if it arrived after `granted_at_ms`, and its call may have reached the provider
        before the call that was granted at `granted_at_ms`. Calls that are granted within
        `reorder_window_seconds` of each other can reach the provider in any order.
        """
        elapsed_ms: int | None = await self._enqueue_query(
            "read_ms_since_earlier_response", model, granted_at_ms, reorder_window_seconds * 1000
        )
        return None if elapsed_ms is None else elapsed_ms / 1000

    # The lease

    async def check_lease(self) -> None:
        """Return once the earlier writes are stored. If the lease is lost, wait until cancelled."""
        await self._enqueue_query("check_lease")

    async def count_unfinished_jobs(self) -> int:
        """Return the number of unfinished jobs in the whole fleet, including this job."""
        job_count: int = await self._enqueue_query("count_unfinished_jobs")
        return job_count

    def report_wait(self, reason: WaitReason, detail: str) -> None:
        """Make the job's status `waiting`, until `report_running` is called."""
        wait_json = to_json({"reason": reason, "detail": detail})
        self._enqueue("set_field", "waits_for", payload=wait_json)

    def report_running(self) -> None:
        self._enqueue("delete_field", "waits_for")

    def suppress_webhook(self) -> None:
        """Create no webhook message if the same batch finishes the job."""
        self._enqueue("suppress_webhook")

    def finish_job(self, result: Result) -> None:
        """Store `result` and the `finished` event, end the lease, and add any webhook message."""
        error_code = result.error.code if result.error else ""
        self._enqueue("finish_job", result.status, error_code, payload=to_json(result))

    def requeue_job(
        self,
        *,
        elapsed_seconds: float | None,
        delay_seconds: float,
        model: str | None,
        route: str | None = None,
    ) -> None:
        """Release the lease, and requeue the job at its original position after `delay_seconds`.

        `elapsed_seconds` is the running time that counts against the job's timeout. `model` is the
        model that the job waits for, and `route` names the worker configurations that should not
        claim it. For each of the three, None keeps the stored value.
        """
        if elapsed_seconds is not None:
            self._enqueue("set_field", "elapsed", elapsed_seconds)
        self._enqueue("requeue_job", round(delay_seconds * 1000), model or False, route or False)

    async def delete_arq_retry_counter(self) -> None:
        """Delete arq's retry counter, which arq may have written after the lease ended."""
        counter_key = self._connection.keys.arq_retry_count + self._claim.job_id
        await self._connection.execute("DEL", counter_key)
