"""A SAQ worker."""

from saq import Queue, Worker

from bench.peers import job

queue = Queue.from_url(job.REDIS_URL)


async def fold(ctx, *, text, steps):
    return await job.apply_steps(ctx["job"].key, text, steps)


async def run_worker():
    await Worker(queue, [fold], concurrency=job.SLOT_COUNT).start()


async def enqueue_jobs(requests):
    for request in requests:
        await queue.enqueue("fold", timeout=300, **request)


job.main(run_worker, enqueue_jobs)
