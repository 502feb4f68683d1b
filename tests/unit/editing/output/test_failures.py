"""When unedited text fails a step."""

import pytest

from redraft.protocol.errors import JobError
from tests.support.editing import run_step

ENGLISH_SENTENCES = ["The pump stands outside the shed.", "It starts when the tank is empty."]
GERMAN_SENTENCES = ["Die Pumpe steht vor dem Schuppen.", "Sie startet, wenn der Tank leer ist."]


async def test_step_without_any_edit_fails_even_with_partial():
    with pytest.raises(JobError, match="step 1: numbers check: the model changed “3” to “4”"):
        await run_step("we need 3 boxes", "We require 4 boxes.", "formal", partial=True)


@pytest.mark.parametrize(
    ("step", "permits"), [("translate:German", ""), ("in German, please", "translates")]
)
async def test_untranslated_paragraph_fails_the_step_without_partial(step, permits):
    def translate_first_paragraph(passage):
        return passage.replace(ENGLISH_SENTENCES[0], GERMAN_SENTENCES[0])

    text = "\n\n".join(ENGLISH_SENTENCES)
    with pytest.raises(JobError, match=r"untranslated check.*pass partial"):
        await run_step(text, translate_first_paragraph, step, permits)
    result = await run_step(text, translate_first_paragraph, step, permits, partial=True)

    assert (result.text, result.unedited[0].text) == (
        translate_first_paragraph(text),
        ENGLISH_SENTENCES[1],
    )
