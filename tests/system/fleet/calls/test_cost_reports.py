"""The costs and estimates that the commands and the metrics endpoint report."""

import asyncio

import aiohttp
import pytest
from aiohttp import web

from tests.support.billing import PRICED_MODEL, make_usage_script
from tests.support.processes import find_free_port
from tests.support.waiting import wait_for_first_event


@pytest.fixture(autouse=True)
def config_file(write_config_file):
    return write_config_file(scripted=PRICED_MODEL)


async def test_every_report_includes_the_cost(
    config_file, start_worker_process, client, model, run_cli
):
    model.script = make_usage_script(1000, 100, cached_tokens=400)
    port = find_free_port()
    await start_worker_process(REDRAFT_HEALTH_PORT=port, REDRAFT_CONFIG=config_file)
    job = await client.fold("a cat", ["cat -> dog", "dog -> fox"], group="g")
    usage = (await job.result()).usage

    assert (usage.cost, usage.cached_tokens) == (0.0052, 800)
    assert (await wait_for_first_event(job, "revision", n=2)).usage.cost == 0.0026
    assert (await client.group("g").counts()).cost == 0.0052
    assert (await client.status()).cost_today == {"scripted": 0.0052}
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as response:
        assert 'redraft_cost_dollars_total{model="scripted"} 0.0052' in await response.text()
    status_outcome, group_outcome, edit_outcome = await asyncio.gather(
        run_cli("status"),
        run_cli("group", "status", "g"),
        run_cli("edit", "-s", "fix", stdin="a cat"),
    )
    assert "$0.0052" in status_outcome.stdout
    assert "$0.0052" in group_outcome.stdout
    assert "$0.0026" in edit_outcome.stderr.splitlines()[-1]


async def test_edit_summary_includes_the_calls_of_failed_files(run_cli, model, tmp_path):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    model.script = lambda _: web.json_response({"usage": usage})
    for file_name in ("a.md", "b.md"):
        (tmp_path / file_name).write_text(f"The cat of {file_name} sat.")
    outcome = await run_cli("edit", "a.md", "b.md", "-s", "proofread", "--in-place")

    assert "$0.018" in outcome.stderr.splitlines()[-1]


async def test_dry_run_commands_estimate_without_side_effects(run_cli, client, model, tmp_path):
    (tmp_path / "a.md").write_text("teh cat")
    (tmp_path / "jobs.jsonl").write_text('{"text": "teh cat", "job_id": "a"}\n{"text": "teh cat"}')
    options = ("-s", "teh -> the", "--dry-run", "--json")
    outcomes = await asyncio.gather(
        run_cli("edit", "a.md", "--in-place", *options), run_cli("submit", "jobs.jsonl", *options)
    )
    one_job_cost, two_job_cost = (outcome.json_lines[0]["estimate"]["cost"] for outcome in outcomes)

    assert two_job_cost == pytest.approx(2 * one_job_cost)
    assert ((tmp_path / "a.md").read_text(), model.calls) == ("teh cat", [])
    assert not (await client.jobs("done")).jobs
