"""Type hints for the keyword arguments of the methods that submit a job.

The client forwards every keyword, so the hints affect only type checkers. docs/protocol.md
describes each field, and a test compares the hints with the request classes.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from redraft.protocol.formats import AnyFormat, Format
from redraft.protocol.requests import Priority, Tier


class CommonOptions(TypedDict, total=False):
    job_id: str | None
    priority: Priority
    delay: float
    max_depth: int
    max_attempts: int
    token_budget: int | None
    max_cost: float | None
    tier: Tier
    timeout: float
    deadline: float | None
    model: str | None
    temperature: float | None
    group: str | None
    retention: float
    metadata: Mapping[str, Any]
    guide: str | None
    keep: Sequence[str]
    pipeline: str | None
    webhook: str | None
    traceparent: str | None


class EditOptions(CommonOptions, total=False):
    format: AnyFormat
    fields: Sequence[str] | None
    cache: bool
    changes: bool
    partial: bool
    dry_run: bool
    rules: Mapping[str, Any] | None


class RefineOptions(EditOptions, total=False):
    review_model: str | None


class AgentOptions(CommonOptions, total=False):
    format: Format
    stream: bool
