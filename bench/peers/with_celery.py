"""A Celery worker. Celery has no async tasks, so its threads submit each job to one event loop."""

import asyncio

from celery import Celery

from bench.peers import job

app = Celery(broker=job.REDIS_URL, backend=job.REDIS_URL)
app.conf.update(task_acks_late=True, worker_redirect_stdouts=False)


async def run_worker():
    loop = asyncio.get_running_loop()

    @app.task(name="fold", bind=True)
    def fold(task, text, steps):
        return asyncio.run_coroutine_threadsafe(
            job.apply_steps(task.request.id, text, steps), loop
        ).result()

    options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    worker = app.WorkController(pool="threads", concurrency=job.SLOT_COUNT, **options)
    await asyncio.to_thread(worker.start)


async def enqueue_jobs(requests):
    for request in requests:
        app.send_task("fold", kwargs=request)


job.main(run_worker, enqueue_jobs)
