"""The `redact` preset, whose whole output is checked for personal data."""

import re

import pytest

from redraft.protocol.errors import JobError
from tests.support.editing import (
    FunctionModel,
    create_paragraph_responder,
    edit_json_list,
    run_edit_job,
    run_step,
)
from tests.support.editing_samples import LETTER, REDACTED_LETTER


async def test_redact_removes_contacts_and_keeps_other_numbers():
    model = FunctionModel([LETTER, REDACTED_LETTER.replace("40", "[PHONE]"), REDACTED_LETTER])
    result = await run_step(LETTER, model, "redact")

    assert (result.text, result.doubts, model.questions) == (REDACTED_LETTER, [], [])
    assert all(passage == LETTER for passage in model.passages)


@pytest.mark.parametrize(
    "text",
    [
        "Call 020 7946 0018.",
        "| Who |\n|-|\n| ida@example.org |",
        "Hi.\n\n```\nida@example.org\n```",
    ],
)
async def test_redact_fails_on_a_remaining_contact_without_quoting_it(text):
    with pytest.raises(JobError, match="a mail address or a phone number remains") as error_info:
        await run_step(text, step="redact")

    assert not re.search("ida@|7946", str(error_info.value))


async def test_redact_edits_entries_without_words():
    replacements = {"ida@example.org": "[EMAIL]", "020 7946 0018": "[PHONE]", "Ida Novak": "[NAME]"}
    model = create_paragraph_responder(replacements)
    texts, _ = await edit_json_list([*replacements, "Paid"], model, "redact")
    assert texts == [*replacements.values(), "Paid"]


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("json", '{"ida@example.org": "Paid in full"}'),
        ("po", '# Ask ida@example.org\nmsgid "Paid"\nmsgstr "Bezahlt"\n'),
        ("vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ida Novak>Paid in full\n"),
    ],
)
async def test_redact_fails_on_a_contact_outside_the_entries(format, text):
    with pytest.raises(JobError, match=r"contacts check: .* remains, at "):
        await run_edit_job(text, format, None, ["redact"])
