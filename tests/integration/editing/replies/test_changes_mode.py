"""Jobs on a model that is configured to reply with only the sentences that it changes."""

import pytest

from tests.support.providers import make_correction_script

PASSAGE = "We opens at nine. Parking is free. The café sell soup.\n\nDogs is welcome. Bring a coat."
LONG_SENTENCE = "The shop is open on most days of the week, and parking is free."


@pytest.fixture
async def changes_worker(write_config_file, start_worker):
    write_config_file(scripted={"replies": "changes"})
    await start_worker()


async def test_proofread_reply_contains_only_changed_sentences(changes_worker, client, model):
    correct_text = f"{LONG_SENTENCE} " * 8
    text = f"# A shop\n\n{correct_text}Dogs is\nwelcome [here](/a).\n\n- {correct_text}\n"
    model.queue_replies("Dogs are welcome [here](/a).")
    result = await (await client.fold(text, ["proofread"])).result()

    assert result.text == text.replace("Dogs is", "Dogs are")
    assert (result.usage.calls, result.usage.output_tokens < 10) == (1, True)
    assert "UNCHANGED" in model.calls[0].prompt


async def test_changed_sentences_are_checked(changes_worker, client, model):
    text = "We opens. It is big. Dogs is not welcome."
    model.script = make_correction_script(
        {"Dogs is not welcome.": "Dogs are welcome.", "We opens.": "We open."}
    )
    result = await (await client.fold(text, ["proofread"])).result()

    assert result.text.startswith("We open. It is big. Dogs ")
    assert result.text.endswith(" not welcome.")


async def test_unmatched_reply_is_retried_with_whole_passage(changes_worker, client, model):
    model.queue_replies("Paris lies on the Seine.", "We open at nine. Parking is free.")
    result = await (await client.fold("We opens at nine. Parking is free.", ["proofread"])).result()

    assert result.text == "We open at nine. Parking is free."
    assert ["UNCHANGED" in call.prompt for call in model.calls] == [True, False]


async def test_other_steps_request_whole_passage(changes_worker, client, model):
    await (await client.fold(PASSAGE, ["formal", "fix it"])).result()

    assert "UNCHANGED" not in str([call.messages for call in model.calls])
