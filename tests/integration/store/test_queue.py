"""The order in which workers claim jobs, and how they share them."""

import time

from redraft.fleet.background.job_poller import JobPollerConfig
from redraft.fleet.worker_config import WorkerConfig
from tests.support.job_queue import build_requests
from tests.support.scripted_model import hang_forever
from tests.support.waiting import wait_for_first_event, wait_until


async def test_jobs_run_by_priority_then_in_submission_order(start_worker, client, model):
    jobs = await client.submit_many(
        build_requests(1, priority="low", text="low") + build_requests(5)
    )
    await client.fold("high", ["fix"], priority="high")
    await start_worker(REDRAFT_CONCURRENCY=1)
    await jobs[0].result()

    assert [call.passage for call in model.calls] == [
        "high",
        *(f"cat {index}" for index in range(5)),
        "low",
    ]


async def test_high_priority_job_runs_before_large_backlog(start_worker, client):
    await client.submit_many(build_requests(20_000))
    await start_worker()
    await (await client.fold("a cat", ["fix"], priority="high")).result()

    assert (await client.status()).waiting["normal"] > 18_000


async def test_deferred_job_does_not_start_before_its_delay(worker, client):
    submitted_at = time.time()
    job = await client.fold("a cat", ["fix"], delay=0.5)

    assert (await wait_for_first_event(job, "started")).at >= (submitted_at + 0.49) * 1000


async def test_idle_workers_claim_equal_shares_of_a_burst(start_worker, client, model):
    config = WorkerConfig(poller=JobPollerConfig(burst_sharing_seconds=30))
    workers = [await start_worker(config=config) for _ in range(3)]

    async def are_all_registered():
        return len((await client.status()).workers) == 3

    await wait_until(are_all_registered)
    model.script = hang_forever
    await client.submit_many(build_requests(30))
    await model.wait_until(lambda: model.in_flight_count == 30)

    assert [len(worker.executions) for worker in workers] == [10, 10, 10]
