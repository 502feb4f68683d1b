"""Which text a step sends to the model, and which spans are masked."""

import re

import pytest

from tests.support.editing import FunctionModel, run_step
from tests.support.editing_samples import THREE_SENTENCES

CODE_SNIPPET = "def f():\n    return teh_value\n"


@pytest.mark.parametrize(
    ("braced_text", "is_prose"),
    [
        ("{teh cat sat on teh mat.}", True),
        ("\\emph{Well, teh cat isn't here}", True),
        ("{teh}", False),
        ("{teh cat}", False),
        ("{teh, number, integer}", False),
        ("{teh.cat.sat.down}", False),
        ("{teh ? cat : dog or fox}", False),
        ("{{teh cat sat down}}", False),
        ("${teh cat sat down}", False),
    ],
)
async def test_phrase_in_braces_is_edited_but_a_placeholder_is_not(braced_text, is_prose):
    model = FunctionModel(lambda passage: passage.replace("teh", "the"))
    result = await run_step(f"She wrote {braced_text} and teh dog came.", model, "proofread")

    expected = braced_text.replace("teh", "the") if is_prose else braced_text
    assert result.text == f"She wrote {expected} and the dog came."


async def test_whole_text_step_is_never_split_into_sections():
    text = "\n\n".join(f"## Part\n\n{THREE_SENTENCES * 5}" for _ in range(30))
    model = FunctionModel(
        ["Wrong.", lambda passage: passage.replace("## ", "## 1. ")], "whole layout"
    )
    result = await run_step(text, model, "number the headings")

    assert model.passages == [text, text]
    assert result.text == text.replace("## ", "## 1. ")


async def test_whole_text_step_masks_large_blocks_and_must_keep_them():
    text = f"---\na: b\n---\nIntro.\n\n```\n{CODE_SNIPPET * 20}```\n\nEnd.\n"
    options = {"step": "add a conclusion", "permits": "whole adds"}

    def append_conclusion(passage):
        assert passage == "Intro.\n\n{{x1}}\n\nEnd."
        return f"{passage}\n\n\nThat is all there is."

    assert (
        await run_step(text, append_conclusion, **options)
    ).text == f"{text}\nThat is all there is.\n"
    result = await run_step(text, "Intro.\n\nEnd.\n\nThat is all there is.", **options)
    assert CODE_SNIPPET * 20 in result.text


async def test_section_with_only_code_can_be_deleted():
    text = f"Intro.\n\n```\n{'print({x})' * 500}\n```\n\nEnd.\n"

    def remove_code(passage):
        return re.sub(r"(?s)\n*```.*```", "", passage).strip() or "NOTHING"

    assert (await run_step(text, remove_code, "remove the code", "code")).text.split() == [
        "Intro.",
        "End.",
    ]
