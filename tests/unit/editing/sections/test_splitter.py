"""Where a long text is split into sections."""

import pytest

from redraft.editing.sections.splitter import split_into_sections
from redraft.formats.markup.document import Document
from tests.support.editing import FunctionModel, run_step


@pytest.mark.parametrize(
    "sentence", ["这是第{}句话，没有空格。", "Dette er sætning {}. ", "word{} ", "x{}"]
)
async def test_very_long_line_is_split_at_sentence_or_word_boundaries(sentence):
    model = FunctionModel()
    await run_step("".join(sentence.format(number) for number in range(3000)), model)

    assert max(map(len, model.passages)) <= 2000
    assert sentence[-1] == "}" or all(
        passage[-1] == sentence.strip()[-1] or "word" in passage for passage in model.passages
    )


def test_inserting_a_paragraph_changes_at_most_three_sections():
    paragraphs = [
        f"Paragraph {index} says " + "something more " * (index % 30) for index in range(400)
    ]

    def get_section_texts(paragraph_texts):
        document = Document("\n\n".join(paragraph_texts), "markdown")
        return {section.text for section in split_into_sections(document, document.segments, False)}

    original_texts = get_section_texts(paragraphs)
    for index in range(0, 400, 37):
        assert (
            len(
                get_section_texts(
                    [*paragraphs[:index], "Quite new. " * 30, *paragraphs[index + 1 :]]
                )
                - original_texts
            )
            <= 3
        )
