"""Mock providers that bill their calls, and assertions that compare bills with reported usage."""

import asyncio
import json
import math
import random
from dataclasses import dataclass, field

import pytest
from aiohttp import web

from tests.support.providers import get_max_output_tokens
from tests.support.scripted_model import build_completion, default_reply, estimate_usage
from tests.support.waiting import wait_until

PRICE = {"input": 2, "output": 10}
"""Dollars per million tokens."""
PRICED_MODEL = {"price": PRICE | {"cached_input": 1}}
"""A model's table in redraft.toml."""
LONG_TEXT = "\n\n".join(
    f"Paragraph {index} tells of a cat. " + "It sat down. " * 40 for index in range(40)
)


@dataclass
class BillingProvider:
    """Bills each call on receipt, and applies its output limit. Probes are not recorded."""

    input_ratio: float = 1
    """Reported input tokens per four characters."""
    output_ratio: float = 1
    max_reasoning_tokens: int = 0
    latency_seconds: float = 0.02
    price: dict = field(default_factory=PRICE.copy)
    cache_write_price: float | None = None
    """If set, all input is written to the cache at this price."""
    replace_response: object = None
    """An async function of the call and its usage. It returns a response to send, or None."""
    seed: int = 0

    def __post_init__(self):
        self.bills_by_unit = {"cost": [], "tokens": []}
        self.peak_concurrency = self._concurrency = 0
        self._random = random.Random(self.seed)

    async def __call__(self, call):
        if call.kind == "probe":
            return None
        text = default_reply(call)
        usage = self._bill_call(call, text)
        self._concurrency += 1
        self.peak_concurrency = max(self.peak_concurrency, self._concurrency)
        try:
            await asyncio.sleep(self.latency_seconds * self._random.uniform(0.5, 1.5))
            response = self.replace_response and await self.replace_response(call, usage)
        finally:
            self._concurrency -= 1
        is_truncated = usage["completion_tokens"] == get_max_output_tokens(call)
        if response is None:
            return build_completion(text, "length" if is_truncated else "stop", usage)
        return response

    def _bill_call(self, call, text):
        """Add the call to `bills_by_unit`, and return the `usage` object for its response."""
        base_usage = estimate_usage(call, text)
        input_tokens = round(self.input_ratio * base_usage["prompt_tokens"])
        reasoning_tokens = self._random.randint(0, self.max_reasoning_tokens)
        output_tokens = (
            round(self.output_ratio * base_usage["completion_tokens"]) + reasoning_tokens
        )
        output_tokens = min(output_tokens, get_max_output_tokens(call) or math.inf)
        input_price = self.cache_write_price or self.price["input"]
        self.bills_by_unit["tokens"].append(input_tokens + output_tokens)
        self.bills_by_unit["cost"].append(
            (input_tokens * input_price + output_tokens * self.price["output"]) / 1e6
        )
        cache_write_tokens = input_tokens if self.cache_write_price else 0
        return {
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "prompt_tokens_details": {"cache_write_tokens": cache_write_tokens},
            "completion_tokens_details": {"reasoning_tokens": reasoning_tokens},
        }


def make_usage_script(input_tokens, output_tokens, cached_tokens=0, **body_fields):
    """Return a script whose default replies report this usage, and include `body_fields`."""
    usage = {
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "prompt_tokens_details": {"cached_tokens": cached_tokens},
    }

    def reply_with_usage(call):
        body = json.loads(build_completion(default_reply(call), usage=usage).text)
        return web.json_response(body | body_fields)

    return reply_with_usage


def assert_within_one_call(bills, limit, min_fraction=0.9):
    """Assert that `bills` reach `min_fraction` of `limit`, and exceed it by at most one bill."""
    assert min_fraction * limit <= sum(bills) <= limit + max(bills)


async def assert_totals_equal(client, usage, *workers):
    """Assert that the totals of group "g", of today, and of the `workers`' metrics are `usage`."""
    counts = await client.group("g").counts()

    assert (counts.tokens, counts.cost) == (usage.tokens, pytest.approx(usage.cost))
    assert (await client.status()).cost_today.get("scripted", 0) == pytest.approx(usage.cost)
    if workers:
        token_count = sum_metric(workers, "redraft_tokens_total")
        cost = sum_metric(workers, "redraft_cost_dollars_total")
        assert (token_count, cost) == (usage.tokens, pytest.approx(usage.cost))


def sum_metric(workers, name):
    families = [family for worker in workers for family in worker.metrics.registry.collect()]
    samples = [sample for family in families for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name)


async def wait_until_capped(client):
    """Return the counts of group "g" once it is at its cap and none of its jobs is running."""

    async def are_all_jobs_blocked_by_cap():
        counts, status = await client.group("g").counts(), await client.status()
        return counts.is_capped and status.held == counts.unfinished

    await wait_until(are_all_jobs_blocked_by_cap)
    return await client.group("g").counts()


def make_document(section_count):
    """Return a text in which each paragraph is long enough to need its own model call."""
    return "\n\n".join(
        f"Paragraph {index} tells of a cat. " + "It sat down. " * 100
        for index in range(section_count)
    )


def make_group_request(section_count=1, **fields):
    """Return a request in group "g" to proofread a text of `section_count` sections."""
    return {"text": make_document(section_count), "steps": ["proofread"], "group": "g", **fields}
