"""Handle every finished job, in a consumer group: python consume_finished.py CONSUMER

The consumers of the group share the jobs. Each CONSUMER name must be stable across restarts.
"""

import json
import os
import sys

from redis import Redis, ResponseError

STREAM, GROUP = "redraft:finished", "publisher"


def handle_job(redis: Redis, job: dict[str, str]) -> None:
    """Print `job` with its text. Must be idempotent: a crash before the XACK repeats the call."""
    record = redis.get(f"arq:result:{job['job_id']}")  # None after the job's `retention`.
    text = json.loads(record)["r"]["text"] if record else None
    print(json.dumps({**job, "text": text}), flush=True)


def consume_jobs(redis: Redis, consumer_name: str) -> None:
    """Create the group if it does not exist, and handle the stream's entries forever."""
    try:
        redis.xgroup_create(STREAM, GROUP, id="0", mkstream=True)
    except ResponseError as error:
        if "BUSYGROUP" not in str(error):
            raise
    start_id = "0"  # First read the entries that this consumer received but never acknowledged.
    while True:
        reply = redis.xreadgroup(GROUP, consumer_name, {STREAM: start_id}, count=100, block=2000)
        entries = reply[0][1] if reply else []
        if not entries:
            start_id = ">"  # Then read new entries.
        for entry_id, job in entries:
            if job:  # A pending entry that was trimmed has no fields.
                handle_job(redis, job)
            redis.xack(STREAM, GROUP, entry_id)


if __name__ == "__main__":
    url = os.environ.get("REDIS_URL", "redis://localhost:6379")
    consume_jobs(Redis.from_url(url, decode_responses=True, protocol=2), sys.argv[1])
