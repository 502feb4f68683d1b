"""Each entry is parsed and checked as a text of its own."""

import pytest

from tests.support.editing import (
    FunctionModel,
    create_paragraph_responder,
    edit_json_list,
    fix_typos,
)


async def test_label_gains_no_full_stop_and_keeps_its_padding():
    texts, _ = await edit_json_list([" save teh file\n", "Teh end."], "Save the file.\n\nThe end.")
    assert texts == [" Save the file\n", "The end."]


async def test_markup_in_an_entry_is_protected():
    value = '<div>\n<p class="teh">See teh <b>cat</b>.</p><pre>teh</pre>\n</div>\n\nRun `teh` now.'
    texts, _ = await edit_json_list([value, "teh dog"], fix_typos)
    assert texts == [value.replace("See teh", "See the"), "the dog"]


async def test_abbreviation_may_be_translated_to_one_letter():
    texts, result = await edit_json_list(["p.m.", "Noon"], "1. م\n\n2. ظهر", "translate:ar")
    assert (texts, result.doubts) == (["م", "ظهر"], [])


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("# of items", "Anzahl der Artikel"),
        ("    Indented hint", "    Eingerückter Hinweis"),
        ("> Next page", "Nächste Seite"),
        ("<Select a country>", "<Land auswählen>"),
        ("%s of %s", "%s/%s"),
        ("Number", "Nr."),
        ("%d km/h", "%d km/h"),
    ],
)
async def test_label_is_not_parsed_as_markup_or_rejected(source, translation):
    model = create_paragraph_responder(
        {source.strip("<> "): translation.strip("<> "), source: translation}
    )
    texts, result = await edit_json_list([source], model, "translate:de")
    assert (texts, result.unedited) == ([translation], [])


async def test_plain_entry_gains_no_markdown():
    texts, _ = await edit_json_list(["Press teh button"], "Press the **button**")
    assert texts == ["Press the button"]


async def test_reordered_unnumbered_arguments_cause_a_retry():
    model = FunctionModel(["In %s liegen %d Dateien", "%d Dateien liegen in %s"])
    texts, _ = await edit_json_list(["%d files are in %s"], model, "translate:de")
    assert texts == ["%d Dateien liegen in %s"]
