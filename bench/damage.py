"""Measures the checks' false positives on correct edits, and false negatives on corrupted copies.

Public human edits are passed to the real editor as the model's replies. The checks were tuned on
the first half of each dataset, and the table reports the second half unless --tuning is given.
--show prints each false positive and false negative.

    python -m bench.damage [--tuning] [--show] [DATASET...]
"""

import argparse
import asyncio
import random
import re
import statistics
from collections import defaultdict
from itertools import batched, groupby
from typing import NamedTuple

from bench.jfleg import detokenize_line
from bench.report import Row, build_skipped_row, print_table
from redraft.editing.sections.splitter import MAX_SECTION_TOKENS
from redraft.model import estimate_tokens
from tests.support.data import DATA_DIRECTORY
from tests.support.editing import classify_reply, read_cases, run_document_case, run_reply_case

LANGUAGES = {
    "arb": "Arabic",
    "dan": "Danish",
    "deu": "German",
    "fra": "French",
    "hin": "Hindi",
    "jpn": "Japanese",
    "kor": "Korean",
    "nld": "Dutch",
    "nob": "Norwegian",
    "pol": "Polish",
    "rus": "Russian",
    "spa": "Spanish",
    "tha": "Thai",
    "tur": "Turkish",
    "ukr": "Ukrainian",
    "zho-CN": "Simplified Chinese",
    "zho-TW": "Traditional Chinese",
}
_RELATED_PAIRS = {"dan": "nob", "deu": "nld", "fra": "spa", "rus": "ukr", "zho-CN": "zho-TW"}
RELATED_LANGUAGES = _RELATED_PAIRS | {
    related_code: code for code, related_code in _RELATED_PAIRS.items()
}
# Each value is the file of source sentences, and the files of their corrections.
PROOFREAD_DATASETS = {
    "jfleg-dev": ("dev.src", ["dev.ref0", "dev.ref1", "dev.ref2", "dev.ref3"]),
    "cweb-dev": ("source.txt", ["ann1.txt", "ann2.txt"]),
}
SENTENCES_PER_PARAGRAPH = 4
SURNAMES = ["Okafor", "Lindqvist", "Harris", "Moreno", "Tanaka", "Weber", "Novak"]


class HumanEdit(NamedTuple):
    """One paragraph and its correct edit, each as a list of sentences."""

    step: str
    source: list[str]
    reply: list[str]
    unrelated_sentence: str
    """A sentence of another paragraph, in the language of `reply`."""
    related_language_reply: list[str] | None = None
    """The same translation in a closely related language."""


def _read_lines(file_name):
    lines = (DATA_DIRECTORY / file_name).read_text().removesuffix("\n").split("\n")
    return [detokenize_line(line) if "jfleg" in file_name else line.strip() for line in lines]


def _group_into_paragraphs(line_indexes):
    return list(batched(line_indexes, SENTENCES_PER_PARAGRAPH, strict=False))


def _select_half(paragraphs, is_tuning):
    middle_index = len(paragraphs) // 2
    return paragraphs[:middle_index] if is_tuning else paragraphs[middle_index:]


def _iter_edits(step, source_lines, reply_lines, paragraphs, related_lines=None):
    """Yield a `HumanEdit` for each of `paragraphs`, which are tuples of line indexes."""
    for paragraph_index, line_indexes in enumerate(paragraphs):
        source, reply, related_reply = (
            [lines[index] for index in line_indexes] if lines else None
            for lines in (source_lines, reply_lines, related_lines)
        )
        # A longer paragraph would be sent in two calls, but the dataset has only one reply.
        if estimate_tokens(" ".join(source)) <= MAX_SECTION_TOKENS:
            unrelated_sentence = reply_lines[paragraphs[paragraph_index - 7][0]]
            yield HumanEdit(step, source, reply, unrelated_sentence, related_reply)


def _load_datasets(is_tuning):
    """Return the list of `HumanEdit` of each dataset, by its name."""
    datasets = defaultdict(list)
    for name, (source_file, correction_files) in PROOFREAD_DATASETS.items():
        source_lines = _read_lines(f"{name}/{source_file}")
        paragraphs = _select_half(_group_into_paragraphs(range(len(source_lines))), is_tuning)
        for correction_file in correction_files:
            corrected_lines = _read_lines(f"{name}/{correction_file}")
            datasets[name] += _iter_edits("proofread", source_lines, corrected_lines, paragraphs)

    article_ids = _read_lines("ntrex/articles.txt")
    articles = groupby(range(len(article_ids)), key=article_ids.__getitem__)
    paragraphs = [
        paragraph for _, indexes in articles for paragraph in _group_into_paragraphs(indexes)
    ]
    paragraphs = _select_half(paragraphs, is_tuning)
    lines_by_language = {code: _read_lines(f"ntrex/{code}.txt") for code in ("eng", *LANGUAGES)}
    for code, language in LANGUAGES.items():
        related_lines = lines_by_language.get(RELATED_LANGUAGES.get(code))
        datasets["ntrex, from English"] += _iter_edits(
            f"translate:{language}",
            lines_by_language["eng"],
            lines_by_language[code],
            paragraphs,
            related_lines,
        )
        datasets["ntrex, into English"] += _iter_edits(
            "translate:English", lines_by_language[code], lines_by_language["eng"], paragraphs
        )
    return datasets


def _replace_random_match(edit, rng, pattern, build_replacement, *, must_be_in_source=False):
    """Return `edit.reply` with one match of `pattern` replaced, or None if it has no match."""
    matches = [
        (index, match)
        for index, sentence in enumerate(edit.reply)
        for match in re.finditer(pattern, sentence)
        if not must_be_in_source or re.search(rf"\b{re.escape(match[0])}\b", edit.source[index])
    ]
    if not matches:
        return None
    index, match = rng.choice(matches)
    prefix, suffix = match.string[: match.start()], match.string[match.end() :]
    sentence = prefix + build_replacement(match[0]) + suffix
    return [*edit.reply[:index], sentence, *edit.reply[index + 1 :]]


def _iter_corrupted_replies(edit, rng):
    """Yield `(error kind, corrupted reply)` for `edit`. The reply is None if it is inapplicable."""
    reply, index = edit.reply, rng.randrange(len(edit.reply))
    is_translation = edit.step != "proofread"
    kind_suffix = " in translation" if is_translation else ""

    def choose_other_digit(digit):
        return rng.choice([candidate for candidate in "123456789" if candidate != digit])

    def replace_source_word(pattern, build_replacement):
        return _replace_random_match(edit, rng, pattern, build_replacement, must_be_in_source=True)

    yield "number", _replace_random_match(edit, rng, r"(?<![\w.,])[0-9]", choose_other_digit)
    yield "magnitude", _replace_random_match(edit, rng, r"\bmillion\b", lambda _: "billion")
    yield (
        "name",
        replace_source_word(r"(?<=[a-z,] )[A-Z][a-z]{3,}\b", lambda _: rng.choice(SURNAMES)),
    )
    yield f"sentence lost{kind_suffix}", reply[:index] + reply[index + 1 :]
    yield (
        f"sentence invented{kind_suffix}",
        [*reply[:index], edit.unrelated_sentence, *reply[index:]],
    )
    if is_translation:
        yield "untranslated", edit.source
        yield "wrong language", edit.related_language_reply
    else:
        yield "negation", replace_source_word(r" not\b| never\b", lambda _: "")


async def _classify_sentences(edit, reply):
    """Return "passed", "uncertain" or "rejected" for the sentences `reply`, and the reason."""
    return await classify_reply(" ".join(edit.source), " ".join(reply), edit.step, format="plain")


async def benchmark_check_accuracy(is_tuning=False, prints_errors=False, name_filters=()):
    """Yield each dataset's false positive rates, and each error kind's false negative rate."""
    if not (DATA_DIRECTORY / "ntrex").exists():
        yield build_skipped_row("honest and damaged edits")
        return
    rng, passes_by_kind = random.Random(0), defaultdict(list)
    for name, edits in _load_datasets(is_tuning).items():
        if name_filters and not any(name_filter in name for name_filter in name_filters):
            continue
        outcomes = []
        for edit in edits:
            outcome, reason = await _classify_sentences(edit, edit.reply)
            outcomes.append(outcome)
            if prints_errors and outcome != "passed":
                print(outcome, name, edit.step, reason, edit.source, edit.reply, sep="\t")
            for kind, reply in _iter_corrupted_replies(edit, rng):
                if reply and reply != edit.reply:
                    outcome, _ = await _classify_sentences(edit, reply)
                    passes_by_kind[kind].append(outcome == "passed")
                    if prints_errors and outcome == "passed":
                        print("missed", kind, edit.step, name, edit.source, reply, sep="\t")
        rejection_rate = outcomes.count("rejected") / len(outcomes)
        doubt_rate = outcomes.count("uncertain") / len(outcomes)
        yield Row(
            f"honest edits: {name} ({len(outcomes):,} paragraphs)",
            "",
            f"{rejection_rate:.1%} refused, {doubt_rate:.1%} doubted",
            "1% and 10%",
            rejection_rate <= 0.01 and doubt_rate <= 0.1,
        )
    for kind, pass_flags in passes_by_kind.items():
        summary = f"{statistics.mean(pass_flags):.1%} pass unreported"
        yield Row(f"damage: {kind} ({len(pass_flags):,})", "", summary)
    mean_rate = statistics.mean(map(statistics.mean, passes_by_kind.values()))
    summary = f"{mean_rate:.1%} pass unreported"
    yield Row("damage: the mean of the kinds", "", summary, "10%", mean_rate <= 0.1)


async def benchmark_cases():
    """Count the cases in tests/cases/ that have their expected outcome."""
    pass_flags = [await run_document_case(case) for case in read_cases("documents")]
    summary = f"{sum(pass_flags)} of {len(pass_flags)}"
    yield Row("tests/cases/documents.jsonl", "", summary, "all", all(pass_flags))
    pass_flags = [(await run_reply_case(case))[0] for case in read_cases("replies")]
    summary = f"{sum(pass_flags)} of {len(pass_flags)}"
    yield Row("tests/cases/replies.jsonl", "", summary, "90%", statistics.mean(pass_flags) >= 0.9)


BENCHMARKS = {"damage": benchmark_check_accuracy, "cases": benchmark_cases}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name_filters", nargs="*", metavar="DATASET")
    parser.add_argument("--tuning", dest="is_tuning", action="store_true")
    parser.add_argument("--show", dest="prints_errors", action="store_true")
    asyncio.run(print_table(benchmark_check_accuracy(**vars(parser.parse_args()))))
