"""The client, the CLI and the HTTP server all report a group's missing results."""

import json

import aiohttp
import pytest

from redraft import ResultsMissing, SyncClient
from tests.support.expiry import (
    MISSING_JOBS,
    advance_expiries,
    create_group_with_missing_results,
    read_export,
    wait_until_deleted,
)


@pytest.fixture
async def group(webhook_receiver, start_worker, client, redis):
    return await create_group_with_missing_results(start_worker, client, redis)


async def test_counts_include_expired_jobs_in_every_interface(
    group, webhook_receiver, run_cli, start_web_server
):
    await group.notify("a")
    async with aiohttp.request(
        "GET", f"{(await start_web_server()).url}/v1/groups/night"
    ) as response:
        http_counts = await response.json()
    status_result = await run_cli("group", "status", "night", "--follow", "--json")
    (message,) = await webhook_receiver.wait_for_messages(1)

    client_counts = (await group.counts()).model_dump()
    for counts in (
        client_counts,
        http_counts,
        *status_result.json_lines,
        message["data"]["counts"],
    ):
        assert [counts[name] for name in ("done", "failed", "cancelled", "expired")] == [3, 1, 1, 3]
    assert status_result.exit_code == 2
    assert await group.failures() == {"expired": 1}
    assert "3 results have expired" in (await run_cli("group", "status", "night")).stdout


async def test_export_reports_missing_results_in_every_interface(
    group, run_cli, start_web_server, redis_server
):
    job_ids, error = await read_export(group)
    assert (job_ids, error.jobs, error.count) == (["stored"], MISSING_JOBS, 4)
    assert (await read_export(group, "failed"))[1].jobs == {"failed": "failed"}
    with SyncClient(redis_server.url) as sync_client, pytest.raises(ResultsMissing):
        list(sync_client.group("night").results())

    export_result = await run_cli("group", "export", "night")
    assert export_result.exit_code == 2 and "is missing 4 of its results" in export_result.stderr
    first_line, *missing_lines = export_result.json_lines
    assert (first_line["job_id"], first_line["text"]) == ("stored", "a dog")
    assert {line["job_id"]: line["job_status"] for line in missing_lines} == MISSING_JOBS
    assert {(line["status"], line["error"]["code"]) for line in missing_lines} == {
        ("missing", "expired")
    }
    url = f"{(await start_web_server()).url}/v1/groups/night/results"
    async with aiohttp.request("GET", url) as response:
        assert [json.loads(line) async for line in response.content] == export_result.json_lines


async def test_expired_jobs_are_only_counted_after_a_week(group, redis, run_cli):
    await group.counts()
    await advance_expiries(redis, days=8)
    await wait_until_deleted(redis, "redraft:expired-members:night")

    assert (await group.counts()).total == 5
    export_result = await run_cli("group", "export", "night")
    assert [(line["job_id"], line.get("count")) for line in export_result.json_lines] == [
        ("stored", None),
        ("evicted", None),
        (None, 3),
    ]
