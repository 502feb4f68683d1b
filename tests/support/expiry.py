"""Helpers for tests of the expiry and eviction of Redis keys."""

import time

from redraft import ResultsMissing
from tests.support.waiting import wait_until

DAY_SECONDS = 86_400
NIGHT_REQUEST = {"text": "a cat", "steps": ["cat -> dog"], "group": "night"}
MISSING_JOBS = {"done": "done", "evicted": "done", "failed": "failed", "cancelled": "cancelled"}
"""The status of each job whose result `create_group_with_missing_results` removes, by id."""
_EVICTABLE_PREFIXES = (
    "arq:",
    "redraft:state:",
    "redraft:log:",
    "redraft:cache:",
    "redraft:shares:",
    "redraft:probe:",
)


async def list_unexpected_ttl_keys(redis):
    """Return the keys that have a TTL but must not be evictable under a `volatile-*` policy."""
    keys = [key for key in await redis.keys() if not key.startswith(_EVICTABLE_PREFIXES)]
    return [key for key in keys if await redis.pttl(key) > 0]


async def advance_expiries(redis, days):
    """Move every time in `redraft:key-expiries` back by `days`, in one transaction."""
    async with redis.pipeline() as pipeline:
        for key in await redis.zrange("redraft:key-expiries", 0, -1):
            pipeline.zincrby("redraft:key-expiries", -days * DAY_SECONDS * 1000, key)
        await pipeline.execute()


async def get_days_until_expiry(redis, key):
    return (await redis.zscore("redraft:key-expiries", key) / 1000 - time.time()) / DAY_SECONDS


async def wait_until_deleted(redis, *keys):
    async def are_deleted():
        return not await redis.exists(*keys)

    await wait_until(are_deleted)


async def wait_until_expired(redis, *job_ids):
    await wait_until_deleted(redis, *(f"redraft:state:{job_id}" for job_id in job_ids))


async def wait_until_idle(group):
    async def is_idle():
        return not (await group.counts()).unfinished

    await wait_until(is_idle)


async def read_export(group, status=None):
    """Return the exported ids, and the ResultsMissing that followed them or None."""
    job_ids = []
    try:
        async for job_id, _ in group.results(status):
            job_ids.append(job_id)
    except ResultsMissing as error:
        return job_ids, error
    return job_ids, None


async def create_group_with_missing_results(start_worker, client, redis):
    """Finish five jobs in one group: three expire, one is evicted, and `stored` remains."""
    expiring_request = NIGHT_REQUEST | {"retention": 1}
    await (await client.submit(expiring_request | {"job_id": "cancelled"})).cancel()
    await client.submit_many(
        [
            expiring_request | {"job_id": "done"},
            expiring_request | {"job_id": "failed", "token_budget": 1},
            NIGHT_REQUEST | {"job_id": "evicted"},
            NIGHT_REQUEST | {"job_id": "stored"},
        ]
    )
    await start_worker()
    await wait_until_idle(client.group("night"))
    await redis.delete("arq:result:evicted")
    await wait_until_expired(redis, "done", "failed", "cancelled")
    return client.group("night")
