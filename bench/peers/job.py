"""The job that every peer runs: one SDK call per step, with each revision stored and published."""

import json
import os
import sys

import openai
import uvloop
from redis.asyncio import Redis

REDIS_URL = os.environ["REDIS_URL"]
SLOT_COUNT = int(os.environ.get("REDRAFT_CONCURRENCY", "1"))
# The scripted model recognizes an edit by these first words.
SYSTEM_PROMPT = (
    "You are a text editor. Apply the edit to the passage, and reply with the passage alone."
)

transport = openai.DefaultAioHttpClient() if os.environ.get("PEER_AIOHTTP") else None
sdk = openai.AsyncOpenAI(http_client=transport)
redis = Redis.from_url(REDIS_URL, max_connections=10_000)


def main(run_worker, enqueue_jobs=None):
    """Run a worker, or with the argument `send`, enqueue the JSON requests on standard input."""
    if sys.argv[1] == "send":
        return uvloop.run(enqueue_jobs(json.load(sys.stdin)))
    print('{"event":"worker.started"}', file=sys.stderr, flush=True)
    return uvloop.run(run_worker())


async def apply_steps(job_id, text, steps):
    """Return the edited text, or None on an API error. Record the outcome in the `ended` stream."""
    for step_number, step in enumerate(steps, start=1):
        prompt = f"Edit: {step}\n<passage>{text}</passage>"
        try:
            reply = await sdk.chat.completions.create(
                model="scripted",
                messages=[
                    {"role": "system", "content": SYSTEM_PROMPT},
                    {"role": "user", "content": prompt},
                ],
            )
        except openai.APIError:
            await redis.xadd("ended", {"ok": 0})
            return None
        text = reply.choices[0].message.content
        event = json.dumps({"job_id": job_id, "n": step_number, "text": text, "instruction": step})
        async with redis.pipeline(transaction=False) as pipeline:
            pipeline.xadd(f"log:{job_id}", {"event": event}).publish(f"revisions:{job_id}", event)
            if step_number == len(steps):
                pipeline.xadd("ended", {"ok": int(step.split()[-1] in text)})
            await pipeline.execute()
    return text
