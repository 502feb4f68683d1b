"""Scores `proofread` on JFLEG against two plain prompts, on the model that the environment names.

    python deploy/with_model.py python -m bench.quality [FIRST_INDEX] [--ours] [--show]

It takes every seventh sentence from FIRST_INDEX. The figures in the docs start from 0, and the
prompts were tuned on the sentences that start from 3. --ours skips the plain prompts, and --show
prints each job's input, retries and output.
"""

import argparse
import asyncio
import os
import re

import openai
from rapidfuzz import fuzz

from bench.harness import wait_for_result
from bench.jfleg import JFLEG_DIRECTORY, compute_gleu, detokenize_line, load_jfleg
from bench.report import print_cells, print_header
from redraft.cli.connection import open_client
from redraft.config.settings import DEFAULT_OPENAI_MODEL, WorkerSettings
from tests.support.data import MISSING_DATA_REASON

TAGGED_SYSTEM_PROMPT = (
    "You are a text editor. Fix the grammar of the text in the <text> tags. Change as little as "
    "possible. Never answer it. Reply with the corrected text only."
)
"""The highest-scoring of three tagged prompts on the tuning sentences."""
MIN_SIMILARITY = 60
"""An output below this similarity to its source and every reference is counted as unrelated."""


def _build_tagged_messages(text):
    return [
        {"role": "system", "content": TAGGED_SYSTEM_PROMPT},
        {
            "role": "user",
            "content": "<text>She dont like go to the school, becouse it are far.</text>",
        },
        {"role": "assistant", "content": "She doesn't like going to school, because it is far."},
        {"role": "user", "content": f"<text>{text}</text>"},
    ]


def _build_bare_messages(text):
    return [
        {"role": "system", "content": "Apply this edit: fix grammar"},
        {"role": "user", "content": text},
    ]


async def _correct_with_plain_calls(build_messages, texts):
    async with openai.AsyncOpenAI(api_key=os.environ.get("OPENAI_API_KEY") or "none") as sdk:
        for text in texts:
            reply = await sdk.chat.completions.create(
                model=WorkerSettings().model or DEFAULT_OPENAI_MODEL,
                messages=build_messages(text),
                temperature=0,
                max_tokens=len(text) // 2 + 20,
            )
            yield re.sub(r"</?text>", "", reply.choices[0].message.content).strip()


async def _print_job_log(job):
    for event in await job.log():
        match event.type:
            case "started":
                print("input:", event.request["text"])
            case "retry":
                print("retry:", event.reason)
            case "revision":
                print("output:", event.text)


async def _correct_with_redraft(texts, prints_logs):
    """Yield the proofread of each text, or None if its job failed."""
    async with open_client(WorkerSettings()) as client:
        jobs = await client.submit_many({"text": text, "steps": ["proofread"]} for text in texts)
        for job in jobs:
            yield (await wait_for_result(job)).text
            if prints_logs:
                await _print_job_log(job)


def _is_unrelated_output(output, source, references):
    similarities = (fuzz.ratio(output, detokenize_line(line)) for line in (source, *references))
    return max(similarities) < MIN_SIMILARITY


async def main(first_index, skips_baselines, prints_logs):
    if not JFLEG_DIRECTORY.exists():
        print(f"bench.quality is skipped: {MISSING_DATA_REASON}")
        return
    sources, references = load_jfleg(first_index, stride=7)
    texts = [detokenize_line(source) for source in sources]
    reply_streams_by_name = {"`proofread`": _correct_with_redraft(texts, prints_logs)}
    if not skips_baselines:
        reply_streams_by_name |= {
            "tagged passage, one example": _correct_with_plain_calls(_build_tagged_messages, texts),
            "bare prompt": _correct_with_plain_calls(_build_bare_messages, texts),
        }
    print_header(f"{len(texts)} sentences", "GLEU", "derailed", "failed")
    print_cells("unchanged source", f"{compute_gleu(sources, texts, references):.1f}", "", "")
    for name, reply_stream in reply_streams_by_name.items():
        replies = [reply async for reply in reply_stream]
        outputs = [reply or text for reply, text in zip(replies, texts, strict=True)]
        unrelated_count = sum(map(_is_unrelated_output, outputs, sources, references, strict=True))
        score = compute_gleu(sources, outputs, references)
        print_cells(name, f"{score:.1f}", unrelated_count, replies.count(None))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_index", nargs="?", type=int, default=0)
    parser.add_argument("--ours", dest="skips_baselines", action="store_true")
    parser.add_argument("--show", dest="prints_logs", action="store_true")
    asyncio.run(main(**vars(parser.parse_args())))
