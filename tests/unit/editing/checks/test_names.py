"""Which capitalized words the `names` check treats as names."""

from tests.support.editing import run_step


async def test_first_word_of_a_table_cell_is_not_checked_as_a_name():
    text = "| Teh list | The list |\n|-|-|\n| Teh cat sat on teh mat. | It cost |\n"

    def fix_spelling(passage):
        return passage.replace("Teh", "The").replace("teh", "the")

    assert (await run_step(text, fix_spelling)).text == fix_spelling(text)
