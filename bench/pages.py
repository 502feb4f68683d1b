"""Edits real documentation pages, on the model that the environment names.

    python deploy/with_model.py python -m bench.pages [--translate] [--out DIRECTORY] [PAGE...]

Each page is proofread after typos are injected into its prose. With --translate, the Hugo page is
translated instead. --out saves each page's input, output, notices and retry reasons.
"""

import argparse
import asyncio
import random
import re
from pathlib import Path

from bench.harness import wait_for_result
from bench.report import Row, build_skipped_row, print_table
from bench.workloads import swap_adjacent_letters
from redraft.cli.connection import open_client
from redraft.config.settings import WorkerSettings
from redraft.formats.markup.document import Document
from redraft.text.words import apply_edits
from tests.support.data import DATA_DIRECTORY

# Each value is a file name, and the number of lines to take, or None for all.
PAGES = {
    "rust": ("rust-book-ch02.md", 110),
    "mkdocs": ("mkdocs-material-creating-your-site.md", None),
    "hugo": ("kubernetes-assign-pods-nodes.md", None),
    "mdx": ("docusaurus-admonitions.mdx", None),
}
WORDS_PER_TYPO = 8


def _inject_typos(text):
    """Misspell every eighth long word. Return the new text, and the original word of each typo."""
    rng, edits = random.Random(0), []
    long_words = list(re.finditer(r"(?<= )[a-z]{5,}(?=[ ,.])", Document(text, "markdown").prose))
    for match in long_words[::WORDS_PER_TYPO]:
        if (typo := swap_adjacent_letters(match[0], rng)) != match[0]:
            edits.append((*match.span(), typo))
    return apply_edits(text, edits), {typo: text[start:end] for start, end, typo in edits}


def _extract_code(text):
    """Return the fenced blocks and the sorted inline code, found without redraft's own parser."""
    fence_pattern = r"(?ms)^[ \t]*```.*?^[ \t]*```[ \t]*$"
    inline_code = re.findall(r"`[^`]+`", re.sub(fence_pattern, "", text))
    return re.findall(fence_pattern, text), sorted(inline_code)


async def _save_artifacts(path_prefix, job, text, result):
    retry_reasons = [event.reason for event in await job.log() if event.type == "retry"]
    contents_by_suffix = {
        ".before": text,
        ".after": result.text or "",
        ".json": result.model_dump_json(include={"unedited", "doubts"}, indent=1),
        ".retries": "\n".join(retry_reasons),
    }
    path_prefix.parent.mkdir(parents=True, exist_ok=True)
    for suffix, content in contents_by_suffix.items():
        path_prefix.with_suffix(suffix).write_text(content)


def _build_row(label, text, words_by_typo, result):
    if result.error:
        return Row(label, "", f"failed: {result.error.message}", "finishes", False)
    document = Document(text, "markdown")
    prose_length = sum(
        segment.end - segment.start for segment in document.segments if document.has_words(segment)
    )
    unedited_fraction = sum(len(notice.text) for notice in result.unedited) / prose_length
    is_code_intact = _extract_code(result.text) == _extract_code(text)
    # A typo counts as fixed only if the original word is restored, and not if it is deleted.
    fixed_count = sum(
        typo not in result.text and result.text.count(word) > text.count(word)
        for typo, word in words_by_typo.items()
    )
    summary_parts = [
        f"code {'intact' if is_code_intact else 'damaged'}",
        f"{unedited_fraction:.0%} unedited",
        *([f"{fixed_count} of {len(words_by_typo)} typos fixed"] if words_by_typo else []),
        f"{len(result.doubts)} doubts",
        f"{result.usage.calls} calls",
    ]
    is_target_met = (
        is_code_intact and unedited_fraction <= 0.1 and fixed_count >= 0.7 * len(words_by_typo)
    )
    target = "intact, 10%, 70%" if words_by_typo else "finishes"
    return Row(label, "", ", ".join(summary_parts), target, is_target_met)


async def _measure_page(client, page_name, step, output_directory):
    file_name, line_count = PAGES[page_name]
    lines = (DATA_DIRECTORY / "markdown" / file_name).read_text().splitlines(keepends=True)
    page = "".join(lines[:line_count])
    text, words_by_typo = _inject_typos(page) if step == "proofread" else (page, {})
    job = await client.fold(text, [step])
    result = await wait_for_result(job)
    if output_directory:
        await _save_artifacts(output_directory / page_name, job, text, result)
    return _build_row(f"`{step}` on {file_name}", text, words_by_typo, result)


async def benchmark_pages(page_names, is_translation, output_directory):
    if not (DATA_DIRECTORY / "markdown").exists():
        yield build_skipped_row("real pages")
        return
    step, default_names = ("translate:French", ["hugo"]) if is_translation else ("proofread", PAGES)
    async with open_client(WorkerSettings()) as client:
        for page_name in page_names or default_names:
            yield await _measure_page(client, page_name, step, output_directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page_names", nargs="*", metavar="PAGE")
    parser.add_argument("--translate", dest="is_translation", action="store_true")
    parser.add_argument("--out", dest="output_directory", type=Path)
    asyncio.run(print_table(benchmark_pages(**vars(parser.parse_args()))))
