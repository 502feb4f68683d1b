"""The interface and default implementation of the storage for replies that later jobs reuse.

A journal is the progress that one job stores in Redis. A resume record is a copy of the attempts at
one prompt, which lets another job continue them if that Redis is not persistent.
"""

from typing import Protocol

from redraft.fleet.calls.resume_records import ResumeRecordStore
from redraft.store.journal.cache import RedisReplyCache, ReplyCache
from redraft.store.journal.journal import Journal
from redraft.store.store import Store


class ReplyStorage(Protocol):
    def create_cache(self, journal: Journal) -> ReplyCache:
        """Return the reply cache for the job execution that writes to `journal`."""

    def create_resume_records(self) -> ResumeRecordStore | None:
        """Return the resume records for one job execution, or None if journals are durable."""

    async def raise_on_failure(self) -> None:
        """Run in the background, and raise if the storage fails permanently.

        The exception stops the worker, so that it does not pay for replies that it cannot store.
        """


class RedisReplyStorage:
    """The default storage: the cache in the fleet's Redis."""

    def __init__(self, store: Store, ttl_seconds: float) -> None:
        self._store = store
        self._ttl_seconds = ttl_seconds

    def create_cache(self, journal: Journal) -> ReplyCache:
        return RedisReplyCache(self._store, journal, self._ttl_seconds)

    def create_resume_records(self) -> None:
        """Return None, because a job resumes from its own journal, which outlives the worker."""

    async def raise_on_failure(self) -> None:
        """Never raise, because jobs wait until Redis is available again."""
