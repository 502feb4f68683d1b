"""Writes a snapshot of jobs whose worker was killed with calls in flight.

The snapshot contains the Redis data, and the calls and results of the same version when it resumes
the jobs. A later version must produce the same results with no further calls.

    python -m tests.support.in_flight_jobs tests/stored/in_flight/VERSION.json
"""

import asyncio
import json
import re
import sys
import tempfile
from pathlib import Path

from redis.asyncio import Redis

from redraft import Client
from tests.support.processes import REPOSITORY_ROOT, RedisProcess, fork_worker
from tests.support.scripted_model import (
    ScriptedModel,
    build_completion,
    build_question_reply,
    build_review_reply,
    hang_forever,
)
from tests.support.stored import APPS, dump_commands
from tests.support.tools import follow_action_commands, format_action_command

BLOCKING_WORD = "zebra"
"""While the snapshot is written, a call whose passage contains this word blocks forever."""
WORKER_ENVIRONMENT = {"REDRAFT_APPS": APPS, "REDRAFT_LEASE": 2}
_IDLE_SECONDS = 5
_TOPICS = ["river", "market", "garden", "harbour", "forest", "village", "bridge", "meadow"]
_STEPS = ["yak -> zebra", "cat -> dog"]


def _build_paragraph(topic):
    return " ".join(
        f"The cat walked to the {topic} and looked at the {other_topic} for a long time."
        for other_topic in _TOPICS * 2
    )


def _build_document(last_animal, first_sentence="It was a quiet day."):
    """Return Markdown of several sections, of which only the last contains `last_animal`."""
    paragraphs = [_build_paragraph(topic) for topic in _TOPICS[:4]]
    return "\n\n".join([first_sentence, *paragraphs, f"Then the {last_animal} came home."])


def _build_entries(last_animal):
    """Return entries for several batches, with one entry that is edited as a document."""
    entries = [
        f"The cat likes the {first_topic} by the {second_topic}."
        for first_topic in _TOPICS
        for second_topic in _TOPICS
    ]
    return [_build_paragraph("tower") * 4, *entries, f"Then the {last_animal} came home."]


def _build_entry_files(last_animal):
    entries = list(enumerate(_build_entries(last_animal), start=1))
    return {
        "json": json.dumps({f"key{entry_number}": text for entry_number, text in entries}),
        "csv": "id,text\n" + "".join(f"{entry_number},{text}\n" for entry_number, text in entries),
        "po": "".join(
            f'msgid "id {entry_number}"\nmsgstr "{text}"\n\n' for entry_number, text in entries
        ),
        "srt": "".join(
            f"{entry_number}\n00:00:00,{entry_number:03} --> 00:00:01,{entry_number:03}\n{text}\n\n"
            for entry_number, text in entries[1:]
        ),
    }


def _build_requests():
    """Return the requests by job id. The set covers every kind of stored reply."""
    blocked_text, link = _build_document(BLOCKING_WORD), "Read [the guide](https://a.example/b)."
    requests = {
        "two steps": {"text": _build_document("yak"), "steps": _STEPS},
        "retried paragraph": {"text": _build_document("yak", link), "steps": _STEPS},
        "truncated section": {"text": _build_document("yak", "Truncate this."), "steps": _STEPS},
        "question": {"text": _build_document("yak", "We met 12 times."), "steps": _STEPS},
        "html": {"text": "<p>The cat met a <b>yak</b>.</p>", "format": "html", "steps": _STEPS},
        "length limit": {
            "text": "The very very very very very very old cat met the yak.",
            "steps": [{"instruction": "yak -> zebra", "rules": {"max_words": 7}}, "cat -> dog"],
        },
        "refine": {"text": "The cat met a yak.", "refine": {"criteria": "no yaks"}},
        "refine document": {"text": _build_document("yak"), "refine": {"criteria": "no yaks"}},
    }
    for preset in ("proofread", "shorten", "simplify", "formal", "markdown", "redact"):
        step = {"instruction": preset, "scope": "sections"}
        requests[preset] = {"text": blocked_text, "steps": [step]}
    requests["translate"] = {"text": blocked_text, "steps": ["translate:English"]}
    for format_name, text in _build_entry_files("yak").items():
        request = {"text": text, "format": format_name}
        if format_name == "csv":
            request["fields"] = ["text"]
        requests[format_name] = request | {"steps": _STEPS}
    json_entries = {"text": _build_entry_files("yak")["json"], "format": "json"}
    requests["refine entries"] = json_entries | {"refine": {"criteria": "no yaks"}}
    requests["retried entry"] = {
        "text": json.dumps({"a": "The cat met a yak.", "b": link, "c": "The cat slept."}),
        "format": "json",
        "steps": _STEPS,
    }
    requests["translate entries"] = {
        "text": _build_entry_files(BLOCKING_WORD)["json"],
        "format": "json",
        "steps": ["translate:English"],
    }
    return requests


def build_reply(call):
    """Return a deterministic reply to `call`, with faults that cause retries and questions."""
    if "tools" in call.body:
        return follow_action_commands(call)
    if call.kind == "question":
        return build_question_reply(call, permitted_words="numbers")
    if call.kind == "review":
        is_approved = "yak" not in call.passage or BLOCKING_WORD in call.passage
        return build_review_reply(is_approved, "" if is_approved else "yak -> zebra")
    if call.kind != "edit":
        return None
    if "Truncate" in call.passage and len(call.passage) > 900:
        return build_completion(call.passage[:100], "length")
    replacement = re.search(r"(\w+) -> (\w+)", call.prompt)
    text = call.passage.replace(*replacement.groups()) if replacement else call.passage
    text = text.replace("We met 12 times.", "We met often.")
    if "\n\n" in text:
        return text.replace("[the guide](https://a.example/b)", "the guide")
    return text.replace("very ", "") if "Too long" in call.prompt else text


def describe_calls(model):
    """Return the kind and subject of each call that `model` received, sorted, without probes."""
    return sorted(
        [call.kind, call.passage or call.result or call.question or call.prompt]
        for call in model.calls
        if call.kind != "probe"
    )


async def read_outputs(client, job_ids):
    """Return each job's status, text and state, and the check names of its notices."""
    outputs = {}
    for job_id in job_ids:
        result = await client.job(job_id).result()
        checks = [notice.check for notice in (*result.unedited, *result.doubts)]
        outputs[job_id] = [result.status, result.text, result.state, checks]
    return outputs


async def _submit_jobs(client):
    job_ids = []
    for job_id, request in _build_requests().items():
        await client.submit(request | {"job_id": job_id})
        job_ids.append(job_id)
    tally = client.session("tally", app="tally", state={"seen": []})
    await tally.say(format_action_command("note", n=1), job_id="agent")
    document = client.session("document", app="document", state={"text": _build_document("zebra")})
    await document.say(
        format_action_command("rewrite", instruction="cat -> dog"), job_id="agent edit"
    )
    return [*job_ids, "agent", "agent edit"]


def _build_reply_or_block(call):
    is_blocked = BLOCKING_WORD in call.passage or call.result is not None
    return hang_forever() if is_blocked else build_reply(call)


async def _wait_until_idle(model):
    call_count = None
    while call_count != len(model.calls):
        call_count = len(model.calls)
        await asyncio.sleep(_IDLE_SECONDS)


async def write_snapshot(path):
    with tempfile.TemporaryDirectory() as directory, RedisProcess(directory) as server:
        async with (
            ScriptedModel(_build_reply_or_block) as model,
            Client(server.url) as client,
            Redis.from_url(server.url, decode_responses=True) as redis,
        ):
            environment = WORKER_ENVIRONMENT | {
                "REDIS_URL": server.url,
                "OPENAI_BASE_URL": model.url,
                "REDRAFT_MODEL": "scripted",
                "PYTHONPATH": REPOSITORY_ROOT,
            }
            worker = await fork_worker(**environment)
            worker_id = (await worker.wait_for_log("worker.started"))["worker"]
            job_ids = await _submit_jobs(client)
            await _wait_until_idle(model)
            await worker.kill()
            finished_keys = await redis.keys("arq:result:*")
            assert not finished_keys, f"every job must be unfinished, but found {finished_keys}"
            commands = await dump_commands(redis)

            model.script = build_reply
            model.calls.clear()
            worker = await fork_worker(**environment)
            try:
                outputs = await read_outputs(client, job_ids)
            finally:
                await worker.kill()
    snapshot = {"commands": commands, "calls": describe_calls(model), "outputs": outputs}
    Path(path).write_text(json.dumps(snapshot, indent=0).replace(worker_id, "worker") + "\n")


if __name__ == "__main__":
    asyncio.run(write_snapshot(sys.argv[1]))
