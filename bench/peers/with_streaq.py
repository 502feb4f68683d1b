"""A streaQ worker."""

from streaq import Worker

from bench.peers import job

worker = Worker(job.REDIS_URL, concurrency=job.SLOT_COUNT)


@worker.task
async def fold(text, steps):
    return await job.apply_steps(fold.context.task_id, text, steps)


async def run_worker():
    await worker.run_async()


async def enqueue_jobs(requests):
    async with worker:
        await worker.enqueue_many([fold.enqueue(**request) for request in requests])


job.main(run_worker, enqueue_jobs)
