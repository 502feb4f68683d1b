"""The translation of ICU messages."""

from tests.support.editing import create_segment_responder, run_step


async def test_translation_can_add_plural_forms():
    text = "{n, plural, one {# file in {place}} other {# files in {place}}}"
    reply = "{n, plural, one {# plik w {place}} few {# pliki w {place}} other {# plików w {place}}}"
    result = await run_step(text, create_segment_responder(text, reply), "translate:Polish")

    assert result.text == reply
