"""Mock servers that workers post to: a webhook receiver and an OTLP trace collector."""

import asyncio
import base64
from pathlib import Path

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from standardwebhooks.webhooks import Webhook

from tests.support.loopback_server import LoopbackServer
from tests.support.toml import format_toml_value

WEBHOOK_SECRET = f"whsec_{base64.b64encode(b'a secret for the tests only').decode()}"


class WebhookReceiver(LoopbackServer):
    """Records each correctly signed message in `messages`, with its `id` and request `path`."""

    def __init__(self):
        super().__init__()
        self.responses = []
        """Status codes, or async functions that return a response, to use in order before 204."""
        self.messages = []

    async def _handle_request(self, request):
        message = Webhook(WEBHOOK_SECRET).verify(await request.read(), dict(request.headers))
        self.messages.append(message | {"id": request.headers["webhook-id"], "path": request.path})
        self._state_changed.set()
        response = self.responses.pop(0) if self.responses else 204
        if callable(response):
            return await response()
        # With this header, a 3xx status is a redirect that a client could follow.
        return web.Response(status=response, headers={"Location": "/elsewhere"})

    async def wait_for_messages(self, message_count):
        """Wait until at least `message_count` messages have arrived, and return `messages`."""
        await self.wait_until(lambda: len(self.messages) >= message_count)
        return self.messages


class ResponseGate:
    """An item of `WebhookReceiver.responses` that delays its HTTP 200 until `release` is called."""

    def __init__(self):
        self._release_event = asyncio.Event()

    def release(self):
        self._release_event.set()

    async def __call__(self):
        await self._release_event.wait()
        return web.Response()


class TraceCollector(LoopbackServer):
    """Records the exported spans, and the raw bytes of every export request."""

    def __init__(self):
        super().__init__()
        self.spans = []
        self.received_bytes = b""

    async def _handle_request(self, request):
        body = await request.read()
        self.received_bytes += body
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        self._state_changed.set()
        return web.Response()

    def get_spans(self, name):
        return [span for span in self.spans if span.name == f"redraft {name}"]

    def get_child_names(self, parent):
        """Return the names of the child spans of `parent`, sorted by end time."""
        children = (span for span in self.spans if span.parent_span_id == parent.span_id)
        return [span.name for span in sorted(children, key=lambda span: span.end_time_unix_nano)]


def write_webhook_config(directory, webhook_url, steps):
    """Write a redraft.toml whose pipeline `pets` posts to the webhook `cms` at `webhook_url`.

    Return the environment variables with which a worker uses that file.
    """
    path = Path(directory, "redraft.toml")
    path.write_text(
        f'[pipelines.pets]\nsteps = {format_toml_value(steps)}\nwebhook = "cms"\n'
        f'[webhooks.cms]\nurl = "{webhook_url}"\nsecret_env = "SECRET"\n'
    )
    return {"REDRAFT_CONFIG": path, "SECRET": WEBHOOK_SECRET}
