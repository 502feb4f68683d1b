"""A plain arq worker. PEER_POLL sets its poll delay, in seconds."""

import json
import os

from arq import Worker
from arq.connections import RedisSettings

from bench.peers import job


async def fold(ctx, text, steps):
    return await job.apply_steps(ctx["job_id"], text, steps)


async def run_worker():
    worker = Worker(
        [fold],
        redis_settings=RedisSettings.from_dsn(job.REDIS_URL),
        max_jobs=job.SLOT_COUNT,
        poll_delay=float(os.environ.get("PEER_POLL", "0.5")),
        job_serializer=json.dumps,
        job_deserializer=json.loads,
        log_results=False,
    )
    await worker.async_run()


job.main(run_worker)
