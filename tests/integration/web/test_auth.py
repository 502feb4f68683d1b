"""Access control: loopback checks, the token, links, and the data that a link hides."""

import re

import aiohttp

from redraft.web.context import WebServerConfig
from tests.support.scripted_model import build_error_response
from tests.support.tools import follow_action_commands, format_action_command
from tests.support.waiting import wait_for_failure
from tests.support.web_server import read_json, read_text, run_web_server

REQUEST = {"kind": "fold", "text": "a cat", "steps": ["cat -> dog", "dog -> fox"]}
TOKEN = "a-token-for-tests"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


async def test_server_without_token_rejects_other_origins_and_hosts(http, redis):
    for headers in (
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Host": "rebound.example"},
        {"Host": "localhost.example:80"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        await read_json(http.get("/v1/jobs", headers=headers), 403)
        await read_json(http.post("/v1/jobs", json=REQUEST, headers=headers), 403)
    await read_json(http.get("/v1/jobs?link="), 403)
    assert not await redis.keys("arq:*")


async def test_link_reads_one_job_from_any_origin_until_it_expires(redis_server, client):
    job, other_job = await client.submit_many([REQUEST, REQUEST])
    foreign_origin = {"Origin": "https://app.example"}
    config = WebServerConfig(event_keep_alive_seconds=0.5)
    async with (
        run_web_server(redis_server.url, config, REDRAFT_TOKEN=TOKEN) as url,
        aiohttp.ClientSession(url) as http,
    ):
        for path in ("/v1/jobs", "/metrics", f"/v1/jobs/{job.id}"):
            await read_json(http.get(path, headers={"Authorization": "Bearer wrong"}), 401)
        await read_json(http.get("/healthz"))
        link = await read_json(http.post(f"/v1/jobs/{job.id}/link", headers=AUTHORIZATION))

        response = await http.get(link["job"], headers=foreign_origin)
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (200, "*")
        assert (await http.options(link["events"], headers=foreign_origin)).status == 204
        await read_json(http.get(link["job"].replace(job.id, other_job.id)), 403)
        await read_json(http.delete(link["job"]), 403)

        expiring_link = await read_json(
            http.post(
                f"/v1/jobs/{other_job.id}/link", json={"expires_in": 3}, headers=AUTHORIZATION
            )
        )
        stream_body = await read_text(http.get(expiring_link["events"]))
        assert re.fullmatch(r"retry: 1000\n\n(: keep-alive\n\n)+", stream_body)
        await read_json(http.get(expiring_link["events"]), 403)

        await job.delete()
        await client.submit(REQUEST | {"text": "another's text", "job_id": job.id})
        for path in (link["job"], link["events"]):
            await read_json(http.get(path), 403)


async def test_link_hides_error_messages(http, start_worker, client, model):
    def reply_with_private_errors(call):
        if "tools" in call.body:
            return follow_action_commands(call)
        if call.instruction == "cat -> dog":
            return build_error_response(500, "secret-host is down")
        if call.kind == "edit" and "Long" in call.passage:
            return build_error_response(413, "secret-host limit exceeded")
        return None

    model.script = reply_with_private_errors
    await start_worker(apps=["tests.support.apps:app"])
    failed_job = await client.submit(REQUEST | {"max_attempts": 2})
    await wait_for_failure(failed_job)  # With a backlog, its errors would count as an outage.
    agent_job = await client.agent(
        format_action_command("simulate_failure", mode="raise"), app="tally"
    )
    partly_edited_job = await client.fold("Hi.\n\nLong", ["proofread"])
    unedited_job = await client.fold("Long", ["proofread"])
    for job in (failed_job, agent_job, partly_edited_job, unedited_job):
        # The scripted agent repeats the error in its reply, and a link shows the reply.
        secret, expected_count = ("KeyError", 2) if job is agent_job else ("secret-host", 0)
        link = await read_json(http.post(f"/v1/jobs/{job.id}/link"))
        job_path, _, link_query = link["job"].partition("?")
        for path in (f"{job_path}/events", job_path):
            operator_body = await read_text(http.get(path))
            link_body = await read_text(http.get(f"{path}?{link_query}"))
            assert operator_body.count(secret) > link_body.count(secret) == expected_count
        await read_json(http.get(f"{job_path}/request?{link_query}"), 403)


async def test_redis_address_is_shown_only_to_the_operator(dedicated_redis_server):
    server = dedicated_redis_server
    async with (
        run_web_server(server.url, REDRAFT_TOKEN=TOKEN) as url,
        aiohttp.ClientSession(url) as http,
    ):
        request = REQUEST | {"job_id": "a"}
        await read_json(http.post("/v1/jobs", json=request, headers=AUTHORIZATION), 202)
        link = await read_json(http.post("/v1/jobs/a/link", headers=AUTHORIZATION))
        server.kill()

        operator_error = await read_json(http.get("/v1/jobs/a", headers=AUTHORIZATION), 503)
        assert server.url in str(operator_error)
        for path in (link["job"], "/healthz"):
            assert str(server.port) not in str(await read_json(http.get(path), 503))
