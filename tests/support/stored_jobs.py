"""Writes a snapshot of Redis with jobs, groups, sessions and webhook messages in every state.

python -m tests.support.stored_jobs tests/stored/VERSION.json
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from redis.asyncio import Redis

from redraft import Client
from tests.support.processes import REPOSITORY_ROOT, RedisProcess, fork_worker
from tests.support.receivers import WebhookReceiver, write_webhook_config
from tests.support.scripted_model import ScriptedModel, build_error_response, hang_forever
from tests.support.stored import APPS, dump_commands
from tests.support.tools import follow_action_commands, format_action_command
from tests.support.waiting import wait_for_failure, wait_until

STEPS = ["cat -> dog", "dog -> fox"]


def _build_reply(call):
    if call.body["model"] == "other":
        return build_error_response(404)
    if "tools" in call.body:
        return hang_forever() if call.prompt == "hang" else follow_action_commands(call)
    if call.passage in ("dog running", "owl piped"):
        return hang_forever()
    return build_error_response(400) if call.passage == "dog failed" else None


async def _store_held_jobs(client, model):
    """Store three jobs, which wait for a group's cap, a model and a session respectively."""
    await client.group("capped").set_cap(0)
    session = client.session("busy", app="tally")
    await session.say("hang", job_id="hanging")
    await model.wait_until(lambda: model.calls[-1].prompt == "hang")
    held_jobs = [
        await client.fold("bird", ["bird -> owl"], job_id="by cap", group="capped"),
        await client.fold("bird", ["bird -> owl"], job_id="by model", model="other"),
        await session.say("hi", job_id="by session"),
    ]

    async def are_all_held():
        statuses = [await job.status() for job in held_jobs]
        fleet_status = await client.status()
        return (
            all(status.reason not in (None, "worker") for status in statuses)
            and fleet_status.running == 1
        )

    await wait_until(are_all_held)


def write_audit_config(directory, url, steps):
    """Call `write_webhook_config`, and add a second webhook named `audit`."""
    variables = write_webhook_config(directory, url, steps)
    with variables["REDRAFT_CONFIG"].open("a") as config_file:
        config_file.write(f'[webhooks.audit]\nurl = "{url}/audit"\nsecret_env = "SECRET"\n')
    return variables


async def _store_groups_and_messages(client):
    """Store an idle capped group, a batch in progress, dry runs, and three messages for `audit`."""
    request = {"text": "bee", "steps": ["bee -> ant"]}
    await client.group("idle").set_cap(50_000)
    await (await client.submit(request | {"group": "idle"})).result()
    await client.group("idle").notify("audit")

    batch_request = request | {"group": "batch"}
    for job_id, fields in {
        "batch expired": {"retention": 1},
        "batch done": {"webhook": "audit", "priority": "high", "metadata": {"name": "Zebedee"}},
    }.items():
        await (await client.submit(batch_request | fields | {"job_id": job_id})).result()
    await client.submit(batch_request | {"job_id": "batch delayed", "delay": 365 * 86_400})
    await client.group("batch").notify("audit")

    dry_run = request | {"group": "estimates", "dry_run": True, "metadata": {"name": "Dougal"}}
    await (await client.submit(dry_run)).result()
    await client.submit(dry_run | {"delay": 365 * 86_400})

    session = client.session("audited", app="tally")
    turn = await session.say("hi", job_id="turn", webhook="audit", metadata={"name": "Ermintrude"})
    await turn.result()

    async def has_expired():
        return (await client.jobs("done", group="batch")).total == 1

    await wait_until(has_expired)


async def _store_jobs_and_kill_worker(client, model, worker):
    await _store_groups_and_messages(client)
    await (await client.fold("cat done", STEPS, job_id="done", group="g", cache=True)).result()
    await wait_for_failure(await client.fold("cat failed", STEPS, job_id="failed", group="g"))
    session = client.session("s", app="tally", state={"seen": []})
    for message in (format_action_command("note", n=1), format_action_command("clear")):
        await (await session.say(message)).result()
    await _store_held_jobs(client, model)
    await (await client.fold("cat", pipeline="pets", job_id="notified")).result()
    await client.fold("cat piped", pipeline="pets", job_id="piped")
    await model.wait_until(lambda: model.calls[-1].passage == "owl piped")
    await client.fold("cat running", STEPS, job_id="running", group="g")
    await model.wait_until(lambda: any(call.passage == "dog running" for call in model.calls))
    await worker.kill()
    await client.fold("cat waiting", STEPS, job_id="waiting", group="g")


async def write_snapshot(path):
    with tempfile.TemporaryDirectory() as directory, RedisProcess(directory) as server:
        async with (
            ScriptedModel(_build_reply) as model,
            WebhookReceiver() as receiver,
            Client(server.url) as client,
            Redis.from_url(server.url, decode_responses=True) as redis,
        ):
            receiver.responses = [500] * 100
            worker = await fork_worker(
                REDIS_URL=server.url,
                OPENAI_BASE_URL=model.url,
                REDRAFT_MODEL="scripted",
                REDRAFT_MODELS="other",
                REDRAFT_APPS=APPS,
                PYTHONPATH=REPOSITORY_ROOT,
                **write_audit_config(directory, receiver.url, ["cat -> owl", "owl -> hen"]),
            )
            worker_id = (await worker.wait_for_log("worker.started"))["worker"]
            await _store_jobs_and_kill_worker(client, model, worker)
            commands = await dump_commands(redis)
    lines = ",\n".join(map(json.dumps, commands)).replace(worker_id, "worker")
    Path(path).write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    asyncio.run(write_snapshot(sys.argv[1]))
