"""Jobs, logs and sessions that an earlier version wrote are readable, and no call is repeated."""

import json

import pytest

from tests.support.expiry import advance_expiries, list_unexpected_ttl_keys
from tests.support.processes import REPOSITORY_ROOT
from tests.support.receivers import WebhookReceiver, write_webhook_config
from tests.support.stored import APPS, list_keys_containing, restore_commands
from tests.support.stored_jobs import write_audit_config
from tests.support.tools import follow_action_commands
from tests.support.waiting import collect_event_types, wait_for_failure, wait_until

SNAPSHOT_PATHS = sorted((REPOSITORY_ROOT / "tests/stored").glob("*.json"))
JOB_KEY_NAMES = ("arq:result", "redraft:log", "redraft:state")


@pytest.fixture(autouse=True, params=SNAPSHOT_PATHS, ids=[path.stem for path in SNAPSHOT_PATHS])
async def restore_snapshot(request, redis):
    await restore_commands(redis, json.loads(request.param.read_text()))


async def test_finished_jobs_are_read_and_listed(client):
    assert (await client.job("done").result()).text == "fox done"
    assert await collect_event_types(client.job("done")) == [
        "started",
        "revision",
        "revision",
        "finished",
    ]
    assert (await wait_for_failure(client.job("failed"))).code == "model_error"
    assert [job.job_id for job in (await client.jobs("failed")).jobs] == ["failed"]
    counts = await client.group("g").counts()
    assert (counts.done, counts.failed, counts.unfinished) == (1, 1, 2)


async def test_unfinished_and_failed_jobs_make_only_the_missing_calls(start_worker, client, model):
    retry_job = await client.job("failed").retry()
    await start_worker(REDRAFT_LEASE=2, REDRAFT_APPS=APPS, REDRAFT_MODELS="other")

    assert (await retry_job.result()).text == "fox failed"
    for name in ("running", "waiting"):
        assert (await client.job(name).result()).text == f"fox {name}"
        assert [event.seq for event in await client.job(name).log()] == [1, 2, 3, 4]
    requested_passages = sorted(
        call.passage for call in model.calls if " " in call.passage and "piped" not in call.passage
    )
    assert requested_passages == ["cat waiting", "dog failed", "dog running", "dog waiting"]


async def test_session_resumes_from_its_pending_action(start_worker, client, model):
    model.script = follow_action_commands
    session = client.session("s")
    assert await session.state() == {"seen": [1]}
    await start_worker(REDRAFT_APPS=APPS)

    assert (await (await session.confirm(True)).result()).state == {"seen": []}
    assert [message.role for message in await session.history()] == [
        *("user", "assistant", "tool", "assistant") * 2
    ]


async def test_held_jobs_resume_when_their_wait_reason_is_removed(start_worker, client, redis):
    if not await redis.exists("redraft:state:by cap"):
        pytest.skip("this snapshot has no held jobs")
    reasons = [(await client.job(f"by {name}").status()).reason for name in ("cap", "session")]
    await start_worker(REDRAFT_LEASE=2, REDRAFT_APPS=APPS, REDRAFT_MODELS="other")
    await client.group("capped").set_cap(None)

    assert reasons == ["cap", "session"]
    texts = [(await client.job(f"by {name}").result()).text for name in ("cap", "model", "session")]
    assert texts == ["owl", "owl", "Hello."]


async def test_running_job_keeps_its_pipeline_and_pending_webhook_is_delivered(
    start_worker, client, redis, tmp_path
):
    if not await redis.exists("redraft:state:piped"):
        pytest.skip("this snapshot has no pipelines")
    async with WebhookReceiver() as receiver:
        await start_worker(
            REDRAFT_LEASE=2, **write_webhook_config(tmp_path, receiver.url, ["proofread"])
        )
        texts = {
            message["data"]["result"]["text"] for message in await receiver.wait_for_messages(2)
        }

    assert texts == {"hen", "hen piped"}


async def test_session_accepts_its_initial_state_again(start_worker, client):
    await start_worker(REDRAFT_APPS=APPS)
    session = client.session("s", app="tally", state={"seen": []})

    assert (await (await session.say("hi")).result()).state == {"seen": [1]}


async def test_deleting_a_session_or_group_removes_all_its_text(client, redis):
    assert await list_keys_containing(redis, "clear")
    await client.session("s").delete()
    assert await list_keys_containing(redis, "clear") == []

    assert await client.group("g").delete() == 4
    assert await list_keys_containing(redis, "dog") == []


async def migrate_ttls(start_worker, redis):
    """Run a worker until no key has a TTL that a `volatile-*` policy must not act on."""
    await start_worker(REDRAFT_APPS=APPS)

    async def is_migrated():
        return not await list_unexpected_ttl_keys(redis)

    await wait_until(is_migrated)


async def test_session_still_expires_after_its_ttl_is_migrated(start_worker, client, redis):
    await migrate_ttls(start_worker, redis)
    assert await client.session("s").state() == {"seen": [1]}

    await advance_expiries(redis, days=31)

    assert await client.session("s").history() == []


@pytest.fixture
async def batch_group(client, redis):
    """Return the group `batch`, or skip the test if the snapshot does not have that group."""
    if not await redis.exists("redraft:group:batch"):
        pytest.skip("this snapshot has no batch in progress")
    return client.group("batch")


async def test_idle_group_retains_its_cap_and_usage(batch_group, start_worker, client, redis):
    counts = await client.group("idle").counts()
    await migrate_ttls(start_worker, redis)

    await advance_expiries(redis, days=31)

    assert counts.token_cap == 50_000 and counts.tokens > 0
    assert await client.group("idle").counts() == counts


async def test_batch_finishes_and_its_messages_are_delivered(
    batch_group, start_worker, client, tmp_path
):
    await client.job("batch delayed").cancel()
    async with WebhookReceiver() as receiver:
        await start_worker(**write_audit_config(tmp_path, receiver.url, ["proofread"]))

        def list_audit_data():
            messages = receiver.messages
            return [message["data"] for message in messages if message["path"].endswith("audit")]

        await receiver.wait_until(lambda: len(list_audit_data()) == 4)

    data_by_name = {data.get("job_id", data["group"]): data for data in list_audit_data()}
    assert data_by_name.keys() == {"idle", "batch", "batch done", "turn"}
    counts = data_by_name["batch"]["counts"]
    assert (counts["done"] - counts["expired"], counts["cancelled"]) == (1, 1)


async def test_deletes_remove_dry_runs_and_messages_of_expired_jobs(
    batch_group, start_worker, client, redis
):
    await migrate_ttls(start_worker, redis)
    for job_id in ("batch done", "turn"):
        await redis.delete(*(f"{name}:{job_id}" for name in JOB_KEY_NAMES))

    for name, handle in {
        "Zebedee": batch_group,
        "Ermintrude": client.session("audited"),
        "Dougal": client.group("estimates"),
    }.items():
        assert await list_keys_containing(redis, name)
        await handle.delete()
        assert await list_keys_containing(redis, name) == []
