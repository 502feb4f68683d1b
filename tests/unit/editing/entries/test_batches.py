"""Entries are sent in batches, and matched, checked and retried one by one."""

import json

import pytest

from redraft.protocol.errors import JobError
from tests.support.editing import (
    FunctionModel,
    create_paragraph_responder,
    edit_json_list,
    fix_typos,
    run_edit_job,
)
from tests.support.editing_samples import BUTTON_TRANSLATIONS, MENU_LABELS


async def test_short_entries_are_batched_and_duplicates_are_sent_once():
    texts, _ = await edit_json_list(MENU_LABELS * 2, model := FunctionModel(fix_typos))

    assert texts == [*map(fix_typos, MENU_LABELS)] * 2
    assert sorted("\n\n".join(model.passages).split("\n\n")) == sorted(MENU_LABELS)
    assert len(model.calls) <= 5


async def test_invalid_entry_is_retried_alone_and_reported_at_each_location():
    record = {"a": "Buy teh 3 cups", "b": "See teh sea", "c": ["Buy teh 3 cups"]}
    model = FunctionModel(lambda passage: fix_typos(passage).replace("3 cups", "many plates now"))
    result = await run_edit_job(json.dumps(record), "json", model, ["formal"])

    assert json.loads(result.text) == record | {"b": "See the sea"}
    assert model.passages == ["Buy teh 3 cups\n\nSee teh sea", *["Buy teh 3 cups"] * 2]
    assert [(notice.place, notice.check) for notice in result.unedited] == [
        ("a", "numbers"),
        ("c.0", "numbers"),
    ]


def number_texts(texts):
    return [f"{number}. {text}" for number, text in enumerate(texts, start=1)]


@pytest.mark.parametrize(
    "corrupt_reply",
    [
        lambda texts: number_texts(texts[:4] + texts[5:]),
        lambda texts: number_texts(texts)[:4] + number_texts(texts)[5:],
        lambda texts: ["Hier ist die Übersetzung:", *number_texts(texts)[1:]],
        lambda texts: number_texts([*texts[:3], f"{texts[3]} {texts[4]}", *texts[5:]]),
        lambda texts: number_texts([*texts[:3], "Auch", *texts[3:]]),
        lambda texts: [*texts[:2], *texts[3:9], "Auch", *texts[9:]],
        lambda texts: [", ".join(texts)],
    ],
)
async def test_misnumbered_reply_assigns_no_translation_to_the_wrong_entry(corrupt_reply):
    model = FunctionModel(
        [
            "\n\n".join(corrupt_reply([*BUTTON_TRANSLATIONS.values()])),
            create_paragraph_responder(BUTTON_TRANSLATIONS),
        ]
    )
    texts, _ = await edit_json_list(list(BUTTON_TRANSLATIONS), model, "translate:German")

    assert texts == list(BUTTON_TRANSLATIONS.values())
    assert len(model.calls) <= 3


async def test_preamble_and_missing_blank_lines_cause_no_retry():
    model = FunctionModel(
        "\n".join(["Hier ist die Übersetzung:", *number_texts(BUTTON_TRANSLATIONS.values())])
    )
    assert (await edit_json_list(list(BUTTON_TRANSLATIONS), model, "translate:de"))[0] == list(
        BUTTON_TRANSLATIONS.values()
    )
    assert len(model.calls) == 1


async def test_batch_reply_in_the_wrong_language_is_discarded():
    french_translations = {
        "Save the changes now": "Enregistrer les modifications",
        "A4 or A5": "A4 ou A5",
    }
    german_reply = "1. Speichern Sie jetzt die Änderungen\n\n2. A4 oder A5"
    model = FunctionModel([german_reply, create_paragraph_responder(french_translations)])
    assert (await edit_json_list(list(french_translations), model, "translate:fr"))[0] == list(
        french_translations.values()
    )
    assert "German" not in "".join(call.prompt for call in model.calls)


async def test_entry_that_starts_with_a_number_keeps_that_number():
    translations = {
        "1. Open the door": "1. Öffne die Tür",
        "2. Close the box": "2. Schließe die Kiste",
    }
    texts, _ = await edit_json_list(
        list(translations),
        model := FunctionModel(create_paragraph_responder(translations)),
        "translate:de",
    )
    assert (texts, len(model.calls)) == (list(translations.values()), 1)


@pytest.mark.parametrize(
    "reply",
    [
        "We walked to the\n\nstation in {city} at night",
        "We walked to {city}\n\nthe station in at night",
        "the station in {city} at night\n\nWe walked to",
        "We walked to the station in {city} at night",
    ],
)
async def test_text_does_not_move_between_subtitle_cues(reply):
    cues = [
        "1\n0:01,0 --> 0:02,0\nWe walked to",
        "0:03,0 --> 0:04,0\nthe station in {city} at night",
    ]
    text = "\n\n2\n".join(cues)
    result = await run_edit_job(
        text, "srt", FunctionModel([reply, lambda passage: passage]), ["formal"]
    )
    assert (result.text, result.unedited) == (text, [])


async def test_batch_call_counts_towards_max_attempts():
    model = FunctionModel(lambda passage: "Nichts", max_attempts=1)
    with pytest.raises(JobError, match=r"order check: .* at 0 \(and 11 more"):
        await edit_json_list(list(BUTTON_TRANSLATIONS), model, "translate:de")
    assert len(model.calls) == 1


async def test_whole_text_step_sends_each_entry_alone():
    model = FunctionModel(lambda passage: passage.partition(". ")[0] + ".")
    step = {"instruction": "summarise", "scope": "document", "length": "shorter"}
    texts, _ = await edit_json_list(["Cats purr. They nap.", "Dogs bark. They run."], model, step)
    assert (texts, len(model.calls)) == (["Cats purr.", "Dogs bark."], 2)
