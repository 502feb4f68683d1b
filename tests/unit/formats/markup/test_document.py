"""The serialization of an edited segment into its document."""

import pytest

from tests.support.editing import run_step


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ('<img alt="A big cat">', 'A "big" cat', '<img alt="A &quot;big&quot; cat">'),
        ("| Cats or dogs |\n|-|", "Cats | dogs", "| Cats \\| dogs |\n|-|"),
        ("| A |\n|-|\n| x<br>yes or no |", "A\n\nx\n\nyes | no", "| A |\n|-|\n| x<br>yes \\| no |"),
        ("![A chart of it](a)", "A chart ] of it", "![A chart \\] of it](a)"),
        (
            "See <a title='the cat'>it</a>.",
            "See <a title='the cat's'>it</a>.",
            "See <a title='the cat&#39;s'>it</a>.",
        ),
        ("Use a &lt;div&gt; here.", "Use one <div> here.", "Use one &lt;div&gt; here."),
        ("1986\\. A good year \\{.", "1986. A fine year {.", "1986\\. A fine year \\{."),
        ("See [the cat](a) now.", "Now see [the cat] (a).", "Now see [the cat](a)."),
        (
            "- [teh cat]: a pet\n\n[teh cat]: b",
            "[the cat]: a pet",
            "- [the cat][teh cat]: a pet\n\n[teh cat]: b",
        ),
        ("# A big cat", "A big\ncat.", "# A big cat"),
        ("> - A big cat", "A large\ncat", "> - A large\n>   cat"),
        ("Run it so:\n\n    code", "Run it so.", "Run it so:\n\n    code"),
    ],
)
async def test_edit_is_escaped_and_indented_for_its_position(text, reply, expected):
    assert (await run_step(text, reply, "formal")).text == expected


async def test_internal_links_are_updated_for_edited_headings_and_labels():
    text = (
        "[Up](#teh-pump) [again](#teh-pump-1) [own](#own) [[#Teh pump]] `[a](#teh-pump)`\n\n"
        "# Teh pump\n\n# Teh pump\n\n# Teh end {#own}\n\nSee [teh guide] or [teh guide][] now.\n\n"
        "[teh guide]: #teh-pump\n"
    )
    result = await run_step(
        text, lambda passage: passage.replace("Teh ", "The ").replace("teh g", "the g")
    )

    assert result.text == (
        "[Up](#the-pump) [again](#the-pump-1) [own](#own) [[#The pump]] `[a](#teh-pump)`\n\n"
        "# The pump\n\n# The pump\n\n# The end {#own}\n\n"
        "See [the guide][teh guide] or [the guide][teh guide] now.\n\n[teh guide]: #the-pump\n"
    )
