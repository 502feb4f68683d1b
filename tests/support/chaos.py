"""A seeded run of a fleet under kills, suspensions, deploys, Redis restarts and provider errors.

The run asserts that every job finishes exactly once, and that a model call is repeated only if it
was in flight when its worker was killed or suspended. Usage:

    python -m tests.support.chaos [JOBS] [SEED]
"""

import argparse
import asyncio
import random
import signal
import tempfile
import time
from collections import Counter

from redis.asyncio import Redis

from redraft import Client
from tests.support.expiry import list_unexpected_ttl_keys
from tests.support.processes import RedisProcess, fork_worker
from tests.support.receivers import WebhookReceiver, write_webhook_config
from tests.support.scripted_model import ScriptedModel, build_completion, build_error_response
from tests.support.waiting import wait_until

STEPS = ["cat -> dog", "dog -> fox", "fox -> owl"]
WORKER_COUNT = 4
SLOTS_PER_WORKER = 25
LEASE_SECONDS = 5
GROUP_COUNT = 5
BAD_REPLY_RATE = 0.02


class FaultInjector:
    """Runs the worker processes, and injects faults into the workers, the model and Redis.

    An edit is identified by the pair of its job id and its step's instruction.
    """

    def __init__(self, seed, redis_server, model, latency_seconds, worker_variables):
        self.workers = []
        self.fault_counts = Counter()
        self.call_counts = Counter()
        """The number of valid replies that the model has started, by edit."""
        self.permitted_repeat_counts = Counter()
        """The number of calls that may have been in flight at a kill or suspension, by edit."""
        self._random = random.Random(seed)
        self._redis_server = redis_server
        self._model = model
        self._latency_seconds = latency_seconds
        self._worker_variables = worker_variables
        self._build_provider_error = None
        self._failed_edits = set()
        self._job_ids_by_resumed_worker_name = {}
        self._fault_functions = {
            "kill": self._kill_worker,
            "freeze": self._suspend_worker,
            "deploy": self._redeploy_worker,
            "restart": self._restart_redis,
            "outage": self._simulate_outage,
            "throttle": self._simulate_rate_limit,
        }
        model.script = self._handle_call

    async def start_worker(self):
        name = f"worker-{self._random.random()}"
        worker = await fork_worker(
            REDIS_URL=self._redis_server.url,
            OPENAI_BASE_URL=self._model.url,
            OPENAI_API_KEY=name,  # Identifies the worker in each of its calls.
            REDRAFT_MODEL="scripted",
            REDRAFT_CONCURRENCY=SLOTS_PER_WORKER,
            REDRAFT_LEASE=LEASE_SECONDS,
            **self._worker_variables,
        )
        worker.name = name
        self.workers.append(worker)

    async def inject_faults(self, mean_interval_seconds, jobs_future):
        """Inject one fault at a time, until `jobs_future` is done and each kind has occurred."""
        fault_names = list(self._fault_functions)
        while True:
            for name in self._random.sample(fault_names, len(fault_names)):
                if jobs_future.done() and len(self.fault_counts) == len(fault_names):
                    return
                await asyncio.sleep(self._random.uniform(0.5, 1.5) * mean_interval_seconds)
                await self._fault_functions[name](self._random.choice(self.workers))
                self.fault_counts[name] += 1

    async def _handle_call(self, call):
        """Count `call`, and use the default reply after a delay. Fail `BAD_REPLY_RATE` of edits."""
        if self._build_provider_error:
            return self._build_provider_error()
        if call.kind != "edit":
            return None
        job_id = call.passage.split()[-1]
        edit = (job_id, call.instruction)
        # Seeded by the edit, so that the same edits fail in every run, regardless of timing.
        random_value = random.Random(str(edit)).random()
        if random_value < BAD_REPLY_RATE and edit not in self._failed_edits:
            self._failed_edits.add(edit)
            is_http_error = random_value < BAD_REPLY_RATE / 2
            return build_error_response(500) if is_http_error else build_completion("")
        self.call_counts[edit] += 1
        worker_name = call.headers["Authorization"].split()[-1]
        if job_id in self._job_ids_by_resumed_worker_name.get(worker_name, ()):
            # The worker was suspended while sending this call.
            self.permitted_repeat_counts[edit] += 1
        await asyncio.sleep(self._latency_seconds * (0.5 + random_value))
        return None

    async def _permit_repeats(self, worker):
        """Permit a repeat of the current step of each job leased by `worker`. Return the ids."""
        async with Redis.from_url(self._redis_server.url, decode_responses=True) as redis:
            running_ids = await redis.zrange("redraft:running", 0, -1)
            pipeline = redis.pipeline()
            for job_id in running_ids:
                pipeline.hget(f"redraft:state:{job_id}", "owner").xrange(f"redraft:log:{job_id}")
            replies = await pipeline.execute()
        leased_ids = set()
        for job_id, owner, events in zip(running_ids, replies[::2], replies[1::2], strict=True):
            if f":{worker.process.pid}:" in (owner or ""):
                leased_ids.add(job_id)
                revision_count = str(events).count('"type":"revision"')
                if revision_count < len(STEPS):
                    self.permitted_repeat_counts[job_id, STEPS[revision_count]] += 1
        return leased_ids

    async def _kill_worker(self, worker):
        self.workers.remove(worker)
        await worker.kill()
        await self._permit_repeats(worker)
        await self.start_worker()

    async def _suspend_worker(self, worker):
        """Suspend `worker` until its leases have expired, and then resume it."""
        worker.send_signal(signal.SIGSTOP)
        leased_ids = await self._permit_repeats(worker)
        await asyncio.sleep(LEASE_SECONDS * 1.3)
        self._job_ids_by_resumed_worker_name[worker.name] = leased_ids
        worker.send_signal(signal.SIGCONT)
        await asyncio.sleep(1)
        self._job_ids_by_resumed_worker_name.clear()

    async def _redeploy_worker(self, worker):
        assert await worker.stop() == 0
        self.workers.remove(worker)
        await self.start_worker()

    async def _restart_redis(self, _worker):
        self._redis_server.kill()
        await asyncio.sleep(self._random.uniform(0.2, LEASE_SECONDS * 1.3))
        await asyncio.to_thread(self._redis_server.start)

    async def _simulate_outage(self, _worker):
        await self._fail_all_calls(lambda: build_error_response(503), duration_seconds=1)

    async def _simulate_rate_limit(self, _worker):
        headers = {"retry-after-ms": "300"}
        await self._fail_all_calls(
            lambda: build_error_response(429, headers=headers), duration_seconds=0.2
        )

    async def _fail_all_calls(self, build_response, duration_seconds):
        self._build_provider_error = build_response
        await asyncio.sleep(duration_seconds)
        self._build_provider_error = None


def build_request(job_index):
    """Return a request whose text ends with its id. Odd indexes use the webhook's pipeline."""
    return {
        "job_id": str(job_index),
        "text": f"cat {job_index}",
        "group": f"group {job_index % GROUP_COUNT}",
        **({"pipeline": "pets"} if job_index % 2 else {"steps": STEPS}),
    }


async def check_job_events(job):
    """Follow `job` to its end, and assert that each event and revision occurs exactly once."""
    events = [event async for event in job.events() if event.seq]
    assert [event.seq for event in events] == list(range(1, len(events) + 1)), events
    texts = [event.text for event in events if event.type == "revision"]
    assert texts == [f"{animal} {job.id}" for animal in ("dog", "fox", "owl")], events
    assert events[-1].result.text == texts[-1]


async def check_webhooks(client, receiver, job_count):
    """Wait for the outbox to empty, and assert that each pipeline job posted one message id."""

    async def is_outbox_empty():
        return not (await client.status()).webhooks

    await wait_until(is_outbox_empty)
    texts_by_id = {
        message["id"]: message["data"]["result"]["text"] for message in receiver.messages
    }
    expected_texts = [f"owl {job_index}" for job_index in range(1, job_count, 2)]
    assert sorted(texts_by_id.values()) == sorted(expected_texts)


async def check_groups(client, job_count):
    """Assert that each group counts and lists exactly its own jobs, all done."""
    for group_index in range(GROUP_COUNT):
        group = client.group(f"group {group_index}")
        expected_ids = [str(job_index) for job_index in range(group_index, job_count, GROUP_COUNT)]
        assert (await group.counts()).total == len(expected_ids)
        assert sorted([job_id async for job_id, _ in group.results("done")]) == sorted(expected_ids)


async def check_redis_keys(redis_url, job_count):
    """Assert that each job finished once, that its keys expire, and that the queues are empty."""
    async with Redis.from_url(redis_url, decode_responses=True) as redis:
        entries = await redis.xrange("redraft:finished")
        finish_counts = Counter(entry["job_id"] for _, entry in entries)
        assert finish_counts == Counter(map(str, range(job_count)))
        job_keys = [key for key in await redis.keys() if key.rpartition(":")[2] in finish_counts]
        assert len(job_keys) == 3 * job_count
        assert not [key for key in job_keys if await redis.ttl(key) < 0]
        assert not await redis.exists("redraft:queue", "redraft:running")
        assert not await list_unexpected_ttl_keys(redis)
        assert not await redis.keys("redraft:message:*")


async def run_chaos(job_count, seed, latency_seconds=0.3, mean_interval_seconds=1.5):
    """Run `job_count` jobs under faults, assert the fleet's guarantees, and return a summary."""
    started_at = time.monotonic()
    durability_options = ("--appendonly", "yes", "--appendfsync", "always")
    with (
        tempfile.TemporaryDirectory() as directory,
        RedisProcess(directory, *durability_options) as redis_server,
    ):
        async with (
            ScriptedModel(records_calls=False) as model,
            Client(redis_server.url) as client,
            WebhookReceiver() as receiver,
        ):
            worker_variables = write_webhook_config(directory, receiver.url, STEPS)
            injector = FaultInjector(seed, redis_server, model, latency_seconds, worker_variables)
            receiver.responses = [500, 204, 204] * (job_count // 20)
            try:
                await asyncio.gather(*(injector.start_worker() for _ in range(WORKER_COUNT)))
                jobs = await client.submit_many(map(build_request, range(job_count)))
                jobs_future = asyncio.gather(*map(check_job_events, jobs))
                await injector.inject_faults(mean_interval_seconds, jobs_future)
                await jobs_future
                await check_webhooks(client, receiver, job_count)
                await check_groups(client, job_count)
            finally:
                await asyncio.gather(*(worker.kill() for worker in injector.workers))
        redis_server.kill()
        redis_server.start()
        await check_redis_keys(redis_server.url, job_count)
    repeat_counts = injector.call_counts - Counter(injector.call_counts.keys())
    assert repeat_counts <= injector.permitted_repeat_counts, (
        repeat_counts - injector.permitted_repeat_counts
    )
    return {
        "jobs": job_count,
        "seconds": round(time.monotonic() - started_at),
        "faults": dict(injector.fault_counts),
        "calls repeated": repeat_counts.total(),
        "calls in flight at a kill or freeze": injector.permitted_repeat_counts.total(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("job_count", type=int, nargs="?", default=5000)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    arguments = parser.parse_args()
    print(asyncio.run(run_chaos(arguments.job_count, arguments.seed)))
