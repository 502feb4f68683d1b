"""The TLS options of REDIS_URL. test_packaging.py tries the same URLs on the newest redis-py."""

import sys

import aiohttp
import pytest

from redraft import Client
from tests.support.tls import NON_TLS_OPTIONS, assert_client_outputs, run_tls_servers


@pytest.fixture
def tls_servers(tmp_path):
    with run_tls_servers(tmp_path) as servers:
        yield servers


async def test_each_tls_option_connects_or_raises_expected_error(tls_servers):
    await assert_client_outputs(tls_servers.expected_outputs_by_url, sys.executable)


async def test_worker_and_web_server_run_on_self_signed_server(
    tls_servers, start_worker, start_web_server
):
    url = f"{tls_servers.self_signed_url}?ssl_cert_reqs=none&{NON_TLS_OPTIONS}"
    await start_worker(REDIS_URL=url)
    web_server = await start_web_server(REDIS_URL=url)
    async with (
        aiohttp.ClientSession(web_server.url, raise_for_status=True) as http_session,
        Client(url) as client,
    ):
        request = {"kind": "fold", "text": "a cat, 猫", "steps": ["cat -> dog"]}
        submission = await (await http_session.post("/v1/jobs", json=request)).json()

        assert (await client.job(submission["job_id"]).result()).text == "a dog, 猫"
