"""A confirmation inherits the options of the turn that created its pending action."""

import asyncio
import json

import aiohttp
import pytest
from arq import create_pool
from arq.connections import RedisSettings

from redraft import SyncClient
from tests.support.agents import INHERITABLE_OPTIONS as OPTIONS
from tests.support.agents import MODEL_PRICE, TALLY_APP, request_confirmation, run_turn
from tests.support.receivers import WEBHOOK_SECRET, WebhookReceiver
from tests.support.scripted_model import build_error_response
from tests.support.tools import build_tool_call_reply, follow_action_commands, format_action_command
from tests.support.waiting import wait_for_failure, wait_until
from tests.support.web_server import run_web_server


@pytest.fixture
async def worker(start_worker, write_config_file):
    pipelines = {"shop": OPTIONS | {"model": "scripted"}}
    write_config_file(pipelines=pipelines, scripted=MODEL_PRICE, large=MODEL_PRICE)
    return await start_worker(REDRAFT_APPS=TALLY_APP)


@pytest.fixture
def session(worker, client):
    return client.session("s", app="tally", state={"seen": [1]})


async def read_priority(redis, job):
    """Wait for `job`, and return the priority of the queue in its arq result."""
    await job.result()
    queue_name = json.loads(await redis.get(f"arq:result:{job.id}"))["q"]
    return queue_name.removeprefix("redraft:queue").lstrip(":") or "normal"


async def wait_until_capped(job):
    async def is_capped():
        return (await job.status()).reason == "cap"

    await wait_until(is_capped)


@pytest.mark.parametrize("is_approved", [True, False])
@pytest.mark.parametrize("interface", ["async", "sync", "turns", "jobs", "redis", "arq"])
async def test_options_are_inherited_through_every_interface(
    session, client, model, enqueue_raw_job, redis_server, interface, is_approved
):
    def confirm_synchronously():
        with SyncClient(redis_server.url, prefix="") as sync_client:
            sync_client.session("s").confirm(is_approved, job_id="j")

    await request_confirmation(session, **OPTIONS, temperature=0.25)
    request = {"session": "s", "confirm": is_approved}
    if interface == "async":
        await session.confirm(is_approved, job_id="j", group=None)
    elif interface == "sync":
        await asyncio.to_thread(confirm_synchronously)
    elif interface == "redis":
        await enqueue_raw_job("j", request, kind="agent")
    elif interface == "arq":
        settings = RedisSettings.from_dsn(redis_server.url)
        async with await create_pool(settings, job_serializer=json.dumps) as pool:
            await pool.enqueue_job("agent", **request, _job_id="j", _queue_name="redraft:queue")
    else:
        path = "/v1/jobs" if interface == "jobs" else "/v1/sessions/s/turns"
        async with (
            run_web_server(redis_server.url) as url,
            aiohttp.ClientSession(url, raise_for_status=True) as http,
        ):
            await http.post(path, json=request | {"kind": "agent", "job_id": "j"})
    result = await client.job("j").result()

    assert (result.metadata, result.state) == ({"user": 7}, {"seen": [] if is_approved else [1]})
    assert (model.calls[-1].body["model"], model.calls[-1].body["temperature"]) == ("large", 0.25)
    assert (await client.job("j").resolved_request()).max_cost == 0.5
    assert (await client.group("shop").counts()).done == 2


async def test_explicit_option_overrides_and_a_message_inherits_nothing(session, redis):
    await request_confirmation(session, **OPTIONS, priority="high")
    job = await session.confirm(True, group="other", metadata={"a": 1}, priority="normal")

    assert ((await job.result()).metadata, (await job.status()).group) == ({"a": 1}, "other")
    assert (await job.resolved_request()).model == "large"
    assert await read_priority(redis, job) == "normal"
    await request_confirmation(session, **OPTIONS)
    assert (await run_turn(session, "Hi.")).metadata == {}


@pytest.mark.parametrize("options", [OPTIONS, {"pipeline": "shop"}])
async def test_group_cap_applies_after_the_turns_job_is_deleted(session, client, model, options):
    await (await request_confirmation(session, **options)).delete()
    await client.group("shop").set_cap(1)
    job = await session.confirm(True)
    await wait_until_capped(job)

    assert (len(model.calls), await session.state()) == (1, {"seen": [1]})
    await client.group("shop").set_cap(None)
    assert (await job.result()).metadata == {"user": 7}


@pytest.mark.parametrize("options", [OPTIONS, {"pipeline": "shop"}])
async def test_confirmation_submitted_before_its_turn_has_run_inherits_options(
    session, client, model, redis, options
):
    await client.group("shop").set_cap(1)
    await session.say(format_action_command("clear"), **options, priority="low", delay=0.2)
    job = await session.confirm(True)
    await wait_until_capped(job)

    assert (len(model.calls), await session.state()) == (1, {"seen": [1]})
    await client.group("shop").set_cap(None)
    assert await read_priority(redis, job) == "low"


async def test_options_are_inherited_through_a_chain_of_confirmations(session, model, redis):
    await request_confirmation(session, **OPTIONS, priority="high")
    model.queue_replies(build_tool_call_reply(("clear", {})))
    assert (await (await session.confirm(True, metadata={"user": 8})).result()).pending
    job = await session.confirm(True)

    assert ((await job.result()).metadata, (await job.status()).group) == ({"user": 8}, "shop")
    assert await read_priority(redis, job) == "high"


async def test_inherited_max_cost_bounds_the_confirmation(session, model):
    await request_confirmation(session, max_cost=0.002)
    expensive_usage = {"prompt_tokens": 5000, "completion_tokens": 1}
    reply = json.loads(build_tool_call_reply(("note", {"n": 1})).text) | {"usage": expensive_usage}
    model.queue_replies(aiohttp.web.json_response(reply))

    assert (await wait_for_failure(await session.confirm(True))).code == "max_cost"


async def test_cancelled_confirmation_has_the_inherited_metadata(session, client):
    await request_confirmation(session, **OPTIONS)
    job = await session.confirm(True, delay=100)

    assert await client.group("shop").cancel() == 1
    assert (await job.peek()).metadata == {"user": 7}


async def test_retry_keeps_inherited_options_and_a_repeated_id_does_not_conflict(session, model):
    await request_confirmation(session, **OPTIONS)
    model.script = lambda call: None if call.kind == "probe" else build_error_response(400)
    job = await session.confirm(True, job_id="j")
    await wait_for_failure(job)
    model.script = follow_action_commands
    await session.confirm(True, job_id="j")
    successor = await job.retry()

    assert (await successor.result()).metadata == {"user": 7}
    assert (await successor.status()).group == "shop"


async def test_confirmation_with_a_stale_pending_id_inherits_nothing(session, client):
    await request_confirmation(session, **OPTIONS)
    await client.group("shop").set_cap(1)
    job = await session.confirm(True, pending_id="stale")

    assert "another action" in (await wait_for_failure(job)).message
    assert (await job.peek()).metadata == {}


@pytest.mark.parametrize("is_turn_deleted", [False, True])
async def test_session_without_stored_options_uses_the_request_of_its_turn(
    session, redis, is_turn_deleted
):
    turn = await request_confirmation(session, **OPTIONS, priority="high")
    await redis.hdel("redraft:session:s", "pending_options")
    if is_turn_deleted:
        await turn.delete()
    job = await session.confirm(True)

    assert (await job.result()).metadata == ({} if is_turn_deleted else {"user": 7})
    assert await read_priority(redis, job) == ("normal" if is_turn_deleted else "high")


async def test_confirmation_runs_after_a_deploy_removes_its_pipeline_and_model(
    session, worker, start_worker, write_config_file
):
    await request_confirmation(session, pipeline="shop", model="large")
    worker.stop()
    write_config_file(scripted=MODEL_PRICE)
    await start_worker(REDRAFT_APPS=TALLY_APP)
    job = await session.confirm(True)

    assert ((await job.result()).state, (await job.status()).group) == ({"seen": []}, "shop")


async def test_confirmation_posts_to_the_webhook_of_its_turn(
    start_worker, write_config_file, client
):
    async with WebhookReceiver() as receiver:
        write_config_file(webhooks={"cms": {"url": receiver.url, "secret_env": "SECRET"}})
        await start_worker(REDRAFT_APPS=TALLY_APP, SECRET=WEBHOOK_SECRET)
        session = client.session("s", app="tally")
        turn = await request_confirmation(session, webhook="cms")
        job = await session.confirm(False)

        messages = await receiver.wait_for_messages(2)
    assert {message["data"]["job_id"] for message in messages} == {turn.id, job.id}
