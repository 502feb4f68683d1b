"""Fetches the results and revisions that a file's plan needs from its finished jobs.

A plan has the job requests for one file, and assembles their results. Revision `n` is a job's text
after its `n`th edit.
"""

import asyncio
from collections.abc import Collection, Sequence

from redraft.client.handles import Job
from redraft.files.plan import JobOutput, Plan
from redraft.protocol.events import Revision
from redraft.protocol.results import Result


async def fetch_job_outputs(
    plan: Plan, jobs: Sequence[Job], results: Sequence[Result]
) -> list[JobOutput]:
    """Pair the `results` of finished jobs with the revisions that `plan` needs.

    If any result's status is not `done`, no revisions are fetched.
    """
    if not plan.revision_numbers or any(result.status != "done" for result in results):
        return [JobOutput(result) for result in results]
    revisions = await asyncio.gather(*(fetch_revisions(job, plan.revision_numbers) for job in jobs))
    return [JobOutput(*pair) for pair in zip(results, revisions, strict=True)]


async def fetch_revisions(job: Job, revision_numbers: Collection[int]) -> dict[int, str]:
    """Return the stored texts of the revisions in `revision_numbers`, by number."""
    events = (raw_event.parse() async for raw_event in job.raw_events(follow=False))
    return {
        event.n: event.text
        async for event in events
        if isinstance(event, Revision) and event.n in revision_numbers
    }
