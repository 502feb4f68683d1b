"""Measures the time and tokens of long documents, against one plain call per step."""

import asyncio
import time
from functools import partial

import openai

from bench.harness import measure_seconds, run_fold, start_harness
from bench.report import Row, build_skipped_row
from bench.workloads import repeat_template
from tests.support.data import DATA_DIRECTORY, MARKDOWN_PATHS, load_commonmark_examples
from tests.support.editing import run_step
from tests.support.scripted_model import default_reply, estimate_usage

CHAPTER_PATH = DATA_DIRECTORY / "markdown/rust-book-ch02.md"
STEPS = ["which -> that", "want -> wish", "called -> named"]
TOKENS_PER_SECOND = 100


async def _reply_at_token_rate(call):
    text = default_reply(call)
    await asyncio.sleep(estimate_usage(call, text)["completion_tokens"] / TOKENS_PER_SECOND)
    return text


async def _count_plain_output_tokens(text):
    """Return the output tokens of one call per step. The caller derives the duration."""
    output_tokens = 0
    async with (
        start_harness() as harness,
        openai.AsyncOpenAI(base_url=harness.model.url, api_key="none") as sdk,
    ):
        for step in STEPS:
            messages = [
                {"role": "system", "content": "You are a text editor."},
                {"role": "user", "content": f"Edit: {step}\n<passage>{text}</passage>"},
            ]
            reply = await sdk.chat.completions.create(model="scripted", messages=messages)
            text = reply.choices[0].message.content
            output_tokens += reply.usage.completion_tokens
    return output_tokens


def _change_middle_paragraph(text):
    paragraphs = text.split("\n\n")
    second_half = paragraphs[len(paragraphs) // 2 :]
    prose_paragraph = next(paragraph for paragraph in second_half if paragraph[0].isalpha())
    return text.replace(prose_paragraph, f"{prose_paragraph} This sentence is new.")


async def benchmark_chapter():
    if not CHAPTER_PATH.exists():
        yield build_skipped_row("a 40 KB chapter")
        return
    text = CHAPTER_PATH.read_text()
    plain_tokens = await _count_plain_output_tokens(text)
    plain_seconds = plain_tokens / TOKENS_PER_SECOND
    async with start_harness(script=_reply_at_token_rate) as harness:
        await harness.start_workers(1, 200)
        start_time = time.monotonic()
        usage = (await run_fold(harness.client, text, STEPS, cache=True)).usage
        elapsed_seconds = time.monotonic() - start_time
        changed_text = _change_middle_paragraph(text)
        cached_usage = (await run_fold(harness.client, changed_text, STEPS, cache=True)).usage
    speedup = plain_seconds / elapsed_seconds
    yield Row(
        "a 40 KB chapter, 3 steps, 100 tokens a second",
        f"plain calls: {plain_seconds:.0f} s, {plain_tokens:,} tokens out",
        f"{elapsed_seconds:.1f} s ({speedup:.0f} times faster), {usage.output_tokens:,} out, "
        f"{usage.input_tokens:,} in",
        "10 times, fewer out",
        speedup >= 10 and usage.output_tokens < plain_tokens,
    )
    token_fraction = cached_usage.tokens / usage.tokens
    label = "again with `cache`, one paragraph changed"
    yield Row(label, "", f"{token_fraction:.1%} of the tokens", "10%", token_fraction <= 0.1)


async def benchmark_whole_document():
    """Time a `document` step whose edits must be checked, so that the whole text is aligned."""
    steps = [{"instruction": "It -> That", "scope": "document"}]
    async with start_harness() as harness:
        await harness.start_workers(1, 200)
        # The first run only loads the language data.
        _, small_seconds, large_seconds = [
            await measure_seconds(
                partial(
                    run_fold, harness.client, repeat_template("It is cat {n}. ", size_bytes), steps
                )
            )
            for size_bytes in (1000, 40_000, 400_000)
        ]
    yield Row(
        "a `document` step on 40 KB and 400 KB of short sentences",
        "",
        f"{small_seconds:.2f} s and {large_seconds:.1f} s",
        "linear",
        large_seconds < 15 * small_seconds,
    )


async def benchmark_echo():
    """Count the documents that are byte-identical after the model echoes each passage."""
    if not MARKDOWN_PATHS:
        yield build_skipped_row("an echoing model")
        return
    texts = [path.read_text() for path in DATA_DIRECTORY.glob("markdown/*")]
    texts += load_commonmark_examples()
    identical_count = sum([(await run_step(text)).text == text for text in texts])
    yield Row(
        "an echoing model gives identical bytes",
        "",
        f"{identical_count} of {len(texts)} documents",
        "all",
        identical_count == len(texts),
    )


BENCHMARKS = {
    "chapter": benchmark_chapter,
    "whole_document": benchmark_whole_document,
    "echo": benchmark_echo,
}
