"""Runs the web server in the test's process, and reads its responses.

For a server in its own process, use the `start_web_server` fixture.
"""

import asyncio
import json
import os
import socket
from contextlib import asynccontextmanager, chdir
from unittest.mock import patch

from redraft import Client
from redraft.config.settings import WebSettings
from redraft.web.server import WebServer
from tests.support.processes import REPOSITORY_ROOT, build_environment

LARGE_TEXT = ("A cat.\n\n```\n" + "code " * 200_000 + "\n```\n") * 2
"""A 2 MB text that is almost entirely code, so that a job has large events and few model calls."""


@asynccontextmanager
async def run_web_server(redis_url, config=None, **variables):
    """Yield the server's URL. `config` is a `WebServerConfig`, and `variables` are settings."""
    with (
        chdir(REPOSITORY_ROOT / "tests"),  # So that a developer's .env is not loaded.
        patch.dict(os.environ, build_environment(PORT=0, **variables), clear=True),
    ):
        settings = WebSettings()
    async with Client(redis_url, prefix="", ceilings=settings) as client:
        await client.status()
        async with serve_in_background(WebServer(client, settings, config)) as server:
            yield server.url


@asynccontextmanager
async def serve_in_background(server):
    server_task = asyncio.create_task(server.serve_until_stopped())
    try:
        yield server
    finally:
        server.stop()
        await server_task


async def read_json(request, expected_status=200):
    """Await an aiohttp `request`, assert its status, and return its JSON body."""
    response = await request
    assert response.status == expected_status, await response.text()
    return await response.json() if expected_status != 204 else None


async def read_text(request):
    return await (await request).text()


async def iter_stream_events(response):
    """Yield the parsed `data` of each message in an event stream."""
    async for line in response.content:
        if line.startswith(b"data: "):
            yield json.loads(line.removeprefix(b"data: "))


async def format_stream_messages(job):
    """Return the expected message for each stored event of a finished `job`."""
    return [f"id: {event.seq}\ndata: {event.json}" async for event in job.raw_events()]


async def open_stalled_reader(port, job_id):
    """Return a socket that requests a job's events, and stops reading in the first event."""
    reader = socket.socket()
    reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    reader.connect(("127.0.0.1", port))
    reader.sendall(f"GET /v1/jobs/{job_id}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    reader.setblocking(False)
    received_bytes = b""
    while b"started" not in received_bytes:
        received_bytes += await asyncio.get_running_loop().sock_recv(reader, 500)
    return reader
