"""A checked edit gets its source's typography, unless that would change its markup."""

import pytest

from redraft.editing.replies.markup_guard import MarkupGuard
from redraft.editing.sections.section import Section
from redraft.formats.markup.document import Document
from redraft.protocol.errors import JobError
from tests.support.editing import FunctionModel, run_step

WHOLE_TEXT_CORRECTION = {
    "instruction": "fix grammar",
    "scope": "document",
    "wording": "same",
    "length": "same",
    "markup": "same",
}


async def get_written_text(source, reply, step="proofread", **options):
    """Return the output for `reply`, and assert that it needed no retry and has no notice."""
    model = FunctionModel(reply)
    output = await run_step(source, model, step, **options)
    assert (len(model.calls), output.unedited, output.doubts) == (1, [], [])
    return output.text


@pytest.mark.parametrize(
    ("source", "reply", "expected"),
    [
        ("Teh cat\nsat down.", "The cat sat down.", "The cat\nsat down."),
        ("It’s “teh” cat.", 'It\'s "the" cat.', "It’s “the” cat."),
        ("# Teh title", "The title.", "# The title"),
        ("Run teh command:", "Run the command.", "Run the command:"),
        ("Teh cat sat down.", "The cat sat down", "The cat sat down."),
        ("Teh cat sat. It slept.", "The cat sat.\n\nIt slept.", "The cat sat. It slept."),
    ],
)
async def test_typography_of_source_is_restored(source, reply, expected):
    assert await get_written_text(source, reply) == expected


async def test_truncated_reply_is_rejected_before_a_full_stop_is_restored():
    with pytest.raises(JobError, match="cut-off check"):
        await run_step("The cat sat on the mat by the door.", "The cat sat on the mat by the")


@pytest.mark.parametrize("marker", ["-", "+", "*", "1.", "1)", "#", ">", "~~~", "<!-- note -->"])
@pytest.mark.parametrize("step", ["proofread", WHOLE_TEXT_CORRECTION], ids=["segment", "markup"])
async def test_only_the_line_break_that_would_open_a_block_is_not_restored(marker, step):
    source = f"We met at\nthe old mill\nmill {marker} where teh\nriver bends."
    reply = f"We met at the old mill {marker} where the river bends."

    expected = f"We met at\nthe old mill {marker} where the\nriver bends."
    assert await get_written_text(source, reply, step) == expected


@pytest.mark.parametrize(
    ("source", "reply", "expected"),
    [
        pytest.param(
            "Teh sum is two\ntwo = equal\nto four.",
            "The sum is two = to four.",
            "The sum is two\n= to four.",
            id="setext-heading",
        ),
        pytest.param(
            "Type teh \\ key\nto escape it.",
            "Type the \\ to escape it.",
            "Type the \\ to escape it.",
            id="hard-break",
        ),
        pytest.param(
            "> We met at teh mill\n> house - where it bends.",
            "We met at the mill - where it bends.",
            "> We met at the mill - where it bends.",
            id="list-in-block-quote",
        ),
        pytest.param(
            'Press “teh” `"a"` key now.',
            'Press `"a"` "the" key now.',
            'Press `"a"` "the" key now.',
            id="curly-quotes-in-code",
        ),
    ],
)
async def test_restored_typography_changes_no_markup(source, reply, expected):
    assert await get_written_text(source, reply) == expected


@pytest.mark.parametrize(
    ("source", "reply", "step", "expected"),
    [
        (
            "Add teh pens, ink etc.:",
            "Add the pens, ink etc.",
            "proofread",
            "Add the pens, ink etc.:",
        ),
        ("We ship to teh U.S. from:", "We ship from the U.S.", "formal", "We ship from the U.S.:"),
        (
            "# Acme Inc. and its prices",
            "The prices of Acme Inc.",
            "formal",
            "# The prices of Acme Inc.",
        ),
        (
            "# Our offices in the US",
            "Our offices in the U.S.",
            "formal",
            "# Our offices in the U.S.",
        ),
        ("Run it. then run it:", "Run it. Then run it.", "proofread", "Run it. Then run it:"),
    ],
)
async def test_only_an_abbreviation_keeps_its_full_stop(source, reply, step, expected):
    assert await get_written_text(source, reply, step) == expected


async def test_keep_term_keeps_its_full_stop():
    text = await get_written_text(
        "# Why “Acme Co.” is the best", "The best is Acme Co.", "formal", keep=["Acme Co."]
    )

    assert text == "# The best is Acme Co."


async def test_colon_that_ends_a_token_is_not_restored_as_punctuation():
    reply = "That was :smile: very nice work."

    assert await get_written_text("That was very nice work :smile:", reply, "formal") == reply


async def test_edit_is_not_reduced_to_a_change_of_line_breaks():
    source = "Please run the\ncommand:"

    assert await get_written_text(source, "Please run the command.", "formal") == source


def test_guard_keeps_every_word_if_it_discards_a_line_break():
    checked_text = "We met\nin New\nYork - at noon."
    document = Document("We met in New York at noon.", "markdown")
    guard = MarkupGuard(Section(document, document.segments), checked_text, [])

    assert (
        guard.apply_safe_changes("We met in New York\n- at noon:")
        == "We met in New York - at noon:"
    )


async def test_line_break_of_the_model_that_starts_a_list_is_removed():
    source = "Teh answer was 1. people liked it."

    assert await get_written_text(source, "The answer was\n1. people liked it.") == source.replace(
        "Teh", "The"
    )
