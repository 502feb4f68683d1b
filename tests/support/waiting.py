"""Functions that wait for a job's events, for its failure, or for an arbitrary condition."""

import asyncio
from contextlib import aclosing, asynccontextmanager

import pytest

from redraft import JobFailed
from redraft.protocol.events import RawEvent

POLL_TIMEOUT_SECONDS = 30
POLL_INTERVAL_SECONDS = 0.02


async def wait_for_first_event(job, event_type, **expected_fields):
    """Return the job's first event of `event_type` whose attributes equal `expected_fields`."""
    async with aclosing(job.events()) as events:
        async for event in events:
            if event.type == event_type and has_fields(event, expected_fields):
                return event
    raise AssertionError(f"the job ended without a {event_type} event: {event}")


def has_fields(instance, expected_fields):
    return all(getattr(instance, name) == value for name, value in expected_fields.items())


@asynccontextmanager
async def subscribe_to_events(redis, job_id):
    """Yield an iterator of a job's published events. Submit the job inside the block.

    Unlike `job.events()`, the iterator includes early events that are published but not stored.
    """

    async def iter_events():
        async for message in pubsub.listen():
            event = RawEvent.from_json(message["data"]).parse()
            yield event
            if event.type == "finished":
                return

    async with redis.pubsub() as pubsub:
        await pubsub.subscribe(f"redraft:revisions:{job_id}")
        await anext(pubsub.listen())  # The confirmation of the subscription.
        yield iter_events()


async def wait_for_failure(job):
    """Assert that the job fails with no text, and return its `Failure`."""
    with pytest.raises(JobFailed) as raised:
        await job.result()
    assert raised.value.result.text is None
    return raised.value.result.error


async def collect_event_types(job):
    """Wait until the job ends, and return the types of its stored events."""
    return [event.type async for event in job.events() if event.seq]


async def wait_until(condition):
    """Poll the async function `condition`, and return its first true value.

    Polling is only for a state change that publishes no event.
    """
    async with asyncio.timeout(POLL_TIMEOUT_SECONDS):
        while not (value := await condition()):
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
    return value


async def wait_for_reason(job, reason, **expected_fields):
    """Return the job's status once it is `waiting` for `reason` and has `expected_fields`."""
    expected_fields |= {"status": "waiting", "reason": reason}

    async def get_matching_status():
        status = await job.status()
        return status if has_fields(status, expected_fields) else None

    return await wait_until(get_matching_status)
