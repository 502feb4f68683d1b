"""A taskiq worker, on the Redis stream broker, which acknowledges its jobs."""

from typing import Annotated

from taskiq import Context, TaskiqDepends
from taskiq.api import run_receiver_task
from taskiq_redis import RedisAsyncResultBackend, RedisStreamBroker

from bench.peers import job

broker = RedisStreamBroker(job.REDIS_URL, consumer_id="0", max_connection_pool_size=10_000)
broker.with_result_backend(RedisAsyncResultBackend(job.REDIS_URL, max_connection_pool_size=10_000))


@broker.task(task_name="fold")
async def fold(text, steps, context: Annotated[Context, TaskiqDepends()]):
    return await job.apply_steps(context.message.task_id, text, steps)


async def run_worker():
    await run_receiver_task(broker, max_async_tasks=job.SLOT_COUNT, run_startup=True)


async def enqueue_jobs(requests):
    await broker.startup()
    for request in requests:
        await fold.kiq(**request)


job.main(run_worker, enqueue_jobs)
