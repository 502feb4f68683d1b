"""Conversion of HTML to Markdown by the `markdown` preset."""

import re

import pytest

from redraft.protocol.errors import JobError
from tests.support.editing import FunctionModel, run_step
from tests.support.editing_samples import THREE_SENTENCES


def convert_html_to_markdown(passage):
    rows = [re.findall("<td>(.*?)</td>", row) for row in re.findall("<tr>.*?</tr>", passage)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in [*rows[:1], ["-", "-"], *rows[1:]])
    passage = re.sub("<table>.*</table>", f"<p>{table}</p>", passage)
    return "\n\n".join(re.findall("(?s)<p>(.*?)</p>", passage))


@pytest.mark.parametrize("separator", ["", "\n    "])
async def test_long_html_is_converted_with_every_paragraph_and_an_unsplit_table(separator):
    paragraphs = [
        f"<p>Paragraph {number}. {f'{THREE_SENTENCES} ' * 4}End.</p>" for number in range(30)
    ]
    rows = "".join(
        f"<tr><td>Cat {number}</td><td>It sat on the mat</td></tr>" for number in range(200)
    )
    paragraphs.insert(9, f"<table>{rows}</table>")
    page = f"<div class='a'>{separator}{separator.join(paragraphs)}</div>\n"
    model = FunctionModel(convert_html_to_markdown)
    result = await run_step(page, model, "markdown", format="html")

    assert result.text == convert_html_to_markdown("".join(paragraphs)) + "\n"
    assert len(model.calls) > 5


async def test_table_converted_to_a_list_fails_the_table_check():
    table = "<table><tr><td>Cats</td><td>Dogs</td></tr><tr><td>Tom</td><td>Rex</td></tr></table>"
    with pytest.raises(JobError, match="table check"):
        await run_step(table, "- Cats Dogs\n- Tom Rex", "markdown", format="html")
