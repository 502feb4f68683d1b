"""A reference link keeps its target when an edit changes its words."""

import pytest

from tests.support.editing import FunctionModel, fix_typos, run_step

DEFINITIONS = "\n\n[teh guide]: https://example.org/a\n[other]: https://example.org/b\n"


@pytest.mark.parametrize("permits", ["", "whole"])
async def test_label_is_added_although_the_passage_has_it_in_another_paragraph(permits):
    text = f"Read [teh guide] first.\n\nThen read [teh guide] again.{DEFINITIONS}"

    output = await run_step(text, lambda passage: passage.replace("teh", "the", 1), "fix", permits)

    assert output.text == text.replace("[teh guide]", "[the guide][teh guide]", 1)


async def test_label_that_the_model_added_correctly_is_accepted():
    model = FunctionModel("Read [the guide][teh guide] first.")

    output = await run_step(f"Read [teh guide] first.{DEFINITIONS}", model, "formal")

    assert output.text == f"Read [the guide][teh guide] first.{DEFINITIONS}"
    assert len(model.calls) == 1


async def test_label_of_another_link_is_rejected():
    model = FunctionModel(["You should read [the guide][other] first.", fix_typos])

    output = await run_step(f"Read [teh guide] first.{DEFINITIONS}", model, "formal")

    assert output.text == f"Read [the guide][teh guide] first.{DEFINITIONS}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "See [teh guide], and [teh guide] again.",
            "See [the guide][teh guide], and [teh guide] again.",
        ),
        (
            "See [teh guide] or [this][teh guide].",
            "See [the guide][teh guide] or [this][teh guide].",
        ),
        ("> See [teh\n> guide] first.", "> See [the\n> guide][teh guide] first."),
    ],
    ids=["repeated-link", "repeated-label", "wrapped-in-block-quote"],
)
@pytest.mark.parametrize("permits", ["", "whole"])
async def test_changed_link_gets_its_label(text, expected, permits):
    output = await run_step(
        text + DEFINITIONS, lambda passage: passage.replace("teh", "the", 1), "fix", permits
    )

    assert output.text == expected + DEFINITIONS


async def test_link_whose_definition_was_renamed_too_gets_no_label():
    text = f"Read [teh guide] first.{DEFINITIONS}"

    output = await run_step(text, fix_typos, "fix the links", "links")

    assert output.text == fix_typos(text)
