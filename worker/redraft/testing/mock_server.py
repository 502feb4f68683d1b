"""The loopback HTTP server of `redraft_fleet`, which mocks the provider and every webhook."""

import json
import queue
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import aiohttp
from aiohttp import web

from redraft.model import estimate_tokens
from redraft.runtime import user_code
from redraft.testing.calls import Act, Call, Posted


class MockServer:
    """Responds to model calls with the test's functions. `Fleet` documents the arguments."""

    def __init__(
        self,
        model_function: Callable[[Call], Any],
        review_function: Callable[[Call], Any],
        permits: Collection[str] | bool,
    ) -> None:
        self.calls: list[Call] = []
        self.webhook_posts: queue.Queue[Posted] = queue.Queue()
        self.forwarding_urls: dict[str, str] = {}
        """The URL to which each webhook's messages are forwarded, by webhook name."""
        self.errors: list[BaseException] = []
        """The exceptions that the test's functions raised."""
        self._model_function = model_function
        self._review_function = review_function
        self._permits = permits

    @asynccontextmanager
    async def serve_requests(self) -> AsyncIterator[str]:
        """Listen on a free port until the block exits, and yield the server's URL."""
        app = web.Application(client_max_size=0)
        app.router.add_post("/v1/chat/completions", self._handle_completion)
        app.router.add_post("/webhooks", self._handle_webhook)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def _handle_webhook(self, request: web.Request) -> web.Response:
        """Record a webhook message, after forwarding it if its webhook has a forwarding URL.

        If the forwarding request fails, respond with HTTP 502 and record nothing.
        """
        headers = {
            name.lower(): value
            for name, value in request.headers.items()
            if name.lower().startswith(("webhook-", "content-type"))
        }
        webhook_name, body, status_code = request.query["name"], await request.read(), None
        if url := self.forwarding_urls.get(webhook_name):
            try:
                async with aiohttp.request(
                    "POST", url, data=body, headers=headers, allow_redirects=False
                ) as response:
                    status_code = response.status
            except aiohttp.ClientError:  # The service has not started yet. The worker will retry.
                return web.Response(status=502)
        self.webhook_posts.put(Posted(webhook_name, headers, body, status_code))
        return web.Response(status=status_code or 204)

    async def _handle_completion(self, request: web.Request) -> web.Response:
        """Handle a Chat Completions request. Return HTTP 400 if the test's function raises."""
        call = Call(await request.json())
        try:
            message = _build_assistant_message(await self._get_reply(call))
        except Exception as error:
            self.errors.append(error.__cause__ or error)
            error_message = f"the test's model failed: {error}"
            return web.json_response({"error": {"message": error_message}}, status=400)
        is_stream = call.body.get("stream")
        body = {
            "choices": [{"delta" if is_stream else "message": message, "finish_reason": "stop"}],
            "usage": {
                "prompt_tokens": estimate_tokens(json.dumps(call.messages)),
                "completion_tokens": estimate_tokens(json.dumps(message)),
            },
        }
        if not is_stream:
            return web.json_response(body)
        return web.Response(text=f"data: {json.dumps(body)}\n\n", content_type="text/event-stream")

    async def _get_reply(self, call: Call) -> object:
        """Return a fixed reply if `call` is internal, and otherwise the test function's result.

        A health probe and a conversation summary get "OK". A question about what an instruction
        permits is answered from `permits`. Other calls are appended to `calls`. A review's result
        is converted to JSON, in which empty feedback means approval.
        """
        match call.kind:
            case "probe" | "summary":
                return "OK"
            case "question":
                permits = self._permits
                is_permitted = permits if isinstance(permits, bool) else call.question in permits
                return json.dumps({call.question: is_permitted})
        self.calls.append(call)
        function = self._review_function if call.kind == "review" else self._model_function
        reply = await user_code.call_function("the test's model", None, partial(function, call))
        if call.kind == "review":
            return json.dumps({"approved": not reply, "feedback": reply or ""})
        return reply


def _build_assistant_message(reply: object) -> dict[str, Any]:
    """Return the message for `reply`: text for a string, or a tool call for an `Act`."""
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    if not isinstance(reply, Act):
        raise TypeError(f"the function must return a str or an Act, not {type(reply).__name__}")
    function = {"name": reply.action, "arguments": json.dumps(reply.arguments)}
    return {"role": "assistant", "tool_calls": [{"index": 0, "function": function}]}
