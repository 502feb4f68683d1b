"""Edits that change only what their step may change. All must be accepted."""

import pytest

from tests.support.editing import create_segment_responder, run_step
from tests.support.editing_samples import DANISH_SENTENCES, THREE_SENTENCES

CODE_SAMPLE = "def f():\n    return teh_value\n"
VERBOSE_TEXT = (
    "In order to start, you will first of all need to run `init`. Then, after that, wait 3 days."
)


@pytest.mark.parametrize(
    ("step", "permits", "text", "reply"),
    [
        ("shorten", "", VERBOSE_TEXT, "Run `init`, then wait three days."),
        ("simplify", "", VERBOSE_TEXT, "First, run `init`. Then wait. It takes 3 days."),
        (
            "formal",
            "",
            "hey, cant come tmrw. sry!",
            "I regret that I am unable to attend tomorrow.",
        ),
        (
            "translate:Danish",
            "",
            VERBOSE_TEXT,
            "For at begynde skal du køre `init`. Vent derefter 3 dage.",
        ),
        ("translate:Chinese", "", VERBOSE_TEXT, "首先运行 `init`。然后等待 3 天。"),
        ("translate:English", "", "Rettet tekst:\nHej", "Corrected text:\nHello"),
        (
            "markdown",
            "",
            "Setup\nrun make, see http://a.b",
            "# Setup\n\n- run `make`, see <http://a.b>",
        ),
        (
            "markdown",
            "",
            '<p>See <a href="a.md">this</a> &amp; <code>x</code></p>',
            "See [this](a.md) & `x`",
        ),
        (
            "expand",
            "adds",
            THREE_SENTENCES,
            f"{THREE_SENTENCES} {THREE_SENTENCES} It was a fine day for them all.",
        ),
        (
            "summarise",
            "whole removes summar",
            f"{VERBOSE_TEXT}\n\n{THREE_SENTENCES}",
            "Start and wait.",
        ),
        (
            "remove the links",
            "links",
            "See [the guide](http://a.b) now.",
            "See the guide now.",
        ),
        ("join the lines", "layout", "A cat\nsat here.", "A cat sat here."),
        ("rename x", "code", "Code:\n\n```\nx = 1\n```", "Code:\n\n```\ny = 1\n```"),
        ("fix and cut", "removes", VERBOSE_TEXT, "Run `init`, then wait."),
        (
            "shorten",
            "",
            "We close on Friday.\n\nWe open again on Monday.",
            "We close Friday and reopen Monday.",
        ),
        (
            "formal",
            "",
            "Draft attached. Shout if you want changes.",
            "The draft is attached.\n\nPlease let me know if you would like any changes.",
        ),
        ("formal", "", "Oops, I meant Monday.", "Correction: I meant Monday."),
        ("formal", "", "can u send it by 5pm?", "Please send it by 17:00."),
        (
            "formal",
            "",
            "这玩意儿太贵了，咱不买了。回头再说吧。",
            "该产品价格过高，我方决定暂不采购。此事容后再议。",
        ),
        ("translate:Danish", "", "May 1 is a holiday.", "1. maj er en helligdag."),
        (
            "translate:English",
            "",
            "Desværre kan jeg ikke hjælpe med din ordre.",
            "I'm sorry, but I can't help with your order.",
        ),
        (
            "markdown",
            "",
            "Install it. Note that it needs root.",
            "Install it.\n\n**Note:** It needs root.",
        ),
        (
            "add an end",
            "whole adds",
            "<p>We sell shoes.</p>",
            "<p>We sell shoes.</p><p>Come by soon.</p>",
        ),
        (
            "guard it",
            "code",
            "```\nx()\ny()\n```",
            "```\ntry:\n    x()\n    y()\nfinally:\n    z()\n```",
        ),
        ("translate:Danish", "", "We close at 5:30 p.m.", "Vi lukker kl. 17.30."),
        ("translate:English", "", "全场8折，员工3万人。", "20% off it all, and 30,000 staff."),
        ("translate:Danish", "", DANISH_SENTENCES, DANISH_SENTENCES),
        (
            "translate:Danish",
            "",
            "<p>The caf&eacute; is shut.</p>",
            "<p>Caf&eacute;en er lukket.</p>",
        ),
        (
            "translate:English",
            "",
            "Her er den rettede tekst til siden.\nVi åbner i maj.",
            "Here is the corrected text for the site:\nWe open in May.",
        ),
        (
            "shorten",
            "",
            "As promised in our call yesterday, I am sending the revised draft: we open in May.",
            "Here is the revised draft: we open in May.",
        ),
        ("formal", "", "can't help with that, sorry", "I am unable to assist with that matter."),
        ("formal", "", "Thanks. Best regards, Anna", "Thank you.\n\nBest regards,\nAnna"),
        ("remove the links", "links", "See [it][d] now.\n\n[d]: http://a.b", "See it now."),
        (
            "add a note",
            "whole adds",
            THREE_SENTENCES,
            f"Note: this is a draft.\n\n{THREE_SENTENCES}",
        ),
        (
            "drop the code",
            "whole removes",
            f"One.\n\n```\n{CODE_SAMPLE * 20}```\n\nTwo.",
            "One.\n\nTwo.",
        ),
        ("to HTML", "layout", "See [it](http://a.b).", '<p>See <a href="http://a.b">it</a>.</p>'),
        ("to Markdown", "layout", "<p>Run:</p>\n<pre>a &lt; b</pre>", "Run:\n\n```\na < b\n```"),
        ("translate:Japanese", "", *["- Visa\n- American Express\n- Apple Pay\n- 1 2 3 4"] * 2),
        (
            "translate:English",
            "",
            "抱歉，我无法参加明天的会议。",
            "Sorry, I can't attend the meeting.",
        ),
        ("translate:German", "", "It is due on 2026-03-15.", "Es ist am 15.03.2026 fällig."),
        ("formal", "", "Kannst du mir den Bericht schicken?", "Bitte senden Sie mir den Bericht."),
        (
            "shorten",
            "",
            "You can read all of the docs at http://a.b.",
            "Read all the docs at http://a.b",
        ),
        (
            "add a closing line",
            "whole adds",
            THREE_SENTENCES,
            f"{THREE_SENTENCES}\nLet me know if anything changes.",
        ),
        ("redact", "", "We will send it today.\n\nTom Becker", "We will send it today.\n\n[NAME]"),
        ("make it 20", "numbers", "It costs 10 euros.", "It costs 20 euros."),
    ],
)
async def test_valid_edit_is_accepted(step, permits, text, reply):
    result = await run_step(text, create_segment_responder(text, reply), step, permits)

    assert (result.text, result.unedited) == (reply, [])


async def test_number_change_permitted_only_by_classifier_is_doubt():
    result = await run_step("Add 3 eggs.", "Add 6 eggs.", "double the recipe", "changes_numbers")
    assert [doubt.reason for doubt in result.doubts] == [
        "the model changed “3” to “6”; check that the instruction calls for this"
    ]
