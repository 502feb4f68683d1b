"""Measures the tokens that a proofread costs, and the utilization of a token rate limit."""

import asyncio
import tempfile
import time
from pathlib import Path

from bench.changes import OUTPUT_PRICE_RATIO, compute_cost, generate_paragraphs
from bench.harness import run_fold, start_harness
from bench.report import Row, build_skipped_row
from redraft.config.settings import DEFAULT_OPENAI_MODEL
from tests.support.data import DATA_DIRECTORY
from tests.support.providers import MaxTokensCountingProvider, make_correction_script

PLAIN_PROMPT = "Proofread this text. Reply with the corrected text only."
PRODUCT_TEMPLATE = (
    "Mug {n} keeps drinks hot for six hours, and its lid fits most bags. It is easy to clean."
)


def _count_tokens(text):
    """Count tokens as the scripted model does."""
    return len(text) // 4 + 1


async def _measure_relative_cost(client, paragraphs):
    """Return the row that compares a proofread of `paragraphs` with one plain call."""
    text = "\n\n".join(paragraph.text for paragraph in paragraphs)
    plain_cost = _count_tokens(PLAIN_PROMPT + text) + OUTPUT_PRICE_RATIO * _count_tokens(text)
    ratios = {}
    for model_name in ("scripted", "changes"):
        result = await run_fold(client, text, ["proofread"], model=model_name)
        corrected_count = sum(paragraph.correction in result.text for paragraph in paragraphs)
        assert corrected_count >= 0.95 * len(paragraphs)
        ratios[model_name] = compute_cost(result.usage) / plain_cost
    return Row(
        f"the cost of proofreading {len(text) / 1000:.0f} KB with an error in every fifth sentence",
        "one plain call: 1",
        f'{ratios["scripted"]:.2f}, or {ratios["changes"]:.2f} with `replies = "changes"`',
        "0.5",
        ratios["changes"] <= 0.5,
    )


async def benchmark_changes_cost():
    if not (DATA_DIRECTORY / "cweb-dev").exists():
        yield build_skipped_row("the cost of a proofread")
        return
    paragraphs = list(generate_paragraphs("planted", 150))
    corrections = {paragraph.incorrect_sentence: paragraph.correction for paragraph in paragraphs}
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "redraft.toml")
        config_path.write_text('[models.changes]\nreplies = "changes"\n')
        async with start_harness(script=make_correction_script(corrections)) as harness:
            await harness.start_workers(1, 200, REDRAFT_CONFIG=config_path)
            for sample in (paragraphs[:4], paragraphs):
                yield await _measure_relative_cost(harness.client, sample)


async def benchmark_product_texts():
    """Compare the token usage of many short jobs and of one job that has the same texts."""
    texts = [PRODUCT_TEMPLATE.format(n=index) for index in range(4400)]
    text_tokens = sum(map(_count_tokens, texts))
    models = {"a paid model": DEFAULT_OPENAI_MODEL, "a free or unpriced one": "scripted"}
    for description, model_name in models.items():
        async with start_harness() as harness:
            await harness.start_workers(1, 200, REDRAFT_RPM=1e6, REDRAFT_MODEL=model_name)
            await harness.client.submit_many(
                {"text": text, "steps": ["proofread"], "group": "separate"} for text in texts
            )
            await harness.wait_for_finished_jobs(len(texts))
            separate_tokens = (await harness.client.group("separate").counts()).tokens
            combined_result = await run_fold(harness.client, "\n\n".join(texts), ["proofread"])
        yield Row(
            f"tokens to proofread {text_tokens:,} tokens of product texts on {description}",
            "",
            f"{separate_tokens:,} as {len(texts):,} jobs; {combined_result.usage.tokens:,} as one",
        )


async def benchmark_max_tokens_utilization():
    """Measure the utilization of a token limit against which each call's `max_tokens` counts."""
    for reasoning_tokens in (0, 300):
        provider = MaxTokensCountingProvider(600_000, reasoning_tokens)
        async with start_harness(script=provider) as harness:
            await harness.start_workers(2, 100)
            await harness.submit_jobs(2000, steps=["proofread"])
            await asyncio.sleep(15)
            start_time, start_tokens = time.monotonic(), provider.used_tokens
            await asyncio.sleep(30)
            token_rate = (provider.used_tokens - start_tokens) / (time.monotonic() - start_time)
            failed_count = await harness.count_failed_jobs()
        yield Row(
            "real use of a token limit that counts the cap, "
            f"{reasoning_tokens} tokens of reasoning a call",
            "",
            f"{token_rate / provider.tokens_per_second:.0%}, "
            f"{provider.rejected_count} calls refused, "
            f"{failed_count} failed",
        )


BENCHMARKS = {
    "changes_cost": benchmark_changes_cost,
    "product_texts": benchmark_product_texts,
    "counted_cap": benchmark_max_tokens_utilization,
}
