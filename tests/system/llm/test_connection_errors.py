"""How `redraft edit` uses a proxy, and how it explains HTTP 403 and 407."""

import asyncio

import pytest

from tests.support.providers import build_access_denied_page, make_filter_script
from tests.support.scripted_model import build_error_response


@pytest.mark.parametrize(
    ("no_proxy", "expected_call_counts"), [("", (0, 1)), ("localhost,127.0.0.1", (1, 0))]
)
async def test_proxy_is_used_unless_no_proxy_lists_the_host(
    run_cli, model, second_model, no_proxy, expected_call_counts
):
    proxy_variables = {"http_proxy": f"127.0.0.1:{second_model.port}", "no_proxy": no_proxy}
    await run_cli("edit", "-s", "fix", stdin="a text", **proxy_variables)

    assert (len(model.calls), len(second_model.calls)) == expected_call_counts


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_error_says_that_the_proxy_requires_credentials(run_cli, model, scheme):
    async def require_credentials(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        await reader.read()
        writer.close()

    async with await asyncio.start_server(require_credentials, "127.0.0.1", 0) as proxy:
        proxy_url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        variables = {
            f"{scheme}_proxy": proxy_url,
            f"{scheme.upper()}_PROXY": proxy_url,
            "no_proxy": "",
            "NO_PROXY": "",
            "OPENAI_BASE_URL": model.url.replace("http", scheme),
        }
        outcome = await run_cli("edit", "-s", "fix", stdin="a text", **variables)

    error_text = " ".join(outcome.stderr.split())
    assert "the proxy requires a username and password (HTTP 407)" in error_text


async def test_private_worker_distinguishes_a_blocked_text_from_a_rejected_key(run_cli, model):
    arguments = ("edit", "-s", "cat -> dog", "--partial")
    model.script = make_filter_script(build_access_denied_page)
    blocked_outcome = await run_cli(*arguments, stdin="A cat.\n\nA knife.")
    model.script = lambda _: build_error_response(403, "Forbidden")
    rejected_outcome = await run_cli(*arguments, stdin="A cat.")

    assert blocked_outcome.stdout.strip() == "A dog.\n\nA knife."
    assert "refused the key" in rejected_outcome.stderr
