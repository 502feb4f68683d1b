"""Listing jobs in pages, and counting them.

A job's status is `retried` once a new job, its *successor*, has replaced it. *Stored format 1* is
the first layout of the data in Redis.
"""

import re
from collections import Counter
from typing import NamedTuple, Self, get_args

from redraft.protocol.errors import InvalidRequest
from redraft.protocol.reports import JobPage, JobSummary, ListStatus
from redraft.store.reports import scripts
from redraft.store.reports.reporter import FINISHED_STATUSES
from redraft.store.server.connection import Argument, Connection

MAX_PAGE_SIZE = 1000
_COUNT_PAGE_SIZE = 2000


class JobFilter(NamedTuple):
    """The criteria for listing jobs. None matches any value."""

    status: ListStatus | None = None
    group: str | None = None
    error: str | None = None

    def validate(self) -> None:
        if self.status not in (None, *get_args(ListStatus)):
            statuses = ", ".join(get_args(ListStatus))
            raise InvalidRequest(f"status: {self.status!r} is not one of {statuses}")
        if self.error and self.status != "failed":
            raise InvalidRequest(f"error: requires status 'failed', but status is {self.status!r}")
        if self.group and self.status == "retried":
            raise InvalidRequest(
                "group: cannot be combined with status retried, "
                "because a job's successor replaces it in its group"
            )

    def matches_job(self, job: JobSummary, index_status: ListStatus) -> bool:
        """Return whether to list `job`, which was found in the index for `index_status`."""
        # In stored format 1 a retried job is still in its old index, and only an unfiltered listing
        # shows it from there.
        is_retried = bool(job.retried_as) and (index_status == "retried" or bool(self.status))
        return (
            index_status == ("retried" if is_retried else job.status)
            and self.group in (None, job.group)
            and self.error in (None, job.error)
        )


class _JobIndex(NamedTuple):
    """A sorted set of job ids. An index of waiting jobs also contains the running jobs."""

    status: ListStatus
    key: str


class _Cursor(NamedTuple):
    """The start of a page: a `_JobIndex`, numbered in listing order, and an offset in it."""

    index_number: int = 0
    offset: int = 0
    max_score: str = ""
    """In an index of finished jobs, `offset` counts from this score. Empty for the highest."""

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d):(\d{1,12}):(\d+\.?\d*|)", text)
        if not match:
            raise InvalidRequest("cursor: invalid value; pass the cursor of the previous page")
        index_number, offset, max_score = match.groups()
        return cls(int(index_number), int(offset), max_score)

    def serialize(self) -> str:
        return f"{self.index_number}:{self.offset}:{self.max_score}"


class JobListing:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._keys = connection.keys

    async def read_page(self, job_filter: JobFilter, limit: int, cursor: str | None) -> JobPage:
        """Return a page of jobs: running, then waiting oldest first, then finished newest first.

        `cursor` is from the previous page, or None for the first page. Raise InvalidRequest if an
        argument is invalid.
        """
        job_filter.validate()
        if not 1 <= limit <= MAX_PAGE_SIZE:
            raise InvalidRequest(f"limit: {limit} is not between 1 and {MAX_PAGE_SIZE}")
        start_cursor = _Cursor.parse(cursor) if cursor else _Cursor()
        total_count = await self._count_matching_jobs(job_filter)
        jobs, next_cursor = await self._read_matching_jobs(job_filter, limit, start_cursor)
        return JobPage(jobs=jobs, cursor=next_cursor, total=total_count)

    async def count_failures(self, group: str | None) -> Counter[str]:
        """Count the failed jobs of `group`, or of the whole fleet if it is None, by error code."""
        (failed_key,) = (key for status, key in self._list_indexes(group) if status == "failed")
        return await self._count_jobs_by_state(failed_key)

    def _list_indexes(self, group: str | None) -> list[_JobIndex]:
        """Return the indexes of all jobs, or of the jobs of `group`, in listing order."""
        keys = self._keys
        indexes = [_JobIndex("running", keys.running_jobs)]
        if group:
            indexes.append(_JobIndex("waiting", f"{keys.group_members}unfinished:{group}"))
            for status in FINISHED_STATUSES:
                indexes.append(_JobIndex(status, f"{keys.group_members}{status}:{group}"))
            return indexes
        for queue_key in (keys.high_queue, keys.normal_queue, keys.low_queue):
            indexes.append(_JobIndex("waiting", queue_key))
        for status in FINISHED_STATUSES:
            indexes.append(_JobIndex(status, keys.finished_index + status))
        indexes.append(_JobIndex("retried", keys.finished_index + "retried"))
        return indexes

    async def _read_matching_jobs(
        self, job_filter: JobFilter, limit: int, start_cursor: _Cursor
    ) -> tuple[list[JobSummary], str | None]:
        """Return up to `limit` jobs from `start_cursor`, and the next page's cursor or None."""
        jobs: list[JobSummary] = []
        indexes = self._list_indexes(job_filter.group)
        offset, max_score = start_cursor.offset, start_cursor.max_score
        for index_number in range(start_cursor.index_number, len(indexes)):
            status, key = indexes[index_number]
            is_finished_index = status not in ("running", "waiting")
            read_count = limit + 1  # One more job shows whether another page follows.
            while job_filter.status in (None, status):
                zrange_arguments: tuple[Argument, ...] = (offset, offset + read_count - 1)
                if is_finished_index:  # By score, so that newly finished jobs do not shift pages.
                    score_range = (max_score or "+inf", "-inf", "BYSCORE", "REV")
                    zrange_arguments = (*score_range, "LIMIT", offset, read_count)
                ids_and_scores = await self._connection.execute(
                    "ZRANGE", key, *zrange_arguments, "WITHSCORES"
                )
                summaries = await scripts.read_job_summaries(
                    self._connection, job_ids=ids_and_scores[::2]
                )
                for job, score in zip(summaries, ids_and_scores[1::2], strict=True):
                    if job and job_filter.matches_job(job, status):
                        if len(jobs) == limit:
                            return jobs, _Cursor(index_number, offset, max_score).serialize()
                        jobs.append(job)
                    if is_finished_index and score != max_score:
                        offset, max_score = 0, score
                    offset += 1
                if len(summaries) < read_count:
                    break
                read_count = MAX_PAGE_SIZE // 2  # Few jobs match, so read further ahead.
            offset, max_score = 0, ""
        return jobs, None

    async def _count_matching_jobs(self, job_filter: JobFilter) -> int:
        """Count the jobs that match `job_filter`, after removing expired jobs from the indexes.

        A job that a worker has claimed counts as waiting while it is blocked, as by a rate limit.
        """
        index_keys = [
            key
            for status, key in self._list_indexes(job_filter.group)
            if status != "running" and job_filter.status in (None, status)
        ]
        job_counts = None
        while job_counts is None:
            job_counts = await scripts.read_index_sizes(self._connection, index_keys=index_keys)
        if job_filter.error:
            return (await self.count_failures(job_filter.group))[job_filter.error]
        if job_filter.status not in ("running", "waiting"):
            return sum(job_counts)
        leased_counts = await self._count_jobs_by_state(self._keys.running_jobs, job_filter.group)
        if job_filter.status == "running":
            return leased_counts["running"]
        return max(0, sum(job_counts) - leased_counts["running"])

    async def _count_jobs_by_state(self, index_key: str, group: str | None = None) -> Counter[str]:
        """Count the jobs in `index_key` by error code or, if leased, as "running" or "waiting"."""
        counts, offset = Counter[str](), 0
        while True:
            page = await scripts.count_jobs_by_state(
                self._connection,
                index_key=index_key,
                offset=offset,
                page_size=_COUNT_PAGE_SIZE,
                group=group,
            )
            counts.update(page.counts_by_state)
            if page.scanned_count < _COUNT_PAGE_SIZE:
                return counts
            offset += _COUNT_PAGE_SIZE
