"""The event stream's keep-alives, large events, write timeout and response to a Redis outage."""

import asyncio
import time

import aiohttp

from redraft.config.settings import WebSettings
from redraft.web.context import ServerContext, WebServerConfig
from redraft.web.event_stream import EventStream
from redraft.web.server import WebServer
from tests.support.scripted_model import hang_forever
from tests.support.waiting import wait_until
from tests.support.web_server import (
    LARGE_TEXT,
    format_stream_messages,
    open_stalled_reader,
    read_json,
    read_text,
    run_web_server,
    serve_in_background,
)


async def test_stalled_reader_is_disconnected_and_other_readers_receive_every_event(worker, client):
    job = await client.fold(LARGE_TEXT, ["cat -> dog"] * 3)
    await job.result()
    path = f"/v1/jobs/{job.id}/events"
    config = WebServerConfig(write_timeout_seconds=1, large_event_cache_bytes=1)

    async def has_no_connections():
        return not server.server_state.connections

    async with serve_in_background(WebServer(client, WebSettings(port=0), config)) as server:
        with await open_stalled_reader(server.port, job.id):
            async with aiohttp.ClientSession(server.url) as http:
                bodies = await asyncio.gather(read_text(http.get(path)), read_text(http.get(path)))
            await wait_until(has_no_connections)

    assert [body.split("\n\n")[1:-1] for body in bodies] == [await format_stream_messages(job)] * 2


async def test_keep_alive_is_never_sent_inside_a_large_event(worker, client, redis_server):
    job = await client.fold(LARGE_TEXT, ["cat -> dog"] * 3)
    await job.result()
    config = WebServerConfig(event_keep_alive_seconds=0.0001)
    async with run_web_server(redis_server.url, config) as url, aiohttp.ClientSession(url) as http:
        body = await read_text(http.get(f"/v1/jobs/{job.id}/events"))

    messages = [message for message in body.split("\n\n")[1:-1] if message != ": keep-alive"]
    assert messages == await format_stream_messages(job)


async def test_link_expiry_ends_a_stream_that_is_blocked_inside_a_large_event(worker, client):
    job = await client.fold(LARGE_TEXT, ["cat -> dog"])
    await job.result()
    context = ServerContext(client, WebSettings(), WebServerConfig(event_keep_alive_seconds=1))
    messages = []

    async def block_on_first_event(message):
        messages.append(message)
        if message.get("body", b"").startswith(b"id: 1\n"):
            await hang_forever()

    stream = EventStream(context, job, 0, follow=True)
    await stream({"link_expires_at": time.time() + 2}, hang_forever, block_on_first_event)

    first_chunk, last_message = messages[-2:]
    assert first_chunk["body"].startswith(b"id: 1\ndata: {")
    assert (last_message["body"], last_message["more_body"]) == (b"", False)


async def test_stream_has_headers_that_disable_caching_and_proxy_buffering(http, client):
    job = await client.fold("a cat", ["cat -> dog"])
    response = await http.get(f"/v1/jobs/{job.id}/events?follow=false")

    assert response.headers["Content-Type"] == "text/event-stream; charset=utf-8"
    assert response.headers.getall("Cache-Control") == ["no-store"]
    assert response.headers["X-Accel-Buffering"] == "no"
    assert await response.text() == "retry: 1000\n\n"


async def test_event_source_receives_a_retry_message_during_a_redis_outage(dedicated_redis_server):
    async with (
        run_web_server(dedicated_redis_server.url) as url,
        aiohttp.ClientSession(url) as http,
    ):
        dedicated_redis_server.kill()
        await read_json(http.get("/v1/jobs/a/events"), 503)
        response = await http.get("/v1/jobs/a/events", headers={"Accept": "text/event-stream"})

        assert (response.status, await response.text()) == (200, "retry: 1000\n\n")
