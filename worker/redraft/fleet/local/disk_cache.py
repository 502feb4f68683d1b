"""The reply cache of private runs: a persistent SQLite file that concurrent runs share.

A private run is one command with its own temporary Redis and worker.
"""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NoReturn
from zlib import crc32

from redraft.protocol.errors import SetupError
from redraft.protocol.requests import SECONDS_PER_DAY

_FILE_NAME = "replies.sqlite3"
_ENTRY_TTL_SECONDS = 365 * SECONDS_PER_DAY
_LOCK_TIMEOUT_SECONDS = 60
"""The SQLite busy timeout. A run locks the file for one statement, unless it is suspended."""
_SCHEMA_RETRY_SECONDS = 0.01
# With a write-ahead log, a commit is durable across a process crash without an fsync.
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA trusted_schema = OFF;
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used REAL, crc INTEGER, value BLOB);
    CREATE INDEX IF NOT EXISTS entries_by_use ON entries (used);
"""
_CORRUPTION_ERROR_NAMES = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class DiskCache:
    """A key-value store whose entries expire a year after their last use.

    One thread runs all database operations, in order. After the first error, every operation is a
    no-op, and `raise_on_failure` raises that error.
    """

    _database: sqlite3.Connection

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._executor = ThreadPoolExecutor(1, "redraft-cache")
        self._loop = asyncio.get_running_loop()
        self._error: SetupError | None = None
        self._failure_event = asyncio.Event()
        self._is_closed = False
        self._keys_to_delete: set[str] = set()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Keep the database open until the block exits. Raise `SetupError` on any error."""
        try:
            await self._submit_operation(self._open_database)
            if not self._error:
                yield
                await self._submit_operation(self._delete_entries, self._keys_to_delete)
        finally:
            self._is_closed = True
            self._executor.submit(self._close_database)
            await asyncio.to_thread(self._executor.shutdown)
        if self._error:
            raise self._error

    async def raise_on_failure(self) -> NoReturn:
        """Wait for the first database error, and raise it as a `SetupError`."""
        await self._failure_event.wait()
        assert self._error
        raise self._error

    async def get(self, key: str, *, contains_user_text: bool = True) -> str | None:
        """Return the value of `key`, or None. `contains_user_text` is ignored, as in `put`."""
        return await self._submit_operation(self._read_entry, key)

    def put(self, key: str, reply: bytes, *, contains_user_text: bool = True) -> None:
        """Queue a write. `contains_user_text`, a parameter of `ReplyCache`, is ignored."""
        self._submit_operation(self._write_entry, key, reply)

    async def save(self, key: str, value: bytes) -> None:
        """Store `value` under `key`, and return after the commit."""
        await self._submit_operation(self._write_entry, key, value)

    def delete_on_close(self, keys: Iterable[str]) -> None:
        """Delete the entries of `keys` when the `open` block exits without an exception."""
        self._keys_to_delete.update(keys)

    def _submit_operation[T](
        self, operation: Callable[..., T], *arguments: Any
    ) -> asyncio.Future[T | None]:
        """Queue `operation` on the database thread. The result is None after any error."""

        def run_operation() -> T | None:
            try:
                return None if self._error else operation(*arguments)
            except (sqlite3.Error, OSError) as error:
                self._error = SetupError(
                    f"cannot use the cache in {self._directory}: {_format_cache_error(error)}"
                )
                self._loop.call_soon_threadsafe(self._failure_event.set)
                return None

        if self._is_closed:  # An interrupted run closes the cache before its jobs have ended.
            return asyncio.ensure_future(asyncio.sleep(0))
        # Cancelling a job must not cancel its queued write.
        return asyncio.shield(self._loop.run_in_executor(self._executor, run_operation))

    def _open_database(self) -> None:
        """Connect, create the directory and schema if necessary, and delete expired entries."""
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self._directory.absolute() / _FILE_NAME
        path.touch(mode=0o600)  # SQLite creates its WAL files with the same mode.
        self._database = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
        deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
        while True:
            try:
                self._database.executescript(_SCHEMA)
                break
            except sqlite3.OperationalError as error:
                # SQLite's timeout does not apply while another run switches a new file to WAL.
                if "BUSY" not in error.sqlite_errorname or time.monotonic() > deadline:
                    raise
                time.sleep(_SCHEMA_RETRY_SECONDS)
        self._database.execute(
            "DELETE FROM entries WHERE used < ?", [time.time() - _ENTRY_TTL_SECONDS]
        )

    def _read_entry(self, key: str) -> str | None:
        """Return the value of `key`, or None if missing or corrupt. Update `used` once a day."""
        query = "SELECT used < ?, crc, CAST(value AS BLOB) FROM entries WHERE key = ?"
        rows = self._database.execute(query, [time.time() - SECONDS_PER_DAY, key]).fetchall()
        needs_refresh, checksum, value = rows[0] if rows else (False, None, None)
        if not value or crc32(value) != checksum:  # SQLite does not detect a corrupt value.
            return None
        if needs_refresh:
            self._write_entry(key, value)
        return str(value, "utf-8")

    def _write_entry(self, key: str, value: bytes) -> None:
        row = key, time.time(), crc32(value), value
        self._database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", row)

    def _delete_entries(self, keys: Iterable[str]) -> None:
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            self._database.executemany("DELETE FROM entries WHERE key = ?", zip(keys))

    def _close_database(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()


def _format_cache_error(error: sqlite3.Error | OSError) -> str:
    """Return the cause of `error` followed by a hint for the user."""
    if isinstance(error, FileExistsError | NotADirectoryError):
        return "the path is not a directory; set --cache-dir to another path"
    if getattr(error, "sqlite_errorname", "").startswith(_CORRUPTION_ERROR_NAMES):
        return f"the database is corrupt ({error}); delete {_FILE_NAME}* to reset the cache"
    reason = error.strerror if isinstance(error, OSError) else error
    return f"{reason}; --cache-dir must be a writable directory that has free space"
