"""A mock OpenAI-compatible HTTP server, and builders of the replies that a test scripts for it."""

import asyncio
import inspect
import json
import re
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from redraft import testing
from tests.support.loopback_server import LoopbackServer


@dataclass
class RecordedCall(testing.Call):
    """A model call, with the path and the headers of its HTTP request."""

    path: str = ""
    headers: dict = field(default_factory=dict)


def build_completion(text, finish_reason="stop", usage=None, headers=None, **message_fields):
    """Return a Chat Completions response with one choice."""
    message = {"role": "assistant", "content": text, **message_fields}
    choice = {"message": message, "finish_reason": finish_reason}
    return web.json_response({"choices": [choice], "usage": usage}, headers=headers)


def build_error_response(status, message="it broke", headers=None, **error_fields):
    return web.json_response(
        {"error": {"message": message, **error_fields}}, status=status, headers=headers
    )


def build_review_reply(is_approved, feedback=""):
    return json.dumps({"approved": is_approved, "feedback": feedback})


def build_question_reply(call, permitted_words=""):
    """Return the JSON reply to the permission question in `call`.

    The value is true if `permitted_words` is True, or has a word that occurs in `call.question`.
    """
    is_permitted = permitted_words is True or any(
        word in call.question for word in (permitted_words or "").split()
    )
    return json.dumps({call.question: is_permitted})


async def hang_forever(_call=None):
    await asyncio.Future()


def default_reply(call):
    """Return the edit for an `old -> new` instruction, an approval, or a denied permission."""
    if "tools" in call.body:
        return "Hello."
    if call.kind == "question":
        return build_question_reply(call)
    if call.kind == "review":
        return build_review_reply(True)
    if call.kind != "edit":
        return "OK"
    replacement = re.search(r"(\S+) -> (\S+)", call.instruction)
    return call.passage.replace(*replacement.groups()) if replacement else call.passage


def estimate_usage(call, reply_text):
    """Return the `usage` object of a response, at four characters per token."""
    input_length = sum(len(str(message.get("content"))) for message in call.messages)
    return {"prompt_tokens": input_length // 4 + 1, "completion_tokens": len(reply_text) // 4 + 1}


class ScriptedModel(LoopbackServer):
    """Responds to each call with `script(call)`, and records the calls in `calls`.

    The script may be async. It returns a text, an HTTP response, or None for `default_reply`.
    """

    def __init__(self, script=default_reply, *, records_calls=True):
        super().__init__()
        self.script = script
        self.calls = []
        self.in_flight_count = 0
        self._records_calls = records_calls

    def queue_replies(self, *replies):
        """Replace the script with one that returns `replies` in order, and then default replies.

        A callable in `replies` receives the call. Probes and questions use `default_reply`.
        """
        pending_replies = deque(replies)

        def pop_reply(call):
            if not pending_replies or call.kind in ("probe", "question"):
                return None
            reply = pending_replies.popleft()
            return reply(call) if callable(reply) else reply

        self.script = pop_reply

    def get_calls(self, kind):
        return [call for call in self.calls if call.kind == kind]

    async def _handle_request(self, request):
        body = json.loads(await request.content.read())
        call = RecordedCall(body, request.path_qs, request.headers)
        if self._records_calls:
            self.calls.append(call)
        self.in_flight_count += 1
        self._state_changed.set()
        try:
            reply = self.script(call)
            if inspect.isawaitable(reply):
                reply = await reply
            if reply is None:
                reply = default_reply(call)
            if type(reply) is str:
                return build_completion(reply, usage=estimate_usage(call, reply))
            return reply
        finally:
            self.in_flight_count -= 1
            self._state_changed.set()
