"""A call times out if the server ignores it, but not while it is in the server's queue."""

import asyncio

from tests.support.providers import make_serial_script
from tests.support.scripted_model import hang_forever
from tests.support.simple_jobs import submit_jobs, wait_for_results
from tests.support.waiting import wait_for_failure


async def test_call_without_a_response_times_out(start_worker, client, model):
    await start_worker(REDRAFT_CALL_TIMEOUT=1)
    model.script = hang_forever
    job = await client.fold("a text", ["fix"], max_attempts=2)

    assert (await wait_for_failure(job)).code == "model_timeout"
    assert len(model.calls) == 2


async def test_calls_do_not_time_out_in_the_queue_of_a_serial_server(start_worker, client, model):
    model.script = make_serial_script(0.03)
    for _ in range(2):
        await start_worker(REDRAFT_CALL_TIMEOUT=3)  # The first 128 calls take longer than this.
    await wait_for_results(await submit_jobs(client, 200, max_attempts=1))

    assert len(model.calls) == 200


async def test_calls_do_not_time_out_if_a_serial_server_reorders_a_burst(
    start_worker, client, model
):
    async def reply_in_reverse_order(_call):
        await asyncio.sleep(0.8 * (6 - len(model.calls)))

    model.script = reply_in_reverse_order
    await start_worker(REDRAFT_CALL_TIMEOUT=3, REDRAFT_RPM=600)
    await wait_for_results(await submit_jobs(client, 5, max_attempts=1))

    assert len(model.calls) == 5


async def test_hung_call_times_out_while_later_calls_complete(start_worker, client, model):
    model.script = lambda call: hang_forever() if call.passage == "hangs" else None
    await start_worker(REDRAFT_CALL_TIMEOUT=1)
    hung_job = await client.fold("hangs", ["fix"], max_attempts=1)
    while not await hung_job.peek():
        await wait_for_results(await submit_jobs(client, 1))

    assert (await wait_for_failure(hung_job)).code == "model_timeout"
