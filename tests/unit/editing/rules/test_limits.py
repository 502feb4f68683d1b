"""Measuring a text against a length limit."""

import pytest

from redraft.editing.rules.limits import LengthLimit
from redraft.protocol.checks import CheckName


@pytest.mark.parametrize(
    ("text", "format", "word_count"),
    [
        ("# A well-made mug\n\n- It's **big** - really.\n\n```\nnot counted\n```", "markdown", 6),
        ("<p>One</p><p>two <b>thr</b>ee</p>", "html", 3),
        ("Run `make all` now", "markdown", 3),
        ("猫在睡觉", "plain", 4),
    ],
)
def test_word_count_excludes_markup(text, format, word_count):
    assert LengthLimit(CheckName.MAX_WORDS, 1).measure_text(text, format) == word_count
