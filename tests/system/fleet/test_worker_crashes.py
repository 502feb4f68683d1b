"""Jobs complete although their worker processes are killed, suspended or redeployed."""

import asyncio
import signal

import aiohttp

from tests.support.providers import ReplyGate
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.waiting import collect_event_types, wait_for_failure, wait_until

STEPS = ["cat -> dog", "dog -> fox", "fox -> owl"]
SHORT_LEASE = {"REDRAFT_LEASE": 1}


async def test_kill_repeats_only_the_call_in_flight(
    start_worker_process, start_worker, client, model
):
    first_worker = await start_worker_process(**SHORT_LEASE)
    model.queue_replies(None, hang_forever)
    job = await client.fold("a cat", STEPS)
    await model.wait_until(lambda: len(model.calls) == 2)
    await first_worker.kill()
    await start_worker(**SHORT_LEASE)

    assert (await job.result()).text == "a owl"
    assert [call.instruction for call in model.calls] == [STEPS[0], STEPS[1], *STEPS[1:]]
    assert [event.seq for event in await job.log()] == [1, 2, 3, 4, 5]
    assert [event.usage.calls for event in (await job.log())[1:-1]] == [1, 2, 1]


async def test_rescued_job_is_logged_and_counted(start_worker_process, client, model):
    first_worker = await start_worker_process(**SHORT_LEASE)
    model.queue_replies(hang_forever)
    job = await client.fold("a cat", STEPS)
    await model.wait_until(lambda: model.calls)
    await first_worker.kill()
    second_worker = await start_worker_process(REDRAFT_HEALTH_PORT=0, **SHORT_LEASE)
    rescue_event = await second_worker.wait_for_log("job.rescued")
    start_event = await first_worker.wait_for_log("worker.started")

    assert (rescue_event["job_id"], rescue_event["worker"]) == (job.id, start_event["worker"])
    port = (await second_worker.wait_for_log("health.listening"))["port"]
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as response:
        assert "redraft_rescued_jobs_total 1.0" in await response.text()


async def test_crash_does_not_reset_the_attempt_count(
    start_worker_process, start_worker, client, model
):
    first_worker = await start_worker_process(**SHORT_LEASE)
    model.queue_replies(build_error_response(500), hang_forever, build_error_response(500))
    job = await client.fold("a cat", STEPS, max_attempts=2)
    await model.wait_until(lambda: len(model.calls) == 2)
    await first_worker.kill()
    await start_worker(**SHORT_LEASE)

    assert (await wait_for_failure(job)).code == "model_error"
    assert len(model.calls) == 3


async def test_lease_is_renewed_during_a_long_call(start_worker_process, client, model, redis):
    await asyncio.gather(
        start_worker_process(REDRAFT_LEASE=2), start_worker_process(REDRAFT_LEASE=2)
    )
    model.script = gate = ReplyGate()
    job = await client.fold("a cat", STEPS[:1])
    await model.wait_until(lambda: model.calls)

    async def has_run_for_two_leases():
        return float(await redis.hget(f"redraft:state:{job.id}", "elapsed") or 0) > 4

    await wait_until(has_run_for_two_leases)
    gate.release()
    await job.result()
    assert len(model.calls) == 1


async def test_worker_resumed_after_its_lease_expired_cannot_write(
    start_worker_process, start_worker, client, model
):
    suspended_worker = await start_worker_process(**SHORT_LEASE)
    stale_gate, fresh_gate = ReplyGate(), ReplyGate()

    async def send_stale_reply(call):
        await stale_gate(call)
        return "a bat"

    model.queue_replies(send_stale_reply, fresh_gate)
    job = await client.fold("a cat", STEPS[:1])
    await model.wait_until(lambda: model.calls)
    suspended_worker.send_signal(signal.SIGSTOP)
    await start_worker(**SHORT_LEASE)
    await model.wait_until(lambda: len(model.calls) == 2)
    stale_gate.release()
    suspended_worker.send_signal(signal.SIGCONT)
    await suspended_worker.wait_for_log("job.dropped")
    fresh_gate.release()

    assert (await job.result()).text == "a dog"
    assert await collect_event_types(job) == ["started", "revision", "finished"]


async def test_job_that_kills_every_worker_fails_and_a_concurrent_job_succeeds(
    start_worker_process, start_worker, client, model, redis
):
    def hang_until_killed(call):  # The other job is in flight at the first two kills.
        return hang_forever() if call.passage == "poison" or len(model.calls) <= 4 else None

    model.script = hang_until_killed
    poison_job = await client.fold("poison", ["fix"])
    other_job = await client.fold("a cat", ["fix"])
    for delivery_count in range(1, 6):
        worker = await start_worker_process(**SHORT_LEASE)
        await model.wait_until(
            lambda expected_count=delivery_count: (
                sum(call.passage == "poison" for call in model.calls) == expected_count
            )
        )
        # If killed before its call, the other job would later hang in the only suspect slot.
        await model.wait_until(
            lambda expected_count=delivery_count: len(model.calls) >= min(2 * expected_count, 4)
        )
        await worker.kill()
    model.queue_replies()
    await start_worker(**SHORT_LEASE)

    assert (await wait_for_failure(poison_job)).code == "too_many_deliveries"
    assert (await other_job.result()).status == "done"


async def test_deploy_stores_the_call_in_flight_and_preserves_the_queue_order(
    start_worker_process, start_worker, client, model
):
    old_worker = await start_worker_process(REDRAFT_CONCURRENCY=1)
    model.script = gate = ReplyGate()
    job = await client.fold("a cat", STEPS, max_attempts=1)
    later_job = await client.fold("later", ["fix"])
    await model.wait_until(lambda: model.calls)
    old_worker.send_signal(signal.SIGTERM)
    await old_worker.wait_for_log("worker.draining")
    gate.release()

    assert await old_worker.process.wait() == 0
    assert [event.type for event in await job.log()] == ["started", "revision"]
    await start_worker(REDRAFT_CONCURRENCY=1)
    await later_job.result()
    assert [call.instruction for call in model.calls] == [*STEPS, "fix"]
