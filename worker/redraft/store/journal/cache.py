"""The cache of model replies, which jobs share."""

from functools import partial
from typing import Protocol

from redraft.store.journal.journal import Journal
from redraft.store.store import Store


class ReplyCache(Protocol):
    """A cache of model replies by key.

    If `contains_user_text` is true, deleting the job must also delete the cache entry.
    """

    async def get(self, key: str, *, contains_user_text: bool) -> str | None: ...

    def put(self, key: str, reply: bytes, *, contains_user_text: bool) -> None: ...


class RedisReplyCache:
    """One job's access to the cache in Redis. An entry expires `ttl_seconds` after its last use."""

    def __init__(self, store: Store, journal: Journal, ttl_seconds: float) -> None:
        self._store = store
        self._journal = journal
        self._ttl_ms = round(ttl_seconds * 1000)

    async def get(self, key: str, *, contains_user_text: bool) -> str | None:
        connection, batch_reader = self._store.connection, self._store.batch_reader
        reply = await connection.retry_until_available(
            partial(batch_reader.read_and_refresh_ttl, connection.keys.cache + key, self._ttl_ms)
        )
        if reply and contains_user_text:
            self._journal.register_cache_entry(key, self._ttl_ms)
        return reply

    def put(self, key: str, reply: bytes, *, contains_user_text: bool) -> None:
        self._journal.cache_reply(key, reply, self._ttl_ms)
        if contains_user_text:
            self._journal.register_cache_entry(key, self._ttl_ms)
