"""Text functions on inputs that are longer than a native library's window."""

import pytest

from redraft.text.diffs import split_diff_tokens
from redraft.text.quantities import parse_quantities
from redraft.text.sentences import find_sentence_starts


@pytest.mark.parametrize("sentence", ["The cat sat on the mat. ", "猫坐在垫子上。"])
def test_sentences_are_found_across_windows(sentence):
    assert find_sentence_starts(sentence * 2000) == [
        len(sentence) * index for index in range(1, 2000)
    ]


def test_sentence_is_found_after_several_windows_without_a_boundary():
    first_sentence = "And so on " * 2000 + "end. "
    assert find_sentence_starts(f"{first_sentence}Then it stopped.") == [len(first_sentence)]


def test_tokens_are_not_split_at_window_boundaries():
    assert (
        split_diff_tokens("cafe\u0301s 🇩🇰🇩🇰 " * 500) == ["cafe\u0301s", " ", "🇩🇰", "🇩🇰", " "] * 500
    )


def test_numeral_too_long_for_arithmetic_is_compared_as_text():
    numeral = "7" * 1_100_000
    assert [quantity.values for quantity in parse_quantities(f"{numeral} km", "en")] == [{numeral}]
