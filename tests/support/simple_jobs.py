"""Minimal editing jobs, for tests of model calls in which the text is irrelevant."""

import asyncio

from tests.support.waiting import collect_event_types

CAT_REQUEST = {"text": "a cat", "steps": ["cat -> dog"]}
PARAGRAPH = "A cat sat on the mat, and it purred for the whole afternoon. " * 6
PARAGRAPH_REQUEST = CAT_REQUEST | {"text": PARAGRAPH}
DOCUMENT_STEP = {"instruction": "fix", "scope": "document"}
"""A step that sends the whole text in one call."""
EVENTS_WITHOUT_RETRY = ["started", "revision", "finished"]
"""The event types of a one-step job that succeeds at its first attempt."""


async def run_job(client, request, **fields):
    """Submit `request` with `fields` added, and return its result."""
    job = await client.submit(request | fields)
    return await job.result()


async def run_fold(client, text, steps, **fields):
    job = await client.fold(text, steps, **fields)
    return await job.result()


async def run_jobs_serially(client, job_count, **fields):
    """Run `PARAGRAPH_REQUEST` `job_count` times serially, and return each job's event types."""
    request = PARAGRAPH_REQUEST | fields
    return [await collect_event_types(await client.submit(request)) for _ in range(job_count)]


async def submit_jobs(client, job_count, **fields):
    return await client.submit_many([{"text": "a cat", "steps": ["fix"], **fields}] * job_count)


async def wait_for_results(jobs):
    return await asyncio.gather(*(job.result() for job in jobs))


async def collect_revision_models(job):
    """Wait until the job ends, and return the list of models that wrote each revision."""
    return [list(event.models) async for event in job.events() if event.type == "revision"]
