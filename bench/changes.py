"""Measures the cost and accuracy of `replies = "changes"`, on the model that the environment names.

    python deploy/with_model.py python -m bench.changes

Each paragraph has five sentences of CWEB, of which one has an error. That error is either "real",
and both annotators corrected it in the same way, or "planted" by `_inject_error`.
"""

import asyncio
import json
import random
import re
import tempfile
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from bench.harness import wait_for_result
from bench.report import print_cells, print_header
from bench.workloads import swap_adjacent_letters
from redraft.cli.connection import open_client
from redraft.config.settings import DEFAULT_OPENAI_MODEL, WorkerSettings
from tests.support.data import DATA_DIRECTORY, MISSING_DATA_REASON, load_cweb_sentences

PARAGRAPH_COUNT, PARAGRAPHS_PER_JOB, CLEAN_SENTENCES_PER_PARAGRAPH = 30, 3, 4
OUTPUT_PRICE_RATIO = 5
"""The price of an output token, where an input token costs 1."""
REPLY_MODES = ("full", "changes")
INCORRECT_WORDS = {
    "is": "are",
    "are": "is",
    "was": "were",
    "has": "have",
    "their": "there",
    "an": "a",
}


class Paragraph(NamedTuple):
    """A test paragraph, with its one incorrect sentence and that sentence's correction."""

    text: str
    incorrect_sentence: str
    correction: str
    clean_sentences: list[str]


def _is_plain_sentence(sentence):
    """Return whether `sentence` has no inner sentence boundary and no markup characters."""
    return 40 <= len(sentence) <= 160 and bool(re.fullmatch(r"[A-Z][\w ,;'-]+[a-z]\.", sentence))


def _inject_error(sentence, rng):
    """Replace a word as `INCORRECT_WORDS` maps it, or misspell the longest lower-case word."""
    words = sentence.split(" ")
    replaceable_indexes = [index for index, word in enumerate(words) if word in INCORRECT_WORDS]
    if replaceable_indexes and rng.random() < 0.5:
        index = rng.choice(replaceable_indexes)
        words[index] = INCORRECT_WORDS[words[index]]
    else:
        lengths = [len(word) if word.islower() else 0 for word in words]
        index = max(range(1, len(words)), key=lengths.__getitem__)
        if len(words[index]) > 4:
            words[index] = swap_adjacent_letters(words[index], rng)
    return " ".join(words)


def generate_paragraphs(error_kind, paragraph_count=PARAGRAPH_COUNT):
    """Yield paragraphs with one error each. `error_kind` is "real" or "planted"."""
    rng = random.Random(0)
    pairs = [
        (source, correction)
        for source, correction, second_correction in load_cweb_sentences()
        if correction == second_correction and _is_plain_sentence(source)
    ]
    clean_sentences = [source for source, correction in pairs if source == correction]
    rng.shuffle(clean_sentences)
    if error_kind == "planted":
        unused_sentences = clean_sentences[CLEAN_SENTENCES_PER_PARAGRAPH * paragraph_count :]
        pairs = [(_inject_error(sentence, rng), sentence) for sentence in unused_sentences]
    error_pairs = [(source, correction) for source, correction in pairs if source != correction]
    clean_groups = batched(clean_sentences, CLEAN_SENTENCES_PER_PARAGRAPH, strict=False)
    for (source, correction), group in zip(
        error_pairs[:paragraph_count], clean_groups, strict=False
    ):
        index = rng.randrange(CLEAN_SENTENCES_PER_PARAGRAPH + 1)
        text = " ".join([*group[:index], source, *group[index:]])
        yield Paragraph(text, source, correction, list(group))


def compute_cost(usage):
    """Return the cost of `usage`, in units of one input token."""
    return usage.input_tokens + OUTPUT_PRICE_RATIO * usage.output_tokens


async def _print_measurement(client, error_kind, reply_mode):
    """Proofread the paragraphs of `error_kind` in `reply_mode`, and print the table row."""
    paragraphs = list(generate_paragraphs(error_kind))
    corrected_count = changed_count = cost = 0
    for batch in batched(paragraphs, PARAGRAPHS_PER_JOB, strict=False):
        text = "\n\n".join(paragraph.text for paragraph in batch)
        result = await wait_for_result(await client.fold(text, ["proofread"], model=reply_mode))
        output = result.text or text
        cost += compute_cost(result.usage)
        for paragraph in batch:
            if paragraph.correction in output:
                corrected_count += 1
            changed_count += sum(sentence not in output for sentence in paragraph.clean_sentences)
    print_cells(
        error_kind,
        f"`{reply_mode}`",
        f"{corrected_count} of {len(paragraphs)}",
        f"{changed_count} of {CLEAN_SENTENCES_PER_PARAGRAPH * len(paragraphs)}",
        f"{cost:,}",
    )


async def main():
    if not (DATA_DIRECTORY / "cweb-dev").exists():
        print(f"bench.changes is skipped: {MISSING_DATA_REASON}")
        return
    print_header(
        "errors", "`replies`", "corrected", "clean sentences changed", "cost in input tokens"
    )
    quoted_model = json.dumps(WorkerSettings().model or DEFAULT_OPENAI_MODEL)
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "redraft.toml")
        config_path.write_text(
            "".join(
                f'[models.{reply_mode}]\nmodel = {quoted_model}\nreplies = "{reply_mode}"\n'
                for reply_mode in REPLY_MODES
            )
        )
        async with open_client(WorkerSettings(config=config_path)) as client:
            for error_kind in ("real", "planted"):
                for reply_mode in REPLY_MODES:
                    await _print_measurement(client, error_kind, reply_mode)


if __name__ == "__main__":
    asyncio.run(main())
