"""Counting, capping, cancelling and deleting the jobs of a group.

A *cap* limits the total tokens or cost of a group's jobs. While it is reached, the group's waiting
jobs are *held*: excluded from the queue. An *external job* was submitted with plain Redis commands,
and joins its group only when it is *admitted*.
"""

from collections.abc import AsyncIterator
from typing import Literal, get_args

from redraft.protocol.reports import GroupCounts
from redraft.protocol.results import Status
from redraft.protocol.usage_counters import NANODOLLARS_PER_DOLLAR
from redraft.store.groups import scripts
from redraft.store.jobs.job_store import JobStore
from redraft.store.server.connection import Connection

_PAGE_SIZE = 200


class GroupStore:
    def __init__(self, connection: Connection, jobs: JobStore) -> None:
        self._connection = connection
        self._keys = connection.keys
        self._jobs = jobs

    async def read_counts(self, group: str) -> GroupCounts:
        """Return the counts of `group`, after admitting external jobs and removing expired jobs."""
        await self._jobs.register_external_jobs()
        counts = None
        while counts is None:
            counts = await scripts.read_group_counts(self._connection, group=group)
        return counts

    async def set_token_cap(self, group: str, max_tokens: int | None) -> None:
        await self._set_cap(group, "tokens", max_tokens)

    async def set_cost_cap(self, group: str, max_dollars: float | None) -> None:
        nanodollars = None if max_dollars is None else round(max_dollars * NANODOLLARS_PER_DOLLAR)
        await self._set_cap(group, "nanodollars", nanodollars)

    async def _set_cap(self, group: str, cap_kind: scripts.CapKind, cap: int | None) -> None:
        """Set the cap, or remove it if `cap` is None. Requeue held jobs if no cap is reached."""
        while await scripts.set_group_cap(
            self._connection, group=group, cap_kind=cap_kind, cap=cap
        ):
            pass  # Each run requeues another batch of held jobs.

    async def add_webhook(self, group: str, webhook: str) -> None:
        """Notify `webhook` once, when the group's last job finishes, or now if it has finished."""
        await self.read_counts(group)  # Updates the group's member sets.
        await scripts.add_group_webhook(self._connection, group=group, webhook=webhook)

    def iter_member_pages(
        self, group: str, status: Literal["unfinished", Status]
    ) -> AsyncIterator[list[str]]:
        """Yield pages of the ids of the group's jobs with `status`, in submission order."""
        return self._iter_id_pages(f"{self._keys.group_members}{status}:{group}")

    async def cancel_jobs(self, group: str) -> int:
        """Cancel the group's unfinished jobs. Return their number, excluding dry runs."""
        await self._jobs.register_external_jobs()
        async for job_ids in self._iter_id_pages(self._keys.dry_runs + group):
            await self._jobs.cancel_jobs(job_ids)
        cancelled_count = 0
        async for job_ids in self.iter_member_pages(group, "unfinished"):
            cancelled_count += await self._jobs.cancel_jobs(job_ids)
        return cancelled_count

    async def delete_group(self, group: str) -> int:
        """Cancel and delete the group's jobs, and delete its caps. Return the number of jobs."""
        # Unregister the webhooks first, so that cancelling the last job notifies no webhook.
        await self._connection.execute("HDEL", self._keys.group + group, "webhooks")
        await self.cancel_jobs(group)
        deleted_count = 0
        for status in get_args(Status):
            async for job_ids in self.iter_member_pages(group, status):
                deleted_count += await self._jobs.delete_jobs(job_ids, group=group)
        # Delete the non-members: dry runs, retried jobs, and expired jobs whose text is stored.
        async for job_ids in self._iter_id_pages(self._keys.orphaned_jobs + group):
            await self._jobs.delete_jobs(job_ids, group=group)
        await scripts.delete_group_keys(self._connection, group=group)
        return deleted_count

    async def _iter_id_pages(self, key: str) -> AsyncIterator[list[str]]:
        """Yield pages of the sorted set `key`, by score, since removals would shift the ranks."""
        execute, min_score = self._connection.execute, "-inf"
        while ids_and_scores := await execute(
            "ZRANGEBYSCORE", key, min_score, "+inf", "WITHSCORES", "LIMIT", 0, _PAGE_SIZE
        ):
            last_score = ids_and_scores[-1]
            tied_ids = await execute("ZRANGEBYSCORE", key, last_score, last_score)
            job_ids = list(dict.fromkeys(ids_and_scores[::2] + tied_ids))
            for start_index in range(0, len(job_ids), _PAGE_SIZE):
                yield job_ids[start_index : start_index + _PAGE_SIZE]
            min_score = f"({last_score}"
