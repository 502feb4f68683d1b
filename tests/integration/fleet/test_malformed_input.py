"""A job with a malformed envelope or model reply finishes, and does not crash its worker."""

import asyncio
import json
import random

from aiohttp import web

from redraft import JobFailed
from tests.support.tools import build_stream_response

EDGE_VALUES = [None, True, -1, 1e308, 10**30, "", "x", "\ud800", [], [[]], {}, {"a": None}]


def mutate_value(value, rng):
    """Return a copy of `value` with one element, at a random depth, replaced by an edge value."""
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value = value.copy()
        value[key] = mutate_value(value[key], rng)
        return value
    return rng.choice(EDGE_VALUES)


async def collect_outcome_codes(jobs):
    """Wait for `jobs`, and return their error codes, with "done" for a successful job."""

    async def get_outcome_code(job):
        try:
            await job.result()
        except JobFailed as error:
            return error.result.error.code
        return "done"

    return set(await asyncio.gather(*map(get_outcome_code, jobs)))


async def test_every_mutated_envelope_produces_a_result(worker, client, enqueue_raw_job):
    rng = random.Random(1)
    common_fields = {
        "group": "g",
        "retention": 60,
        "model": "scripted",
        "timeout": 9,
        "retry_of": "a",
    }
    requests = {
        "fold": {
            "text": "a",
            "steps": [{"instruction": "b"}],
            "metadata": {"a": 1},
            **common_fields,
        },
        "agent": {
            "message": "hi",
            "session": "s",
            "app": "document",
            "state": {"text": "a"},
            **common_fields,
        },
    }
    for index in range(300):
        kind = rng.choice(list(requests))
        envelope = {"f": kind, "a": [], "k": requests[kind], "t": None, "et": 1}
        if index % 3:
            envelope = mutate_value(envelope, rng)
        else:
            envelope["k"] = mutate_value(envelope["k"], rng)
        await enqueue_raw_job(str(index), envelope=json.dumps(envelope))

    outcome_codes = await collect_outcome_codes([client.job(str(index)) for index in range(300)])
    assert {"done", "invalid_request"} <= outcome_codes
    assert "internal_error" not in outcome_codes


async def test_every_job_with_mutated_replies_produces_a_result(worker, client, model):
    tool_call = {"id": "c", "index": 0, "function": {"name": "read", "arguments": "{}"}}
    message = {"content": "a text", "tool_calls": [tool_call], "refusal": None}
    choice = {"message": message, "delta": message, "finish_reason": "stop"}
    reply = {"choices": [choice], "usage": {"prompt_tokens": 5, "completion_tokens": 5}}
    rng = random.Random(2)

    def send_mutated_reply(call):
        if call.kind == "probe":
            return None
        build_response = build_stream_response if call.body.get("stream") else web.json_response
        return build_response(mutate_value(reply, rng))

    model.script = send_mutated_reply
    limits = {"max_attempts": 1, "max_depth": 1}
    agent_request = {"kind": "agent", "message": "hi", **limits}
    fold_request = {"text": "a text", "steps": ["proofread"], **limits}
    outcome_codes = await collect_outcome_codes(
        await client.submit_many(
            [fold_request, agent_request, agent_request | {"stream": True}] * 100
        )
    )

    assert {"done", "model_error"} <= outcome_codes
    assert "internal_error" not in outcome_codes
