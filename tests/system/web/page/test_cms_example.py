"""The page of the service in examples/cms."""

import os
import socket
import subprocess
import sys
import threading

import pytest
from playwright.async_api import expect

from tests.support.processes import REPOSITORY_ROOT

EXAMPLE_DIRECTORY = REPOSITORY_ROOT / "examples/cms"
XSS_PAYLOAD = "<img src=x onerror=alert(1)>"


@pytest.fixture
def model_release_event():
    """An event that blocks the model's replies until it is set."""
    return threading.Event()


@pytest.fixture
def fleet(redraft_fleet, model_release_event, monkeypatch):
    def fix_typo_after_release(call):
        assert model_release_event.wait(60)
        return call.passage.replace("teh", "the")

    monkeypatch.syspath_prepend(EXAMPLE_DIRECTORY)
    return redraft_fleet(
        fix_typo_after_release,
        config=EXAMPLE_DIRECTORY / "redraft.toml",
        plugins=["cms.plugin:plugin"],
    )


@pytest.fixture
def url(fleet, model_release_event):
    """The URL of the example service, which runs under uvicorn and receives the fleet's webhook."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        fleet.webhooks["cms"] = f"{url}/webhooks/redraft"
        service = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "cms.app:app", "--fd", str(listener.fileno())],
            cwd=EXAMPLE_DIRECTORY,
            env=os.environ | {"CMS_DATABASE": ":memory:"},
            pass_fds=[listener.fileno()],
        )
    yield url
    model_release_event.set()
    service.kill()
    service.wait()


async def test_revisions_appear_before_the_job_finishes(url, page, fleet, model_release_event):
    priced_text = f"Buy teh Ridge Bottle {XSS_PAYLOAD} for £24."
    edited_text = priced_text.replace("teh", "the")
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    await page.goto(url)
    await page.get_by_label("Customer key").fill("fernpeak-demo-key")
    await page.get_by_role("button", name="Sign in").click()
    await page.get_by_label("Article").fill(priced_text.replace("£24", "{price}"))
    await page.get_by_role("button", name="Save and edit").click()

    # The plugin's revision is on the page before the model has replied.
    await expect(page.get_by_role("listitem")).to_have_text([priced_text])
    await expect(page.get_by_role("status")).to_have_text("editing")
    model_release_event.set()
    await expect(page.get_by_role("listitem")).to_have_text([priced_text, edited_text, edited_text])
    await expect(page.get_by_role("status")).to_have_text("done")
    assert await page.locator("img").count() == 0

    assert fleet.next_webhook().status == 204
    assert (await (await page.request.get(f"{url}/articles/bottle")).json())["text"] == edited_text
    assert all(requested_url.startswith(url) for requested_url in requested_urls)
