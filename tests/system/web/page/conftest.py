"""Fixtures that open the web page in a real Chromium."""

import os
import shutil
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.support.web_server import run_web_server

CHROMIUM_PATH = (
    os.environ.get("TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
)
# Each window would load its address bar as two more pages, which doubles the cost of a tab.
CPU_INTENSIVE_FEATURES = (
    "WebUIOmniboxPopup WebUIOmniboxAimPopup InitialWebUI SpareRendererForSitePerProcess"
).split()
# CHROMIUM_FLAGS overrides Playwright's --disable-features. These features from Playwright's list
# would use the network, or break its auto-waiting.
INTERFERING_FEATURES = (
    "AimEnabled MediaRouter NetworkTimeServiceQuerying OptimizationHints PreconnectToSearch "
    "AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose PaintHolding"
).split()
CHROMIUM_FLAGS = [
    f"--disable-features={','.join(CPU_INTENSIVE_FEATURES + INTERFERING_FEATURES)}",
    "--disable-gpu",
    "--disable-software-rasterizer",
]
expect.set_options(timeout=20_000)


@pytest.fixture
def _function_scoped_runner(_session_scoped_runner):
    """Run these tests, and the suite's fixtures, on the event loop that Playwright is bound to.

    pytest-asyncio's loop scope setting would apply to the whole suite.
    """
    return _session_scoped_runner


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def chromium():
    if not CHROMIUM_PATH:
        pytest.skip("install Chromium, or set TEST_CHROMIUM to its path")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=CHROMIUM_PATH, args=CHROMIUM_FLAGS
        )
        yield browser
        await browser.close()


@pytest.fixture
async def browser_context(chromium):
    """A phone-sized context, whose tabs share their storage and connections.

    The test fails if a script throws, or if a page requests a non-loopback URL.
    """
    errors = []

    def record_external_request(request):
        if "//127.0.0.1" not in request.url:
            errors.append(request.url)

    async with await chromium.new_context(viewport={"width": 375, "height": 700}) as context:
        context.on("weberror", lambda web_error: errors.append(web_error.error))
        context.on("request", record_external_request)
        yield context
    assert not errors


@pytest.fixture
async def page(browser_context):
    return await browser_context.new_page()


@pytest.fixture
async def start_page_server(redis_server, redis):
    """Start an in-process web server with the settings in `variables`, and return its URL."""
    async with AsyncExitStack() as stack:

        async def start_server(redis_url=redis_server.url, **variables):
            return await stack.enter_async_context(run_web_server(redis_url, **variables))

        yield start_server


@pytest.fixture
async def url(start_page_server):
    return await start_page_server()
