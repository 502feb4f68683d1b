"""Status reports on jobs, groups, sessions and the fleet. Timestamps are Unix milliseconds."""

from typing import Any, Literal

from pydantic import Field

from redraft.protocol.events import PassReport
from redraft.protocol.results import Pending, Record, Status, Usage

JobStatus = Literal["waiting", "running", Status]
ListStatus = Literal[JobStatus, "retried"]
"""A failed or cancelled job that has a successor is listed as `retried`, and not by its status."""
WaitReason = Literal["worker", "limit", "cap", "delay", "outage", "session", "suspect"]


class JobSummary(Record):
    """The status of one job. `error` is the error code of a failed job."""

    job_id: str
    status: JobStatus
    kind: str | None = None
    group: str | None = None
    at: int | None = None
    """The finish time, or the due time of an unfinished job."""
    error: str | None = None
    reason: WaitReason | None = None
    """The wait reason of a waiting job."""
    detail: str | None = None
    """A description of `reason` for display."""
    until: int | None = None
    """The end time of the wait, if known."""
    worker: str | None = None
    """The id of the live worker that runs the job. The job's calls may be queued on that worker."""
    retried_as: str | None = None
    progress: PassReport | None = None
    usage: Usage | None = None
    """The accumulated usage of an unfinished job."""


class JobPage(Record):
    """One page of a list of jobs."""

    jobs: list[JobSummary]
    cursor: str | None
    """The cursor of the next page, or None on the last page."""
    total: int
    """The number of jobs on all pages."""


class GroupCounts(Record):
    """The number of a group's jobs by status, with its usage and caps."""

    unfinished: int
    done: int
    failed: int
    cancelled: int
    tokens: int
    token_cap: int | None
    cost: float | None = None
    """The cost in dollars, or None if the price of any call is unknown."""
    cost_cap: float | None = None
    expired: int = 0
    """The number of `done`, `failed` and `cancelled` jobs that are past their retention."""

    @property
    def total(self) -> int:
        return self.unfinished + self.done + self.failed + self.cancelled

    @property
    def is_capped(self) -> bool:
        """Whether the group has reached either cap, so that its jobs wait."""
        if self.token_cap is not None and self.tokens >= self.token_cap:
            return True
        return self.cost_cap is not None and (self.cost or 0) >= self.cost_cap


class SessionReport(Record):
    """The state of a session. `messages` is the length of its history."""

    app: str
    state: dict[str, Any]
    pending: Pending | None
    messages: int
    unfinished: int = 0
    """The number of waiting and running turns. Any such turn may resolve `pending`."""


class WorkerReport(Record):
    """The load and the definitions of one live worker."""

    id: str
    slots: int
    running: int
    draining: bool
    models: list[str]
    """The names of the worker's models, with the default first."""
    paused: dict[str, str]
    """The reason for pausing calls to each paused model, by the model's name."""
    at_limit: list[str] = Field(default_factory=list)
    """The models whose queue of waiting calls on this worker is full."""
    stand_ins: dict[str, str] = Field(default_factory=dict)
    """The active fallback of each paused model that has a fallback, by the model's name."""
    unpriced: list[str] = Field(default_factory=list)
    """The models whose price is unknown."""
    waiting: str | None = None
    """The error that blocks the jobs' writes to Redis, or None if writes succeed."""
    pipelines: dict[str, str] = Field(default_factory=dict)
    """The version of each of the worker's pipelines, by name."""
    webhooks: list[str] = Field(default_factory=list)
    apps: list[str] = Field(default_factory=list)
    steps: list[str] = Field(default_factory=list)
    checks: list[str] = Field(default_factory=list)
    """`steps` and `checks` are the names that the worker's plugins define."""
    validation_hash: str | None = None
    """A digest that is equal for workers that accept the same request fields and limits."""
    config_hash: str | None = None
    """A digest that is equal for workers that can run the same jobs."""


class WebhookReport(Record):
    """The message counts of one webhook."""

    pending: int
    """The number of undelivered messages."""
    failing: int
    """The number of `pending` messages that have had a failed attempt."""
    given_up: int
    """The number of messages dropped after a day of attempts. A week without drops resets it."""
    last_error: str | None = None


class LimiterReport(Record):
    """The state of one rate limiter. `held_until` is the end of any cooldown."""

    rpm: float | None
    """The current limit in requests per minute, or None while no limit is known."""
    tpm: float | None
    held_until: int | None


class QueueReport(Record):
    """The job counts of one priority, and its longest wait in seconds."""

    waiting: int
    deferred: int
    held: int
    oldest_wait: float


class FleetReport(Record):
    """The state of the workers, the queues, the rate limiters and the webhooks."""

    workers: list[WorkerReport]
    waiting: dict[str, int]
    """The number of due jobs, by priority."""
    deferred: int
    held: int
    running: int
    oldest_wait: float
    """The wait time of the oldest due job, in seconds."""
    queues: dict[str, QueueReport]
    """`waiting`, `deferred`, `held` and `oldest_wait`, by priority."""
    finished_last_minute: int
    limiters: dict[str, LimiterReport]
    cost_today: dict[str, float | None] = Field(default_factory=dict)
    """The cost in dollars since midnight UTC of each model that was called. None if unknown."""
    webhooks: dict[str, WebhookReport] = Field(default_factory=dict)
    """The webhooks that have pending or dropped messages, by name."""
