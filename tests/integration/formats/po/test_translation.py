"""Translating the untranslated messages of a PO catalog."""

import gettext
import io

import pytest
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

from redraft.protocol.errors import JobError
from redraft.text.words import apply_edits
from tests.support.editing import FunctionModel, create_paragraph_responder, run_edit_job
from tests.support.scripted_model import build_review_reply

PO_TEMPLATE = r"""#, fuzzy
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

msgid "Save"
msgstr "Zachowaj"

#, fuzzy, python-format
#| msgid "Hi %s"
msgid "Hello %s\n"
msgstr "Hej %s\n"

msgctxt "month"
msgid "May"
msgstr ""

msgctxt "verb"
msgid "May"
msgstr ""

msgid "%s"
msgstr ""

msgid "%d file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""
"""


class PolishTranslator(FunctionModel):
    """Translates `PO_TEMPLATE`, using the context and the count from the prompt."""

    def __init__(self):
        super().__init__(self.translate_passage)

    def translate_passage(self, passage):
        prompt = self.calls[-1].prompt
        translations = {"Hello %s": "Witaj %s", "%d file": "%d plik"}
        translations["May"] = "Maj" if "month" in prompt else "Może"
        translations["%d files"] = "%d pliki" if "count is 2" in prompt else "%d plików"
        return create_paragraph_responder(translations)(passage)


async def test_untranslated_messages_use_target_language_plural_forms():
    result = await run_edit_job(
        PO_TEMPLATE, "po", model := PolishTranslator(), ["translate:Polish"], changes=True
    )
    write_mo(mo_buffer := io.BytesIO(), read_po(io.StringIO(result.text)), use_fuzzy=False)
    translations = gettext.GNUTranslations(io.BytesIO(mo_buffer.getvalue()))

    assert [translations.ngettext("%d file", "", count) % count for count in (1, 3, 5, 22)] == [
        *("1 plik", "3 pliki", "5 plików", "22 pliki")
    ]
    assert [translations.gettext(msgid) for msgid in ("Save", "Hello %s\n")] == [
        "Zachowaj",
        "Witaj %s\n",
    ]
    assert [translations.pgettext(context, "May") for context in ("month", "verb")] == [
        "Maj",
        "Może",
    ]
    assert '#, python-format\nmsgid "Hello' in result.text
    assert all(part in result.text for part in ('"Language: pl\\n"', "=UTF-8", 'msgstr "%s"'))
    assert not any("Save" in passage for passage in model.passages)
    edits = [(change.start, change.end, change.after) for change in result.changes]
    assert apply_edits(PO_TEMPLATE, edits) == result.text

    second_result = await run_edit_job(
        result.text, "po", unused_model := FunctionModel(), ["translate:pl"]
    )
    assert (second_result.text, unused_model.calls) == (result.text, [])


async def test_msgstr_is_empty_after_failed_translation():
    text = 'msgid "Good morning"\nmsgstr ""\n\nmsgid "You have %d new files"\nmsgstr ""\n'
    model = create_paragraph_responder({"Good morning": "Guten Morgen"})
    result = await run_edit_job(text, "po", model, ["translate:German"], partial=True)

    assert result.text.endswith(text.replace('""', '"Guten Morgen"', 1))
    assert [notice.place for notice in result.unedited] == ["message 2 “You have %d new files”"]


async def test_translation_into_second_language_is_rejected():
    with pytest.raises(
        JobError, match="has Polish translations, so it cannot be translated into German"
    ):
        await run_edit_job(
            PO_TEMPLATE.replace("Language: ", "Language: pl"), "po", steps=["translate:de"]
        )


@pytest.mark.parametrize(
    ("language", "locale_code"),
    [("Brazilian Portuguese", "pt_BR"), ("Latin American Spanish", "es_419")],
)
async def test_translation_sets_locale_code_and_utf8_charset_in_header(language, locale_code):
    header = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=ISO-8859-1\\n"\n\n'
    text = header + 'msgid "Page"\nmsgstr ""\n'
    result = await run_edit_job(text, "po", FunctionModel("Página"), [f"translate:{language}"])
    assert all(part in result.text for part in (f"Language: {locale_code}\\n", "charset=UTF-8"))


async def test_refinement_does_not_change_existing_translations(client, worker, model):
    def build_reply(call):
        if call.kind == "review":
            return build_review_reply("Hallo" not in call.passage, "Be formal.")
        return call.passage.replace("Hallo", "Guten Tag").replace("Hello", "Hallo")

    model.script = lambda call: build_reply(call) if call.kind in ("review", "edit") else None
    text = 'msgid "Hi"\nmsgstr "Hallo"\n\nmsgid "Hello"\nmsgstr ""\n'
    request = {"steps": ["translate:de"], "refine": {"criteria": "formal"}, "format": "po"}
    result = await (await client.submit(request | {"text": text})).result()

    assert result.text.endswith(text.replace('""', '"Guten Tag"'))
