"""Sentence boundaries."""

import pytest

from redraft.text.sentences import find_sentence_starts


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Berg came at 5.30 in a car. ", '"Is it late? ', 'No," she said.'],
        ["他来了。", "「你好。", "再见。」"],
        ["Open main.Rs now."],
    ],
)
def test_boundaries_are_found_inside_quotes_and_in_any_script(sentences):
    expected_starts = [len("".join(sentences[:count])) for count in range(1, len(sentences))]

    assert find_sentence_starts("".join(sentences)) == expected_starts
