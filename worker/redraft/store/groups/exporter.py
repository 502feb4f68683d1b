"""Reading all of a group's results, and reporting the missing results.

A group's *members* are its job ids, in one sorted set for each status. A result is *missing* if its
job's retention has ended or Redis has evicted it.
"""

from collections.abc import AsyncGenerator, Sequence
from itertools import batched

from redraft.protocol.errors import ResultsMissing
from redraft.protocol.results import Result, Status
from redraft.store.groups import scripts
from redraft.store.groups.group_store import GroupStore
from redraft.store.observe.job_reader import JobReader
from redraft.store.server.connection import Connection

_PAGE_SIZE = 200


class GroupExporter:
    def __init__(self, connection: Connection, groups: GroupStore, job_reader: JobReader) -> None:
        self._connection = connection
        self._keys = connection.keys
        self._groups = groups
        self._job_reader = job_reader

    async def read_results(
        self, group: str, statuses: Sequence[Status]
    ) -> AsyncGenerator[tuple[str, Result]]:
        """Yield the id and the stored result of each job of `group` that has one of `statuses`.

        After the last result, raise ResultsMissing if any such job's result is missing.
        """
        await self._groups.read_counts(group)  # Removes expired jobs, and an expired group.
        missing_jobs, missing_count = dict[str, Status](), 0
        for status in statuses:
            exported_ids, unread_ids = set[str](), list[str]()
            async for job_ids in self._groups.iter_member_pages(group, status):
                member_ids = await scripts.filter_group_members(
                    self._connection, group=group, job_ids=job_ids
                )
                async for job_id, result in self._job_reader.iter_results(member_ids):
                    if result.status == status:
                        exported_ids.add(job_id)
                        yield job_id, result
                unread_ids += [job_id for job_id in job_ids if job_id not in exported_ids]
            # Read the members first, because an expiring job moves from there to the expired set.
            evicted_ids = await self._select_remaining_members(group, status, unread_ids)
            expired_ids, unidentified_count = await self._read_expired_members(group, status)
            missing_ids = [job_id for job_id in expired_ids if job_id not in exported_ids]
            status_by_id = dict.fromkeys(missing_ids + evicted_ids, status)
            missing_jobs |= status_by_id
            missing_count += len(status_by_id) + unidentified_count
        if missing_count:
            raise ResultsMissing(group, missing_jobs, missing_count)

    async def _select_remaining_members(
        self, group: str, status: Status, job_ids: Sequence[str]
    ) -> list[str]:
        """Return the `job_ids` that are still members of `group` with `status`.

        A job that was deleted, retried or expired during the export is no longer a member.
        """
        members_key, member_ids = f"{self._keys.group_members}{status}:{group}", list[str]()
        for id_batch in batched(job_ids, _PAGE_SIZE, strict=False):
            scores = await self._connection.execute("ZMSCORE", members_key, *id_batch)
            member_ids += [job_id for job_id, score in zip(id_batch, scores, strict=True) if score]
        return member_ids

    async def _read_expired_members(self, group: str, status: Status) -> tuple[list[str], int]:
        """Return the ids of the expired jobs, and the number whose ids are no longer stored."""
        execute, member_prefix = self._connection.execute, f"{status}:"
        # Read first, so that a job which expires during the scan is not counted without an id.
        expired_count = int(
            await execute("HGET", self._keys.group + group, f"expired:{status}") or 0
        )
        expired_members_key, cursor, job_ids = self._keys.expired_members + group, None, set[str]()
        while expired_count and cursor != "0":
            cursor, members_and_scores = await execute(
                "ZSCAN",
                expired_members_key,
                cursor or 0,
                "MATCH",
                f"{member_prefix}*",
                "COUNT",
                1000,
            )
            job_ids.update(member.removeprefix(member_prefix) for member in members_and_scores[::2])
        return sorted(job_ids), max(0, expired_count - len(job_ids))
