"""Format directives, flags and mnemonics in PO messages."""

import pytest

from redraft.formats.registry import parse_entries
from redraft.protocol.errors import JobError
from tests.support.editing import FunctionModel, run_edit_job

TRANSLATION_STEPS = ["translate:German"]


async def translate_message(comments, source, reply):
    catalog = f'{comments}\nmsgid "{source}"\nmsgstr ""\n'
    return await run_edit_job(catalog, "po", lambda _: reply, TRANSLATION_STEPS, partial=True)


def get_translation(result):
    return parse_entries(result.text, "po", None).messages[0].get_text("msgstr")


@pytest.mark.parametrize(
    ("msgid", "expected_passage", "reply", "msgstr"),
    [
        ("_Open", "Open", "Öffnen", "Ö_ffnen"),
        ("Save _as", "Save as", "Speichern als", "Speichern _als"),
        ("Set max_size", "Set max_size", "Setze max_size", "Setze max_size"),
        ("%d%% is done", "%d% is done", "%d % ist fertig", "%d %% ist fertig"),
    ],
)
async def test_mnemonic_and_doubled_percent_sign_are_restored(
    msgid, expected_passage, reply, msgstr
):
    translated_message = 'msgid "_Quit"\nmsgstr "_Beenden"\n\n'
    text = f'{translated_message}#, c-format\nmsgid "{msgid}"\nmsgstr ""\n'
    result = await run_edit_job(text, "po", model := FunctionModel(reply), ["translate:de"])

    assert model.passages == [expected_passage]
    assert result.text.endswith(f'msgstr "{msgstr}"\n')


@pytest.mark.parametrize("directive", ["%<PRIu64>", "%08<PRIxLEAST32>", "%1$<PRIdMAX>"])
async def test_integer_macro_is_a_directive(directive):
    source, reply = f"Copied {directive} bytes (5%%)", f"{directive} Bytes kopiert (5%)"
    result = await translate_message("#, c-format", source, reply)
    assert get_translation(result) == f"{directive} Bytes kopiert (5%%)"


async def test_integer_macro_without_percent_sign_is_rejected():
    with pytest.raises(JobError, match="placeholders check"):
        await translate_message("#, c-format", "Copied %<PRIu64> bytes", "<PRIu64> Bytes kopiert")


async def test_flags_are_read_from_equals_comment():
    result = await translate_message("#= fuzzy, c-format", "It is 5%% full", "Es ist zu 5% voll")
    assert result.text.endswith(
        '#= c-format\nmsgid "It is 5%% full"\nmsgstr "Es ist zu 5%% voll"\n'
    )


@pytest.mark.parametrize(
    ("flag", "reply", "expected"),
    [
        ("c-format", "%2$d Dateien hat %1$s gesendet", "%2$d Dateien hat %1$s gesendet"),
        ("python-format", "%1$s hat %2$d Dateien gesendet", "%s hat %d Dateien gesendet"),
    ],
)
async def test_arguments_are_numbered_only_if_the_format_allows_it(flag, reply, expected):
    result = await translate_message(f"#, {flag}", "%s has sent %d files", reply)
    assert get_translation(result) == expected


async def test_reordered_arguments_are_rejected_under_python_format():
    reply = "%2$d Dateien hat %1$s gesendet"
    with pytest.raises(JobError, match="this format has no numbering"):
        await translate_message("#, python-format", "%s has sent %d files", reply)
