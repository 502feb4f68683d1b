"""The text that is written passes the checks that its reply passed, and has the same markup."""

import random
import re
import textwrap

import pyromark
import pytest

from redraft.protocol.errors import JobError
from redraft.text.words import collapse_whitespace
from tests.support.editing import FunctionModel, fix_typos, run_step

CASES_PER_SEED = 150
WORDS = (
    "we open teh garden window when people bring small green boxes into large quiet rooms after "
    "lunch because somebody likes waiting outside"
).split()
INLINE_SYNTAX = [
    *("`a b c`", '`"a"`', "**very bold**", "<b>bold text</b>", "{name}", "%s", "a\\_b", "&amp;"),
    *("[teh user guide](https://example.org/a)", "[teh label]", "https://example.org/b"),
    *("“quoted words”", "it’s", "etc.", ":smile:"),
]
BLOCK_MARKERS = ["-", "+", "*", "#", ">", "=", "~~~", "\\"]
LINK_DEFINITION = "\n\n[teh label]: https://example.org/c\n"
WHOLE_TEXT_STEP = {"instruction": "fix it", "scope": "document", "markup": "same"}
STRAIGHT_QUOTES = str.maketrans("’“”", '\'""')


def generate_document(generator):
    """Return a heading, a cell or wrapped prose. No line of the prose starts with a marker."""
    words = generator.sample(WORDS, 12)
    for token in generator.sample(INLINE_SYNTAX, 2):
        words.insert(generator.randint(2, len(words)), token)
    sentence = " ".join(words).capitalize()
    wrapped_text = textwrap.fill(sentence, generator.randint(25, 45), break_long_words=False)
    marker = generator.choice(BLOCK_MARKERS)
    wrapped_text = re.sub(
        r"\n[a-z]+(?= [a-z])", lambda match: f"{match[0]} {marker}", wrapped_text, count=1
    )
    wrapped_text += generator.choice([".", ":", ""])
    blocks = [
        wrapped_text,
        "- " + wrapped_text.replace("\n", "\n  "),
        "> " + wrapped_text.replace("\n", "\n> "),
        f"## {sentence}",
        f"| {sentence} |\n|-|\n| 12 |",
    ]
    return generator.choice(blocks) + LINK_DEFINITION


def generate_reply(generator, passage):
    """Correct `passage`, delete the word before a marker, and remove the typography."""
    prose, separator, definition = passage.partition("\n\n[teh label]:")
    if not prose.startswith("|"):
        prose = re.sub(r"\n[ >]*", " ", prose)
    prose = re.sub(r" [a-z]+(?= [-+*#>=~\\]+ )", "", fix_typos(prose))
    prose = re.sub(r"(?<=[a-z])[.:]?\Z", generator.choice(["", "."]), prose, count=1)
    return prose.translate(STRAIGHT_QUOTES) + separator + definition


def render_html(text):
    """Return `text` as HTML on one line."""
    return collapse_whitespace(pyromark.html(text, options=pyromark.Options.ENABLE_TABLES))


def list_html_tags(text):
    return re.findall("<[^<>]+>", render_html(text))


@pytest.mark.parametrize("step", ["proofread", "formal", WHOLE_TEXT_STEP])
@pytest.mark.parametrize("seed", range(2))
async def test_written_text_is_accepted_as_a_reply(seed, step):
    generator = random.Random(seed)
    accepted_count = labeled_count = 0
    for _ in range(CASES_PER_SEED):
        source = generate_document(generator)
        model = FunctionModel(lambda passage: generate_reply(generator, passage), max_attempts=1)
        try:
            output = await run_step(source, model, step)
        except JobError:
            continue
        if output.unedited or output.doubts:
            continue
        accepted_count += 1
        labeled_count += "[the label][teh label]" in collapse_whitespace(output.text)

        assert list_html_tags(output.text) == list_html_tags(source), (source, output.text)
        # An echoing model shows which passage the written text has in place of the source's.
        await run_step(output.text, echo_model := FunctionModel(), step)
        replay_model = FunctionModel(echo_model.passages, max_attempts=1)
        replayed_output = await run_step(source, replay_model, step)
        assert (replayed_output.unedited, replayed_output.doubts) == ([], []), source
        assert render_html(replayed_output.text) == render_html(output.text), source

    assert accepted_count > CASES_PER_SEED / 2
    assert labeled_count > 0
