"""Replies that are normalized or repaired without another model call."""

import pytest

from tests.support.editing import FunctionModel, run_step


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ("  teh cat\r\n\r\nsat\r\n", "the cat\n\nsat", "  the cat\r\n\r\nsat\r\n"),
        ("teh cat  \nsat\r\non\xa0it", "the cat\n\nsat\non it", "the cat  \nsat\r\non\xa0it"),
        ("> teh cat\n> sat on\n> it", "the cat sat on it", "> the cat\n> sat on\n> it"),
        ("- teh cat\n\t- sat", "the cat\n\nsat", "- the cat\n\t- sat"),
        ("It’s teh cat\nsat", "It's the big cat sat", "It’s the big cat\nsat"),
        ("teh cat sat.", "the  cat sat.", "the cat sat."),
        ("the  cat sat.", "the cat sat.", None),
        ("It’s “realy” good.", 'It\'s "really" good.', "It’s “really” good."),
        ("Det er 1000 kr og 3.5 mio", "Det er 1.000 kr. og 3,5 mio.", None),
        ("I wonder if you can?", "I wonder if you can.", None),
        ("<p>It&rsquo;s tail is long.</p>", "<p>Its tail is long.</p>", None),
        ("It is $5/month or teh same in US$.", "It is $5/month or the same in US$.", None),
        ("a cat\r\r\nsat", "a cat\r\n\r\nsat", "a cat\r\r\nsat"),
        ("<p>teh cat sat\n</p>", "<p>the cat sat</p>", "<p>the cat sat\n</p>"),
        (
            "See Turbo's\nspeed is alot",
            "See Turbo' s speed is a lot",
            "See Turbo's\nspeed is a lot",
        ),
        (
            "这个产品很好用，\n大家都喜欢。",
            "这个产品很好用，大家都喜欢。",
            "这个产品很好用，\n大家都喜欢。",
        ),
        ("Teh title", "## The title", "The title"),
        ("teh cat sat", "Sure! Here is the corrected text:\n\nthe cat sat", "the cat sat"),
        ("teh cat sat", "**Corrected:** the cat sat", "the cat sat"),
        ("teh cat sat", "the cat sat\n\nLet me know if you need other changes!", "the cat sat"),
        ("teh cat sat", "```markdown\nthe cat sat\n```", "the cat sat"),
        ("teh cat sat", '"the cat sat"', "the cat sat"),
        ("teh cat sat", "Here you go:\n<passage>\nthe cat sat\n</passage>", "the cat sat"),
        ("teh cat sat", "<think></passage></think>the cat sat", "the cat sat"),
        ("Here is teh plan:\n\nGo.", "Here is the plan:\n\nGo.", None),
        ("Here is teh revised text:\nGo.", "Here is the revised text:\nGo.", None),
        (
            "Here is teh plan:\nGo.",
            "Here is the edited text:\nHere is the plan:\nGo.",
            "Here is the plan:\nGo.",
        ),
        ("Go.\nI hope this help.", "Go.\nI hope this helps.", None),
        ('"teh cat sat"', '"the cat sat"', None),
        ("Use teh <think> tag.", "Use the <think> tag.", None),
        ("It cost 10000 for teh 2.", "It cost 10,000 for the 2.", None),
        ("It cost 10 000 euro.", "It cost 10,000 euros.", None),
        ("It is $5 or teh $10.", "It is $5 or the $10.", None),
        ("See http://a.b/c , ok", "See http://a.b/c, ok", None),
    ],
)
async def test_reply_wrapping_is_removed_and_source_formatting_is_preserved(text, reply, expected):
    model = FunctionModel(reply)
    result = await run_step(text, model)

    assert (result.text, result.unedited, len(model.calls)) == (expected or reply, [], 1)


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ("Run `teh x` on teh file.", "Run `the x` on the file.", "Run `teh x` on the file."),
        ("Run `make` on teh file.", "Run make on the file.", "Run `make` on the file."),
        ("Do not open teh red valve.", "Do open the red valve.", "Do not open the red valve."),
        ("It may harm teh pump.", "It will harm the pump.", "It may harm the pump."),
        ("Teh dam cost 7 million.", "The dam cost 7 billion.", "The dam cost 7 million."),
        ("Ask teh nurse, Ms Berg.", "Ask the nurse, Ms Novak.", "Ask the nurse, Ms Berg."),
        ("Teh shop opens on Monday.", "The shop opens on Friday.", "The shop opens on Monday."),
        ("Teh shop opens at 9 am.", "The shop opens at 9 pm.", "The shop opens at 9 am."),
        ("Teh tank holds 5 kg now.", "The tank holds 5 mg now.", "The tank holds 5 kg now."),
        ("Teh tank is very big.", "The tank is **very** big.", "The tank is very big."),
        ("Open teh file my_teh.py.", "Open the file my_the.py.", "Open the file my_teh.py."),
        ("Teh market 🍓 is open.", "The market is open.", "The market 🍓 is open."),
        (
            "Teh pump _is on as [told](a)._",
            "The pump _is on as_ [told](a)._",
            "The pump _is on as [told](a)._",
        ),
        ("Teh pump runs.", "The pump runs. I fixed one typo.", "The pump runs."),
        ("Tom &amp; teh cat ran.", "Tom & the cat ran.", "Tom &amp; the cat ran."),
    ],
)
async def test_proofread_repair_reverts_error_and_keeps_corrections(text, reply, expected):
    model = FunctionModel(reply)
    result = await run_step(text, model)

    assert (result.text, result.unedited, result.doubts, len(model.calls)) == (expected, [], [], 1)


async def test_removed_hedge_is_restored_beside_word_with_same_prefix():
    text = "The mayor may resign after teh vote on the new budget."
    result = await run_step(text, "The mayor will resign after the vote on the new budget.")
    assert result.text == text.replace("teh", "the")
    assert not result.unedited


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("Then add the flag | it &\nteh:", "Then add the flag | it\n& the:"),
        ("We saw teh cat and the dog\n+ the cat", "We saw the cat and the dog + the cat"),
        ("So the total is teh sum % teh", "So the total is the sum\n% the"),
        ("We went home late and saw\n1. teh.", "We went home late and saw 1. the."),
    ],
)
async def test_rewrapped_paragraph_neither_loses_nor_repeats_words(text, reply):
    output = await run_step(text, lambda _: reply, format="plain")

    assert (output.text.split(), output.unedited) == (reply.split(), [])
