"""Edit a text with arq alone: python stock_arq.py JOB_ID STEP... < text"""

import asyncio
import json
import os
import sys
from datetime import timedelta

from arq import create_pool
from arq.connections import RedisSettings
from arq.jobs import Job

QUEUE = "redraft:queue"


async def edit_text(job_id: str, text: str, steps: list[str]) -> dict:
    settings = RedisSettings.from_dsn(os.environ.get("REDIS_URL", "redis://localhost:6379"))
    # arq's default is pickle, which redraft never loads.
    async with await create_pool(settings, job_serializer=json.dumps) as redis:
        await redis.enqueue_job(
            "fold",
            text=text,
            steps=steps,
            _job_id=job_id,
            _queue_name=QUEUE,
            _expires=timedelta(days=365),  # By default, arq drops a job that has waited for a day.
        )
        # enqueue_job returns None if the id exists, so look the job up by its id.
        return await Job(job_id, redis, QUEUE, json.loads).result(poll_delay=0.1)


if __name__ == "__main__":
    job_id, *steps = sys.argv[1:]
    result = asyncio.run(edit_text(job_id, sys.stdin.read(), steps))
    if result["status"] != "done":  # arq raises no exception for a failed redraft job.
        sys.exit(f"{result['status']}: {result['error']}")
    print(result["text"], end="")
