"""Measures the tokens and the time of JSON, CSV, PO, subtitle and Word files."""

import json
import random
import tempfile
from functools import partial
from itertools import batched
from pathlib import Path

from bench.harness import measure_seconds, start_harness, wait_for_result
from bench.report import Row, build_skipped_row, format_durations
from redraft.formats.po.catalog import Catalog
from tests.support.data import DATA_DIRECTORY
from tests.support.editing import create_paragraph_responder
from tests.support.word import build_plain_docx

VOCABULARY = (
    "open save share print rename copy move archive export your this every new last file folder "
    "photo order invoice message account report draft review with from before after today again"
).split()
DJANGO_CATALOG_PATH = DATA_DIRECTORY / "formats/po/django-pl.po"


def _generate_phrases(phrase_count, word_count):
    """Return distinct phrases of `word_count` random words and an article, misspelt in a fifth."""
    rng, phrases = random.Random(word_count), {}
    while len(phrases) < phrase_count:
        first_word, *other_words = rng.choices(VOCABULARY, k=word_count)
        article = "the" if len(phrases) % 5 else "teh"
        phrases[" ".join([first_word.title(), article, *other_words])] = None
    return list(phrases)


def _build_json(string_count):
    return json.dumps(dict(enumerate(_generate_phrases(string_count, 4))), indent=2)


def _build_csv(row_count):
    rows = zip(_generate_phrases(row_count, 4), _generate_phrases(row_count, 20), strict=True)
    lines = (f"{index},{title},{body}.,9.95\n" for index, (title, body) in enumerate(rows))
    return "id,title,body,price\n" + "".join(lines)


def _build_po(message_count):
    phrases = _generate_phrases(message_count, 5)
    return "".join(f'msgid "{phrase}"\nmsgstr "{phrase}"\n\n' for phrase in phrases)


def _build_subtitles(cue_count, decimal_separator, header=""):
    def format_timestamp(seconds):
        return (
            f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_separator}000"
        )

    return header + "".join(
        f"{number}\n{format_timestamp(number)} --> {format_timestamp(number + 1)}\n{phrase}.\n\n"
        for number, phrase in enumerate(_generate_phrases(cue_count, 7), start=1)
    )


def _build_docx(page_count):
    paragraphs = batched(_generate_phrases(page_count * 30, 14), 5, strict=True)
    return build_plain_docx(*(". ".join(sentences) + "." for sentences in paragraphs))


# Each value is a typical number of items, their name, and the function that builds such a file.
FILE_BUILDERS = {
    "json": (400, "strings", _build_json),
    "csv": (2000, "rows", _build_csv),
    "po": (400, "messages", _build_po),
    "srt": (1000, "cues", partial(_build_subtitles, decimal_separator=",")),
    "vtt": (1000, "cues", partial(_build_subtitles, decimal_separator=".", header="WEBVTT\n\n")),
    "docx": (30, "pages", _build_docx),
}


def _correct_typos(call):
    return call.passage.replace("teh", "the")


async def _measure_token_overhead(client, label, step, outputs_by_text):
    """Return the row that compares one job per text with one JSON job of all the texts."""
    # The scripted model counts four characters as one token.
    text_tokens = sum(len(text + output) for text, output in outputs_by_text.items()) / 4
    request = {"steps": [step], "partial": True}
    jobs = await client.submit_many(request | {"text": text} for text in outputs_by_text)
    separate_tokens = sum([(await wait_for_result(job)).usage.tokens for job in jobs])
    job = await client.submit(request | {"text": json.dumps([*outputs_by_text]), "format": "json"})
    usage = (await job.result()).usage
    return Row(
        f"tokens of {label}, to their own tokens in and out",
        f"a call each: {separate_tokens / text_tokens:.1f} times",
        f"{usage.tokens / text_tokens:.2f} times, in {usage.calls} calls",
        "1.6 times",
        usage.tokens <= 1.6 * text_tokens,
    )


async def benchmark_short_strings():
    phrases = {phrase: phrase for phrase in _generate_phrases(400, 4)}
    workloads = {"proofreading 400 strings of five words": ("proofread", phrases)}
    translations = {}
    if DJANGO_CATALOG_PATH.exists():
        translations = {
            message.get_text("msgid"): message.translations[0].text
            for message in Catalog(DJANGO_CATALOG_PATH.read_text()).messages
            if message.is_translated
        }
        sources = {text: text for text in translations}
        workloads[f"proofreading {len(sources)} of Django's messages"] = ("proofread", sources)
        workloads["translating them into Polish"] = ("translate:Polish", translations)
    else:
        yield build_skipped_row("tokens of Django's messages")

    def build_reply(call):
        if "Polish." in call.prompt:
            return create_paragraph_responder(translations)(call.passage)
        return _correct_typos(call)

    async with start_harness(script=build_reply) as harness:
        await harness.start_workers(1, 100)
        for label, workload in workloads.items():
            yield await _measure_token_overhead(harness.client, label, *workload)


async def _time_cli_edit(harness, input_path, content):
    """Write `content` to `input_path`, and return the seconds that its proofread takes."""
    input_path.write_bytes(content if isinstance(content, bytes) else content.encode())
    output_path = input_path.with_stem("out")
    arguments = ["edit", input_path, "-s", "proofread", "--out", output_path]
    if input_path.suffix == ".csv":
        arguments += ["--field", "title", "--field", "body"]
    elapsed_seconds = await measure_seconds(partial(harness.run_cli, *arguments))
    assert output_path.read_bytes() != input_path.read_bytes()
    return elapsed_seconds


async def benchmark_file_formats():
    async with start_harness(script=_correct_typos) as harness:
        with tempfile.TemporaryDirectory() as directory:
            for format, (item_count, item_name, build_file) in FILE_BUILDERS.items():
                durations = [
                    await _time_cli_edit(harness, Path(directory, f"in.{format}"), content)
                    for content in map(build_file, (item_count, 10 * item_count))
                ]
                size_label = f"{item_count:,} and {10 * item_count:,} {item_name}"
                yield Row(
                    f"`redraft edit` on {format}, {size_label}", "", format_durations(*durations)
                )


BENCHMARKS = {"short_strings": benchmark_short_strings, "file_formats": benchmark_file_formats}
