"""Reading what a job's earlier deliveries wrote to its state hash.

A *delivery* is one run of the job by one worker. A `call_key` identifies one model call of the job.
A *retry* is a new job that replaces a finished job, its *predecessor*. A *confirmation* is an agent
job that inherits the options of the job whose pending action it approves or declines.
"""

from functools import partial
from typing import NamedTuple, Self

from pydantic_core import from_json

from redraft.protocol.errors import ErrorCode
from redraft.protocol.usage_counters import UsageCounters, UsageReservation
from redraft.store.server.connection import Connection, pairs_to_dict

# The stored names of hash fields, which cannot change. A retry inherits every field that starts
# with "kept:", and the turn id and the session snapshot: see jobs/lib/admission.lua.
REPLY_PREFIX = "kept:"
ACTION_OUTCOME_PREFIX = "kept:done "
ATTEMPTS_PREFIX = "tried:"
LENGTH_ERROR_PREFIX = "long:"
PAID_BY_RETRY_PREFIX = "own:"
MARKER_PREFIX = "noted:"
CHECKPOINT_FIELD = "stored"
USAGE_FIELD = "usage"
PRICED_USAGE_FIELD = "priced"
TOKEN_ADJUSTMENT_FIELD = "forfeited"
COST_ADJUSTMENT_FIELD = "forfeited_cost"
RATE_LIMIT_ERROR_COUNT_FIELD = "refusals"
TURN_ID_FIELD = "root"
SESSION_SNAPSHOT_FIELD = "opened"
_INHERITED_SESSION_SNAPSHOT_FIELD = "opened_before"

_FIELDS_PER_PAGE = 200


class FailedAttempts(NamedTuple):
    """The count of failed attempts at one call, and the last error. Stored as a JSON array."""

    attempt_count: int = 0
    error_code: ErrorCode = "check_failed"
    reason: str = ""
    retry_hint: str = ""


class Checkpoint(NamedTuple):
    """The count of stored outputs of the job's loop, and its usage at the last stored revision."""

    output_count: int = 0
    usage: UsageCounters = UsageCounters()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse the output of `serialize`. An empty `text` gives the initial checkpoint."""
        if not text:
            return cls()
        output_count, *counters = map(int, text.split())
        return cls(output_count, UsageCounters(*counters))

    def serialize(self) -> str:
        return " ".join(map(str, (self.output_count, *self.usage)))


class JobState:
    """A snapshot of a job's state hash. `Journal` writes the fields."""

    __slots__ = ("_fields",)

    def __init__(self, fields: dict[str, str] | None = None) -> None:
        self._fields = fields or {}

    @classmethod
    async def load(cls, connection: Connection, job_id: str) -> Self:
        """Read the job's whole state hash, retrying through outages. It is empty if missing."""
        fields: dict[str, str] = {}
        cursor, state_key = None, connection.keys.job_state + job_id
        while cursor != "0":
            scan_page = partial(
                connection.execute, "HSCAN", state_key, cursor or 0, "COUNT", _FIELDS_PER_PAGE
            )
            cursor, names_and_values = await connection.retry_until_available(scan_page)
            fields |= pairs_to_dict(names_and_values)
        return cls(fields)

    @property
    def has_started(self) -> bool:
        """Whether the job has stored its `started` event."""
        return self._fields.get("seq", "0") != "0"

    @property
    def is_retry(self) -> bool:
        return "retry_of" in self._fields

    @property
    def pipeline_version(self) -> str | None:
        return self._fields.get("pipeline_version")

    @property
    def inherited_options(self) -> str | None:
        """A confirmation's `InheritedOptions`, as JSON."""
        return self._fields.get("inherited_options")

    @property
    def routing_history(self) -> str | None:
        """The `RoutingHistory` of a job that a worker could not run, as JSON."""
        return self._fields.get("routing_history")

    @property
    def traceparent(self) -> str | None:
        """The trace context of the first delivery's span."""
        return self._fields.get("traceparent")

    @property
    def user_code_description(self) -> str | None:
        """The action or plugin that was running when the last delivery ended."""
        return self._fields.get("user_code")

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.parse(self._fields.get(CHECKPOINT_FIELD, ""))

    @property
    def usage(self) -> UsageCounters:
        stored_usage = from_json(self._fields.get(USAGE_FIELD, "{}"))
        cost_nanodollars, priced_call_count = self._fields.get(PRICED_USAGE_FIELD, "0 0").split()
        return UsageCounters(
            call_count=stored_usage.get("calls", 0),
            input_tokens=stored_usage.get("input_tokens", 0),
            output_tokens=stored_usage.get("output_tokens", 0),
            cached_tokens=stored_usage.get("cached_tokens", 0),
            cost_nanodollars=int(cost_nanodollars),
            priced_call_count=int(priced_call_count),
        )

    @property
    def budget_adjustment(self) -> UsageReservation:
        """The amount charged to the job's budgets in addition to `usage`. It may be negative."""
        token_count = int(self._fields.get(TOKEN_ADJUSTMENT_FIELD, 0))
        return UsageReservation(token_count, int(self._fields.get(COST_ADJUSTMENT_FIELD, 0)))

    @property
    def elapsed_seconds(self) -> float:
        """The running time that counts against the job's timeout."""
        return float(self._fields.get("elapsed", 0))

    @property
    def rate_limit_error_count(self) -> int:
        """The number of consecutive 429 responses after which the job was last requeued."""
        return int(self._fields.get(RATE_LIMIT_ERROR_COUNT_FIELD, 0))

    def pop_reply(self, call_key: str) -> str | None:
        """Return the call's stored reply, and remove it from this snapshot to free its memory."""
        return self._fields.pop(REPLY_PREFIX + call_key, None)

    def get_failed_attempts(self, call_key: str) -> FailedAttempts | None:
        attempts_json = self._fields.get(ATTEMPTS_PREFIX + call_key)
        return FailedAttempts(*from_json(attempts_json)) if attempts_json else None

    def get_length_error(self, call_key: str) -> tuple[ErrorCode, str] | None:
        """Return the error's code and message, if the call's prompt or reply was too long."""
        error_json = self._fields.get(LENGTH_ERROR_PREFIX + call_key)
        return from_json(error_json) if error_json else None

    def is_reply_inherited(self, call_key: str) -> bool:
        """Return whether a stored reply was copied from the job's predecessor (`retry_of`).

        This assumes that the call has a stored reply, and does not check it.
        """
        return self.is_retry and PAID_BY_RETRY_PREFIX + call_key not in self._fields

    def has_marker(self, marker: str) -> bool:
        """Return whether an earlier delivery passed `marker` to `Journal.set_marker`."""
        return MARKER_PREFIX + marker in self._fields

    def pop_action_outcome(self, action_key: str) -> str | None:
        """Return and remove the stored outcome of an agent's action or a plugin's step."""
        return self._fields.pop(ACTION_OUTCOME_PREFIX + action_key, None)

    @property
    def has_action_outcomes(self) -> bool:
        return any(name.startswith(ACTION_OUTCOME_PREFIX) for name in self._fields)

    @property
    def turn_id(self) -> str | None:
        """The id of an agent's turn, which stays the same in the job's retries."""
        return self._fields.get(TURN_ID_FIELD)

    @property
    def session_snapshot(self) -> dict[str, str] | None:
        """The session's fields as they were when this job first read them."""
        snapshot_json = self._fields.get(SESSION_SNAPSHOT_FIELD)
        return from_json(snapshot_json) if snapshot_json else None

    @property
    def session_snapshot_before_retry(self) -> dict[str, str]:
        """The `session_snapshot` of the job's predecessor (`retry_of`), or {}."""
        return dict(from_json(self._fields.get(_INHERITED_SESSION_SNAPSHOT_FIELD, "{}")))
