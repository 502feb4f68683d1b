"""Starts a fresh Redis, a scripted model and workers of one queue library, for one measurement."""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager

import psutil
from redis.asyncio import Redis

from bench.workloads import STANDARD_STEPS, build_standard_text
from redraft import Client, JobFailed
from tests.support.processes import (
    REDRAFT_COMMAND,
    REPOSITORY_ROOT,
    RedisProcess,
    ServiceProcess,
    run_process,
)
from tests.support.scripted_model import ScriptedModel, default_reply

PEERS_VENV = REPOSITORY_ROOT / "bench/.peers"
"""The virtual environment of the other queue libraries, whose requirements conflict with arq's."""


class Harness:
    """The services of one measurement. `library` is "redraft", or a peer in `bench/peers/`."""

    def __init__(self, library, redis_server, model, redis, client, exit_stack):
        self.library = library
        self.redis_server = redis_server
        self.model = model
        self.redis = redis
        self.client = client
        self.workers = []
        self._environment = {
            "REDIS_URL": redis_server.url,
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "none",
            "REDRAFT_MODEL": "scripted",
        }
        self._exit_stack = exit_stack
        self._submitted_count = 0

    async def start_workers(self, worker_count, slot_count, *arguments, **environment):
        """Start `worker_count` worker processes, each with a concurrency of `slot_count`."""
        if self.library == "redraft":
            command = (*REDRAFT_COMMAND, "worker", *arguments)
        else:
            command = self._build_peer_command("work")
        environment["REDRAFT_CONCURRENCY"] = slot_count
        for _ in range(worker_count):
            self.workers.append(await self._start_service(command, "worker.started", environment))

    async def start_web_server(self, port=0):
        """Start `redraft serve`, and return its process and its URL."""
        command = (*REDRAFT_COMMAND, "serve")
        server = await self._start_service(command, "web.started", {"PORT": port})
        return server, (await server.wait_for_log("web.started"))["url"]

    async def run_cli(self, *arguments, **options):
        """Run a `redraft` command, which must succeed. `options` are as for `run_process`."""
        output = await run_process(*REDRAFT_COMMAND, *arguments, **self._environment | options)
        assert output.exit_code == 0, output.stderr[-500:]

    async def submit_jobs(self, job_count, **request_fields):
        """Enqueue standard jobs with unique texts. `request_fields` override their fields."""
        job_numbers = range(self._submitted_count, self._submitted_count + job_count)
        self._submitted_count += job_count
        requests = [
            {"text": build_standard_text(number), "steps": STANDARD_STEPS, **request_fields}
            for number in job_numbers
        ]
        if self.library == "redraft":
            await self.client.submit_many(requests)
        elif self.library == "arq":
            await self._enqueue_arq_jobs(zip(job_numbers, requests, strict=True))
        else:
            command, stdin = self._build_peer_command("send"), json.dumps(requests)
            output = await run_process(
                *command, stdin=stdin, cwd=REPOSITORY_ROOT, **self._environment
            )
            assert output.exit_code == 0, output.stderr

    async def count_finished_jobs(self):
        """Count the finished jobs. A peer's job finishes with its last revision or a failure."""
        return await self.redis.xlen("redraft:finished" if self.library == "redraft" else "ended")

    async def count_failed_jobs(self):
        if self.library == "redraft":
            return await self.redis.zcard("redraft:index:failed")
        return sum(entry["ok"] == "0" for _, entry in await self.redis.xrange("ended"))

    async def wait_for_finished_jobs(self, job_count):
        while await self.count_finished_jobs() < job_count:
            await asyncio.sleep(0.05)

    async def count_redis_commands(self):
        """Count the executed commands, including commands in scripts, except XLEN (polling)."""
        stats = await self.redis.info("commandstats")
        return sum(stat["calls"] for name, stat in stats.items() if name != "cmdstat_xlen")

    def get_worker_cpu_seconds(self):
        """Return the user and system CPU time of all workers together."""
        processes = (psutil.Process(worker.process.pid) for worker in self.workers)
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    def get_worker_rss_megabytes(self):
        """Return the resident set size of the first worker."""
        return psutil.Process(self.workers[0].process.pid).memory_info().rss / 1e6

    async def _start_service(self, command, ready_event, environment):
        service = await ServiceProcess.start(
            *command,
            ready_event=ready_event,
            cwd=REPOSITORY_ROOT,
            **self._environment | environment,
        )
        self._exit_stack.push_async_callback(service.kill)
        return service

    def _build_peer_command(self, subcommand):
        python_path = sys.executable if self.library == "arq" else PEERS_VENV / "bin/python"
        return (python_path, "-m", f"bench.peers.with_{self.library}", subcommand)

    async def _enqueue_arq_jobs(self, numbered_requests):
        now_ms = int(time.time() * 1000)
        async with self.redis.pipeline() as pipeline:
            for job_id, request in numbered_requests:
                envelope = {"f": "fold", "a": [], "k": request, "t": None, "et": now_ms}
                pipeline.set(f"arq:job:{job_id}", json.dumps(envelope))
                pipeline.zadd("arq:queue", {job_id: now_ms})
            await pipeline.execute()


@asynccontextmanager
async def start_harness(library="redraft", script=default_reply, records_calls=False):
    """Yield a `Harness` with no workers yet. `script` produces the model's reply to each call."""
    async with AsyncExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(RedisProcess(directory))
        model = await stack.enter_async_context(ScriptedModel(script, records_calls=records_calls))
        redis = await stack.enter_async_context(Redis.from_url(server.url, decode_responses=True))
        client = await stack.enter_async_context(Client(server.url, prefix=""))
        yield Harness(library, server, model, redis, client, stack)


async def run_fold(client, text, steps, **request_fields):
    """Submit a fold, and return its result. Raise `JobFailed` if it fails."""
    job = await client.fold(text, steps, **request_fields)
    return await job.result()


async def wait_for_result(job):
    """Return the result of `job` even if it failed, because a failed job has usage too."""
    try:
        return await job.result()
    except JobFailed as error:
        return error.result


async def measure_seconds(operation, repeat_count=1):
    """Return the median wall time of `await operation()` over `repeat_count` runs."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        await operation()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)
