"""Typed calls to this package's Lua scripts."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from redraft.store.server.connection import Argument, Connection


class StringRead(NamedTuple):
    """A read of the string at `key`. With `ttl_ms`, it also resets the key's TTL."""

    key: str
    ttl_ms: int | None = None


class LogRead(NamedTuple):
    """A read of up to `max_count` of the events after `after_seq` in the stream at `key`."""

    key: str
    after_seq: int
    max_count: int


class LogPage(NamedTuple):
    events: list[str]
    """Each event as JSON."""
    has_more: bool
    """Whether more events may follow."""


def _encode_read(
    read: StringRead | LogRead,
) -> tuple[Literal["get", "get_and_refresh_ttl", "get_log_page"], str, int, int]:
    if isinstance(read, LogRead):
        return "get_log_page", read.key, read.after_seq, read.max_count
    if read.ttl_ms is None:
        return "get", read.key, 0, 0
    return "get_and_refresh_ttl", read.key, read.ttl_ms, 0


async def read_values(
    connection: Connection, *, reads: Sequence[StringRead | LogRead]
) -> list[str | LogPage | None]:
    """Return the values for a non-empty prefix of `reads`, limited to about a megabyte."""
    arguments: list[Argument] = [argument for read in reads for argument in _encode_read(read)]
    values = []
    for value in await connection.run_script("server/read_values", *arguments):
        if isinstance(value, list):
            has_more, events = value
            value = LogPage(events, bool(has_more))
        values.append(value)
    return values
