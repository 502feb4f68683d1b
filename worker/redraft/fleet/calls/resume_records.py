"""The attempts at a prompt, stored by the prompt's content so that another job can resume them.

The reply cache has only a section's final reply. A resume record has the journal's data for one
prompt, including its retries and rejected replies. A job that finds a record continues after the
last recorded attempt.

The journal is the progress that one job stores in Redis. An execution is one worker's run of a job,
and its `stop_cause` is None if it ran to completion.
"""

from typing import NamedTuple, Protocol

from redraft.fleet.execution.job_execution import StopCause
from redraft.protocol.errors import ErrorCode
from redraft.store.journal.state import FailedAttempts


class ResumeRecord(NamedTuple):
    """One prompt's progress. It is stored as a JSON array, so the field order must not change."""

    attempts: FailedAttempts
    reply: str | None = None
    """The accepted reply, as JSON."""
    length_error: tuple[ErrorCode, str] | None = None
    """The error code and message, if the prompt was too long for the model."""


class ResumeRecordStore(Protocol):
    """The records that one job execution reads and writes."""

    async def read_record(self, key: str) -> ResumeRecord | None: ...

    async def save_record(self, key: str, record: ResumeRecord) -> None: ...

    def release_records(self, stop_cause: StopCause | None) -> None:
        """Discard the records that this execution used, unless it was interrupted."""
