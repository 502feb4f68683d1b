"""Cancelling and capping a group of jobs."""

import asyncio

from tests.support.job_queue import build_requests
from tests.support.waiting import wait_until


async def test_group_cancel_includes_external_jobs(client, enqueue_raw_job):
    await client.submit_many(build_requests(450, group="night") + build_requests(1))
    for index in range(250):
        await enqueue_raw_job(f"plain {index}", build_requests(1, group="night")[0], score=5)

    assert await client.group("night").cancel() == 700
    assert (await client.status()).waiting["normal"] == 1


async def test_capped_group_is_held_until_cap_is_removed(worker, client, model):
    group = client.group("night")
    await group.set_cap(1000)
    jobs = await client.submit_many(build_requests(40, group="night", steps=["one", "two"]))

    async def get_counts_if_all_held():
        counts = await group.counts()
        return counts.is_capped and (await client.status()).held == counts.unfinished and counts

    counts = await wait_until(get_counts_if_all_held)
    assert 1000 <= counts.tokens < 1400
    assert (await jobs[-1].status()).reason == "cap"
    assert (await (await client.fold("a cat", ["fix"])).result()).status == "done"
    await group.set_cap(None)
    await asyncio.gather(*(job.result() for job in jobs))
    assert len(model.calls) == 81
