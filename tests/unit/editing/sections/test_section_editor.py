"""Retries of invalid replies, and the fallback to the source after the last attempt."""

import re

import pytest

from redraft.protocol.errors import JobError
from tests.support.editing import FunctionModel, run_step
from tests.support.editing_samples import LETTER, REDACTED_LETTER, THREE_SENTENCES


async def test_invalid_paragraph_is_retried_alone():
    text = f"Teh first one.\n\n{THREE_SENTENCES}\n\nTeh last one."
    model = FunctionModel(
        ["The first one.\n\nThe cat sat on the mat.\n\nThe last one.", THREE_SENTENCES]
    )
    result = await run_step(text, model)

    assert (result.text, result.unedited) == (text.replace("Teh", "The"), [])
    assert model.passages == [text, THREE_SENTENCES]
    assert model.retries == ["step 1, paragraph 2: dropped check: the model left a sentence out"]


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("- red apples\n- green pears\n- ripe plums", "red apples, green pears\n\nripe plums"),
        (
            "Thank you for the order,  \nwhich we send today.",
            "Thank you for the order, which we send today.",
        ),
        ("# Setup\n\nThe tool is easy to use.", "Setup: The tool is easy to use."),
        (
            "# Setup\n\nIt is easy.\n\n# Usage\n\nRead on.",
            "Setup\n\nUsage\n\nIt is easy.\n\nRead on.",
        ),
    ],
)
@pytest.mark.parametrize("step", ["proofread", "tidy it", "shorten"])
async def test_merged_or_moved_segments_are_not_duplicated(text, reply, step):
    assert (
        await run_step(text, FunctionModel([reply, lambda passage: passage]), step)
    ).text == text


async def test_refusal_is_not_mixed_with_reverted_sentences():
    reply = "I'm sorry, but I can't provide medical advice. Please consult your doctor."
    text = "Administer one tablet twice daily with food. Adverse reactions include nausea."
    with pytest.raises(JobError):
        await run_step(text, reply, "simplify")


async def test_sentence_that_fails_every_attempt_is_reverted_and_listed():
    model = FunctionModel("The cat sat on the mat. A bird sang outside.")
    result = await run_step(THREE_SENTENCES.replace("The cat", "Teh cat"), model)

    assert (result.text, len(model.calls)) == (THREE_SENTENCES, 3)
    assert [(notice.text, notice.check) for notice in result.unedited] == [
        ("The dog lay by the door.", "dropped")
    ]


async def test_spans_are_masked_only_after_a_reply_damages_one():
    model = FunctionModel(["Führe es jetzt aus.", "Führe jetzt {{x1}} aus."])
    result = await run_step("Run `make all` now.", model, "translate:German")

    assert model.passages == ["Run `make all` now.", "Run {{x1}} now."]
    assert result.text == "Führe jetzt `make all` aus."


async def test_uncertain_finding_is_retried_once_and_then_reported_as_a_doubt():
    model = FunctionModel("Ask the caretaker, John Berg.")
    result = await run_step("Ask teh caretaker, Jon Berg.", model)

    assert (result.text, len(model.calls)) == ("Ask the caretaker, John Berg.", 2)
    assert [(notice.text, notice.check) for notice in result.doubts] == [(result.text, "names")]


async def test_retry_of_free_text_step_has_no_hint_to_keep_removed_data():
    model = FunctionModel(REDACTED_LETTER)  # It answers every classifier question with false.
    with pytest.raises(JobError):
        await run_step(LETTER, model, "hide who it is")

    assert len(model.calls) == 3
    for call in model.calls:
        assert call.passage == LETTER
        assert not re.search("Keep|example|Novak", call.prompt.partition("<passage>")[0])


async def test_shorten_may_drop_a_paragraph_but_not_a_heading_or_a_number():
    text = "# Our plan\n\nAs you all know well.\n\nWe open 3 shops.\n"
    shortened_output = await run_step(text, "Our plan\n\nWe open 3 shops.", "shorten")
    assert shortened_output.text == "# Our plan\n\nWe open 3 shops.\n"

    model = FunctionModel(["As you all know well.", lambda passage: passage])
    assert (await run_step(text, model, "shorten")).text == text
    assert model.passages[1:] == ["Our plan", "We open 3 shops."]


async def test_rejected_replies_and_failed_checks_share_max_attempts():
    model = FunctionModel(["", "The cat sat on the mat. A bird sang outside."])
    result = await run_step(THREE_SENTENCES, model)

    assert len(model.calls) == model.max_attempts
    assert [notice.check for notice in result.unedited] == ["dropped"]


async def test_error_names_the_check_that_rejected_the_last_reply():
    with pytest.raises(JobError, match=r"step 1: empty check: the reply was empty \(attempts: 3\)"):
        await run_step(THREE_SENTENCES, FunctionModel("<passage></passage>"))


async def test_reverted_sentence_is_written_with_the_repairs_that_made_it_valid():
    # The reply has no line breaks, so its one sentence repeats the source line that is restored.
    text = "Large %s\ninto\nDr. Smith\nlarge lunch because\nlarge bring into people into key?"
    reply = text.replace("\n", " ").replace("key", "> key")
    output = await run_step(text, FunctionModel(reply, max_attempts=1))

    assert output.text == text.replace("key", "> key")
