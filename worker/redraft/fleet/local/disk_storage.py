"""The `ReplyStorage` of a private run with `--cache-dir`.

A private run's Redis, and so every journal, is lost when the run ends. Resume records on disk let
the next run continue an interrupted job without repeating its model calls.

A private run is one command with its own Redis and worker. A journal is one job's stored progress,
and a resume record has the attempts and the accepted reply of one prompt.
"""

from pydantic import TypeAdapter
from pydantic_core import to_json

from redraft.fleet.calls.resume_records import ResumeRecord
from redraft.fleet.execution.job_execution import StopCause
from redraft.fleet.local.disk_cache import DiskCache
from redraft.protocol.errors import ErrorCode, JobError
from redraft.store.journal.journal import Journal

_RESUMABLE_ERROR_CODES: tuple[ErrorCode, ...] = (
    "token_budget",
    "max_cost",
    "timeout",
    "deadline",
    "model_error",
    "model_timeout",
    "model_unreachable",
    "model_not_found",
    "bad_key",
    "no_credit",
)
"""The error codes that interrupt a job, but do not imply that any of its replies was invalid."""
_RECORD_ADAPTER = TypeAdapter(ResumeRecord)


class DiskReplyStorage:
    """Stores both the reply cache and the resume records in one `DiskCache`."""

    def __init__(self, disk_cache: DiskCache) -> None:
        self._disk_cache = disk_cache

    def create_cache(self, journal: Journal) -> DiskCache:
        return self._disk_cache

    def create_resume_records(self) -> DiskResumeRecords:
        return DiskResumeRecords(self._disk_cache)

    async def raise_on_failure(self) -> None:
        await self._disk_cache.raise_on_failure()


class DiskResumeRecords:
    """The `ResumeRecordStore` of one job execution."""

    def __init__(self, disk_cache: DiskCache) -> None:
        self._disk_cache = disk_cache
        self._accessed_keys: set[str] = set()

    async def read_record(self, key: str) -> ResumeRecord | None:
        self._accessed_keys.add(key)
        record_json = await self._disk_cache.get(key)
        return _RECORD_ADAPTER.validate_json(record_json) if record_json else None

    async def save_record(self, key: str, record: ResumeRecord) -> None:
        await self._disk_cache.save(key, to_json(record))

    def release_records(self, stop_cause: StopCause | None) -> None:
        """Delete the records that this execution looked up, when the cache closes.

        A rerun then starts with new attempts. The records are kept if the job was only interrupted:
        `stop_cause` is "lost" (the worker gave up its lease) or has a code in
        `_RESUMABLE_ERROR_CODES`.
        """
        is_resumable = stop_cause == "lost" or (
            isinstance(stop_cause, JobError) and stop_cause.code in _RESUMABLE_ERROR_CODES
        )
        if not is_resumable:
            self._disk_cache.delete_on_close(self._accessed_keys)
