"""The URL, headers and credentials of each HTTP request."""

import aiohttp
import openai
from aiohttp import web

from tests.support.simple_jobs import CAT_REQUEST, run_job


async def test_api_key_and_organization_are_sent_without_telemetry(start_worker, client, model):
    await start_worker(OPENAI_API_KEY="secret", OPENAI_ORG_ID="ours")
    await run_job(client, CAT_REQUEST)

    headers = model.calls[0].headers
    assert (headers["Authorization"], headers["OpenAI-Organization"]) == ("Bearer secret", "ours")
    assert headers["User-Agent"] == f"Sdk/Python {openai.__version__}"
    assert not [name for name in headers if name.lower().startswith(("x-", "idempotency"))]


async def test_redirect_is_followed(worker, client, model):
    headers = {"Location": "/v2/chat/completions"}
    model.script = lambda call: (
        web.Response(status=307, headers=headers) if "v1" in call.path else None
    )

    assert (await run_job(client, CAT_REQUEST)).text == "a dog"


async def test_query_of_the_base_url_is_preserved(start_worker, client, model):
    await start_worker(OPENAI_BASE_URL=f"{model.url}/?api-version=2024-10-21")
    await run_job(client, CAT_REQUEST)

    assert model.calls[0].path == "/v1/chat/completions?api-version=2024-10-21"


async def test_credentials_in_the_base_url_are_sent_as_basic_auth(start_worker, client, model):
    await start_worker(OPENAI_BASE_URL=model.url.replace("//", "//us:p%40ss@"))
    await run_job(client, CAT_REQUEST)

    assert model.calls[0].headers["Authorization"] == aiohttp.encode_basic_auth("us", "p@ss")


async def test_api_key_is_sent_only_to_its_own_base_url(
    write_config_file, start_worker, client, model, second_model, monkeypatch
):
    monkeypatch.setenv("OPENAI_ORG_ID", "default-org")
    custom_headers = "Authorization: default-token\nX-Key: default-custom"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom_headers)
    write_config_file(
        keyless={"base_url": second_model.url},
        keyed={"base_url": second_model.url, "api_key_env": "SECOND_KEY"},
    )
    await start_worker(OPENAI_API_KEY="default-key", SECOND_KEY="second-key")
    for model_name in ("scripted", "keyless", "keyed"):
        await run_job(client, CAT_REQUEST, model=model_name)

    header_values = [value for call in second_model.calls for value in call.headers.values()]
    assert not [value for value in header_values if "default" in value]
    assert ["second-key" in str(call.headers) for call in second_model.calls] == [False, True]
    assert "second-key" not in str(model.calls[0].headers)


async def test_api_key_does_not_follow_a_redirect_to_another_server(
    start_worker, client, model, second_model
):
    headers = {"Location": f"{second_model.url}/chat/completions"}
    model.script = lambda _: web.Response(status=307, headers=headers)
    await start_worker(OPENAI_API_KEY="secret")
    await run_job(client, CAT_REQUEST)

    assert "secret" not in str(second_model.calls[0].headers)
