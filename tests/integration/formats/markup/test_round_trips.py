"""Generated and public documents keep every byte that an edit does not change."""

import asyncio
import re
from itertools import pairwise

import pyromark
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.formats.markup.document import Document
from redraft.protocol.errors import JobError
from tests.support.data import MARKDOWN_PATHS, MISSING_DATA_REASON, load_commonmark_examples
from tests.support.editing import fix_typos, run_step

TEXT_FRAGMENTS = [
    *(
        "word",
        "Here is the plan:",
        "你好。",
        "é",
        " ",
        "  ",
        "\t",
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        "\xa0",
    ),
    *("```", "~~~", "`", "    ", "- ", "> ", "# ", "1. ", "---\n", "a: b", "[a]: b", "[a](b)", '"'),
    *("<p>", "</p>", "<pre>", "</pre>", "<!--", "-->", "<think>", "</think>", "<passage>", "$$"),
    *(
        "|",
        "|a|\n|-|\n|b|\n",
        "**",
        "_",
        "[",
        "]",
        "{",
        "}",
        "!!! a",
        ":::",
        "<A b='c'>",
        "\\",
        "\ufeff",
        "teh",
    ),
    *("{x}", "{{block1}}", "%s", "&amp;", "http://a.b", "A long sentence ends here. " * 40, "\x0c"),
]
TEXTS = st.lists(
    st.sampled_from(TEXT_FRAGMENTS) | st.text(max_size=3), min_size=1, max_size=30
).map("".join)
FORMATS = st.sampled_from(["markdown", "html", "plain"])
STEPS = st.sampled_from(["proofread", "tidy it", "markdown", "shorten"])


@given(TEXTS, FORMATS, STEPS, st.sampled_from(["", "whole", "code", "layout", True]))
def test_echoed_reply_preserves_every_byte(text, format, step, permits):
    result = asyncio.run(run_step(text, step=step, permits=permits, format=format))

    assert (result.text, result.unedited, result.doubts) == (text, [], [])


@given(TEXTS, FORMATS)
def test_spans_are_ordered_and_disjoint(text, format):
    spans = Document(text, format).spans

    assert all(
        0 <= first_span.start <= first_span.end <= second_span.start <= second_span.end <= len(text)
        for first_span, second_span in pairwise(spans)
    )


@given(TEXTS, FORMATS)
def test_corrected_word_changes_no_other_text(text, format):
    result = asyncio.run(
        run_step(text, lambda passage: passage.replace("word", "ward"), format=format)
    )

    assert result.text.replace("ward", "word") == text.replace("ward", "word")


@given(TEXTS, TEXTS, FORMATS, STEPS | st.just("translate:German"), st.sampled_from(["", True]))
def test_arbitrary_reply_produces_result_or_check_failure(text, reply, format, step, permits):
    try:
        result = asyncio.run(
            run_step(text, lambda passage: reply + passage[3:], step, permits, format=format)
        )
    except JobError as error:
        assert " check: " in str(error)
    else:
        assert all(notice.reason for notice in (*result.unedited, *result.doubts))
        assert result.text.strip() or not Document(text, format).prose.isalpha()


@pytest.mark.skipif(not MARKDOWN_PATHS, reason=MISSING_DATA_REASON)
@pytest.mark.parametrize("step", ["proofread", "tidy it"])
async def test_echoed_public_documents_are_identical(step):
    examples = load_commonmark_examples()
    assert len(examples) == 655
    for text in examples + [path.read_text() for path in MARKDOWN_PATHS]:
        for variant in (text, text.replace("\n", "\r\n")):
            assert (await run_step(variant, step=step)).text == variant


@pytest.mark.skipif(not MARKDOWN_PATHS, reason=MISSING_DATA_REASON)
async def test_word_edits_of_public_documents_preserve_rendered_markup():
    for text in (*load_commonmark_examples(), *(path.read_text() for path in MARKDOWN_PATHS)):
        result = await run_step(text, lambda passage: re.sub(r"\b(foo|which)\b", r"\1x", passage))
        edited_html = pyromark.html(result.text)
        assert edited_html.replace("foox", "foo").replace("whichx", "which") == pyromark.html(text)
        assert not result.unedited


async def test_text_inside_deeply_nested_images_is_edited():
    text = "![" * 1500 + "teh cat" + "](a)" * 1500
    assert (await run_step(text, fix_typos)).text == text.replace("teh", "the")
