"""A draining worker requeues its jobs without using their attempts."""

from redraft.fleet.calls.scheduler import CallScheduler
from redraft.llm.provider import Provider
from tests.support.scripted_model import hang_forever
from tests.support.waiting import wait_for_first_event, wait_until

STEPS = ["cat -> dog", "dog -> fox", "fox -> owl"]


async def test_drain_past_the_grace_period_uses_no_attempt_or_delivery(start_worker, client, model):
    model.script = hang_forever
    job = await client.fold("a cat", STEPS, max_attempts=1)
    for deploy_count in range(1, 8):
        worker = await start_worker(REDRAFT_GRACE=0.01)
        await model.wait_until(
            lambda expected_count=deploy_count: len(model.calls) == expected_count
        )
        worker.stop()
    model.queue_replies()
    await start_worker()

    assert (await job.result()).text == "a owl"


async def test_call_that_acquires_its_permit_as_a_drain_begins_is_not_sent(
    start_worker, client, monkeypatch
):
    worker, sent_requests = await start_worker(), []
    acquire_permit = CallScheduler.acquire_permit

    async def acquire_permit_then_stop(scheduler, *arguments, **options):
        permit = await acquire_permit(scheduler, *arguments, **options)
        worker.stop()
        return permit

    monkeypatch.setattr(CallScheduler, "acquire_permit", acquire_permit_then_stop)
    monkeypatch.setattr(
        Provider, "complete", lambda _, request: sent_requests.append(request) or hang_forever()
    )
    job = await client.fold("a cat", STEPS)
    await wait_for_first_event(job, "started")

    async def is_requeued():
        return (await job.status()).status == "waiting"

    await wait_until(is_requeued)
    assert not sent_requests
