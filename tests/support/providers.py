"""Scripts for `ScriptedModel` that simulate rate limits, latency, reasoning and content filters."""

import asyncio
import json
import math
import random
import time
from collections import deque

from aiohttp import web

from tests.support.scripted_model import (
    build_completion,
    build_error_response,
    default_reply,
    estimate_usage,
)

CHARACTERS_PER_TOKEN = 4


class RateLimitedProvider:
    """Serves `requests_per_second`, and responds to any excess request with HTTP 429.

    `style` is "bucket" for a token bucket, or "window" for a sliding window of one second.
    `random_rejection_rate` is the fraction of requests that are rejected at any request rate.
    """

    def __init__(
        self,
        requests_per_second,
        *,
        style="bucket",
        sends_headers=False,
        latency_seconds=0.0,
        random_rejection_rate=0.0,
    ):
        self.served_times, self.rejected_count = [], 0
        self._requests_per_second = requests_per_second
        self._style = style
        self._sends_headers = sends_headers
        self._latency_seconds = latency_seconds
        self._random_rejection_rate = random_rejection_rate
        self._random = random.Random(1)
        self._bucket_level, self._refilled_at = requests_per_second, time.monotonic()
        self._window_times = deque()

    async def __call__(self, call):
        now = time.monotonic()
        admit_request = self._admit_by_bucket if self._style == "bucket" else self._admit_by_window
        is_admitted, remaining_count, reset_seconds = admit_request(now)
        headers = {}
        if self._sends_headers:
            headers = {
                "x-ratelimit-limit-requests": str(self._requests_per_second),
                "x-ratelimit-remaining-requests": str(remaining_count),
                "x-ratelimit-reset-requests": f"{reset_seconds * 1000:.0f}ms",
            }
        if not is_admitted or self._random.random() < self._random_rejection_rate:
            self.rejected_count += 1
            return build_error_response(429, "Rate limit reached", headers | {"retry-after": "1"})
        self.served_times.append(now)
        await asyncio.sleep(self._latency_seconds)
        text = default_reply(call)
        return build_completion(text, usage=estimate_usage(call, text), headers=headers)

    def _admit_by_bucket(self, now):
        """Return whether to serve a request, the requests remaining, and the seconds to reset."""
        refill_count = (now - self._refilled_at) * self._requests_per_second
        self._bucket_level = min(self._requests_per_second, self._bucket_level + refill_count)
        self._refilled_at = now
        is_admitted = self._bucket_level >= 1
        if is_admitted:
            self._bucket_level -= 1
        return (
            is_admitted,
            math.floor(self._bucket_level),
            1 - self._bucket_level / self._requests_per_second,
        )

    def _admit_by_window(self, now):
        """Return whether to serve a request, the requests remaining, and the seconds to reset."""
        window_times = self._window_times
        while window_times and window_times[0] <= now - 1:
            window_times.popleft()
        is_admitted = len(window_times) < self._requests_per_second
        if is_admitted:
            window_times.append(now)
        return (
            is_admitted,
            self._requests_per_second - len(window_times),
            window_times[-1] + 1 - now,
        )


class MaxTokensCountingProvider:
    """Deducts each call's input and its whole output limit from a token bucket, as Azure does."""

    def __init__(self, tokens_per_minute, reasoning_tokens=0):
        self.tokens_per_second = tokens_per_minute / 60
        self.used_tokens, self.rejected_count = 0, 0
        self._reasoning_tokens = reasoning_tokens
        self._bucket_capacity_tokens = self._bucket_level = 10 * self.tokens_per_second
        self._refilled_at = time.monotonic()

    async def __call__(self, call):
        now = time.monotonic()
        refill_tokens = (now - self._refilled_at) * self.tokens_per_second
        self._bucket_level = min(self._bucket_capacity_tokens, self._bucket_level + refill_tokens)
        self._refilled_at = now
        counted_tokens = count_input_tokens(call) + get_max_output_tokens(call)
        if counted_tokens > self._bucket_level:
            self.rejected_count += 1
            message = "You have exceeded token rate limit."
            return build_error_response(429, message, {"retry-after": "1"})
        self._bucket_level -= counted_tokens
        await asyncio.sleep(0.2)
        headers = {
            "x-ratelimit-limit-tokens": f"{60 * self.tokens_per_second:.0f}",
            "x-ratelimit-remaining-tokens": f"{self._bucket_level:.0f}",
        }
        response = reply_with_reasoning(call, self._reasoning_tokens, headers=headers)
        self.used_tokens += json.loads(response.text)["usage"]["total_tokens"]
        return response


class ReplyGate:
    """Delays the reply to each call that matches `should_block` until `release` is called."""

    def __init__(self, should_block=lambda _: True):
        self._should_block = should_block
        self._release_event = asyncio.Event()

    def release(self):
        self._release_event.set()

    async def __call__(self, call):
        if self._should_block(call):
            await self._release_event.wait()


def make_slow_script(latency_seconds):
    async def reply_slowly(_call):
        await asyncio.sleep(latency_seconds)

    return reply_slowly


def make_serial_script(latency_seconds):
    """Return a script that serves calls serially, from a queue, as Ollama does."""
    lock = asyncio.Lock()

    async def reply_serially(_call):
        async with lock:
            await asyncio.sleep(latency_seconds)

    return reply_serially


def make_correction_script(corrections):
    """Return a script that replaces each sentence that is a key of `corrections` by its value.

    If the prompt requests only the changed sentences, the reply omits the other sentences.
    """

    def apply_corrections(call):
        passage = call.passage
        sentences = [sentence for sentence in corrections if sentence in passage]
        sentences.sort(key=passage.index)
        if "UNCHANGED" in call.prompt.replace(passage, ""):
            return "\n".join(map(corrections.get, sentences)) or "UNCHANGED"
        for sentence in sentences:
            passage = passage.replace(sentence, corrections[sentence])
        return passage or None

    return apply_corrections


def make_filter_script(build_response):
    """Return a script that returns `build_response()` for any prompt containing "knife"."""
    return lambda call: build_response() if "knife" in call.prompt else None


def build_access_denied_page():
    """Return an HTTP 403 that does not state whether the API key or the text is the cause."""
    return web.Response(status=403, text="<html>Access denied</html>")


def reply_unavailable(_call):
    return build_error_response(503)


def get_max_output_tokens(call):
    return call.body.get("max_tokens") or call.body.get("max_completion_tokens")


def count_input_tokens(call):
    return estimate_usage(call, "")["prompt_tokens"]


def reply_with_reasoning(call, reasoning_tokens, *, is_hidden=False, headers=None):
    """Return the default reply after `reasoning_tokens`, truncated to the call's output limit.

    If `is_hidden`, the reasoning tokens are reported only as part of `total_tokens`.
    """
    text, input_tokens = default_reply(call), count_input_tokens(call)
    output_limit = get_max_output_tokens(call) or math.inf
    reasoning_tokens = min(reasoning_tokens, output_limit)
    text_tokens = estimate_usage(call, text)["completion_tokens"]
    visible_tokens = min(text_tokens, output_limit - reasoning_tokens)
    usage = {
        "prompt_tokens": input_tokens,
        "completion_tokens": visible_tokens,
        "total_tokens": input_tokens + reasoning_tokens + visible_tokens,
    }
    if not is_hidden:
        usage["completion_tokens"] += reasoning_tokens
        usage["completion_tokens_details"] = {"reasoning_tokens": reasoning_tokens}
    visible_length = CHARACTERS_PER_TOKEN * visible_tokens
    finish_reason = "stop" if visible_length > len(text) else "length"
    return build_completion(text[:visible_length], finish_reason, usage, headers)
