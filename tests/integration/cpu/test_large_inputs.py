"""Jobs whose text takes too much CPU time to parse."""

import asyncio
import threading

from tests.support.waiting import wait_for_failure


async def test_text_over_the_markup_limit_fails_as_an_invalid_request(client, worker):
    error = await wait_for_failure(
        await client.fold("a " + "{}" * 700_001, ["proofread"], format="plain")
    )
    assert error.code == "invalid_request"
    assert "limit of 700,000 markup elements" in error.message


async def test_job_timeout_stops_its_cpu_threads(client, worker):
    job = await client.fold("teh " + "[" * 2_000_000, ["proofread"], timeout=0.2)
    assert (await wait_for_failure(job)).code == "timeout"
    for thread in threading.enumerate():
        if thread.name == "redraft-cpu":
            await asyncio.to_thread(thread.join, 30)
            assert not thread.is_alive()
    assert (await (await client.fold("a cat", ["cat -> dog"])).result()).text == "a dog"
