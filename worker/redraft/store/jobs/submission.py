"""A job as a client submits it.

Its `envelope` is its kind and request, in arq's job format. A *confirmation* is an agent job that
approves or declines the action that an earlier job of its session left pending.
"""

from typing import NamedTuple, get_args

from redraft.protocol.requests import Priority

PRIORITIES: tuple[Priority, ...] = get_args(Priority)
"""In descending order. A *priority index* is a one-based index into this tuple."""


class JobSubmission(NamedTuple):
    job_id: str
    envelope: bytes
    priority: Priority | None
    """None for a confirmation that inherits its priority."""
    delay_seconds: float
