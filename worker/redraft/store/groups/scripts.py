"""Typed calls to this package's Lua scripts."""

from collections.abc import Sequence
from typing import Literal

from redraft.protocol.reports import GroupCounts
from redraft.store.server.connection import Connection

CapKind = Literal["tokens", "nanodollars"]

_CAP_FIELDS: dict[CapKind, str] = {"tokens": "cap", "nanodollars": "cost_cap"}


async def set_group_cap(
    connection: Connection, *, group: str, cap_kind: CapKind, cap: int | None
) -> int:
    """Set a cap, or remove the cap if `cap` is None. Return the number of held jobs requeued."""
    released_count: int = await connection.run_script(
        "groups/set_group_cap", group, _CAP_FIELDS[cap_kind], "" if cap is None else cap
    )
    return released_count


async def read_group_counts(connection: Connection, *, group: str) -> GroupCounts | None:
    """Return the counts of `group`, or None if expired jobs remain and another run is needed."""
    counts_json = await connection.run_script("groups/read_group_counts", group)
    return None if counts_json is None else GroupCounts.model_validate_json(counts_json)


async def filter_group_members(
    connection: Connection, *, group: str, job_ids: Sequence[str]
) -> list[str]:
    """Return the `job_ids` that no job outside `group` has reused."""
    member_ids: list[str] = await connection.run_script(
        "groups/filter_group_members", group, *job_ids
    )
    return member_ids


async def add_group_webhook(connection: Connection, *, group: str, webhook: str) -> None:
    """Notify `webhook` when `group` has no unfinished job, immediately if it has none now."""
    await connection.run_script("groups/add_group_webhook", group, webhook)


async def delete_group_keys(connection: Connection, *, group: str) -> None:
    """Delete the hash and indexes of `group`, unless it has an unfinished job."""
    await connection.run_script("groups/delete_group_keys", group)
