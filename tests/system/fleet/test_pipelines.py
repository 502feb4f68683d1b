"""Named pipelines, through the HTTP server and the CLI."""

import aiohttp

from tests.support.processes import REPOSITORY_ROOT
from tests.support.waiting import wait_until

PETS_PIPELINE = {"steps": ["cat -> dog", "dog -> fox"], "guide": "Be kind."}


async def test_pipelines_are_listed_and_are_republished_after_redis_data_loss(
    start_worker, write_config_file, start_web_server, client, redis
):
    write_config_file(pipelines={"pets": PETS_PIPELINE})
    await (await start_worker()).started_event.wait()
    async with aiohttp.ClientSession((await start_web_server()).url) as http:
        assert await (await http.get("/v1/pipelines")).json() == {
            "pipelines": {"pets": PETS_PIPELINE}
        }
    await redis.flushall()

    assert await wait_until(client.pipelines) == {"pets": PETS_PIPELINE}


async def test_edit_and_submit_commands_accept_a_pipeline(
    write_config_file, run_cli, client, model
):
    pipeline = {"steps": [{"use": "tidy"}, "cat -> dog"], "format": "plain", "webhook": "cms"}
    webhook = {"url": f"{model.url}/hook", "secret_env": "NOT_SET"}
    write_config_file(pipelines={"listing": pipeline}, webhooks={"cms": webhook})
    plugin_arguments = ("--plugin", "tests.support.plugins:plugin")
    edit_result = await run_cli(
        "edit",
        "--pipeline",
        "listing",
        *plugin_arguments,
        stdin="`cat`(tm)",
        PYTHONPATH=REPOSITORY_ROOT,
    )

    assert (edit_result.stdout, [call.path for call in model.calls if "hook" in call.path]) == (
        "`dog`™",
        [],
    )
    assert (await run_cli("edit", "-s", "cat -> owl", stdin="a cat")).stdout == "a owl"
    assert (
        "(available: listing)"
        in (await run_cli("edit", "--pipeline", "other", stdin="a cat")).stderr
    )
    submit_result = await run_cli("submit", "--pipeline", "listing", stdin="a cat")
    request = await client.job(submit_result.stdout.strip()).request()
    assert request == {"kind": "fold", "pipeline": "listing", "text": "a cat"}
