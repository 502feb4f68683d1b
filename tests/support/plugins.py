"""A plugin that worker processes can import, and a factory for plugins of one function."""

import os
from pathlib import Path

from redis import Redis

from redraft import Finding, JobContext, Plugin

plugin = Plugin()


def create_plugin(step=None, check=None, **decorator_options):
    """Return a plugin with the functions `step` and `check`, each registered as "mine"."""
    new_plugin = Plugin()
    for register, function in ((new_plugin.step, step), (new_plugin.check, check)):
        if function:
            function.__name__ = "mine"
            register(**decorator_options)(function)
    return new_plugin


def block_until_ended(job_id):
    """Block the calling thread, including its event loop, until job `job_id` has a result."""
    with Redis.from_url(os.environ["REDIS_URL"]) as redis, redis.pubsub() as channel:
        channel.subscribe(f"redraft:revisions:{job_id}")
        for _ in channel.listen():
            if redis.exists(f"arq:result:{job_id}"):
                return


def record_run(job):
    """Append a line to the file that the job's `runs` metadata names."""
    with Path(job.metadata["runs"]).open("a") as run_log:
        print("ran", file=run_log)


@plugin.step
def tidy(text):
    return text.replace("(tm)", "™")


@plugin.step
def append_now(text, job: JobContext):
    record_run(job)
    return f"{text} now"


@plugin.step
async def block_worker(text, job):
    record_run(job)
    block_until_ended(job.job_id)
    return text


@plugin.step
def crash_worker(text):
    os._exit(1)


@plugin.check
def no_shouting(source, edited_text):
    return [Finding("use no exclamation mark")] if "!" in edited_text else []
