"""Word-level diffs of two texts."""

import regex
from hypothesis import given
from hypothesis import strategies as st

from redraft.text.diffs import compute_changes, trim_common_ends

TEXTS = st.lists(
    st.sampled_from(["word", "It ends. ", "你好。", " ", "\n", "\r\n", '"']) | st.text(max_size=3)
).map("".join)
GRAPHEME_PARTS = [*"aé .!?क्षिेनं้ำ\u0301\u200d\ufe0f👩🏽🇩🇰각\r\n", "Go. ", "\u1100", "\u1161"]


def apply_changes(text, changes):
    """Apply `changes` from last to first, and assert that each replaces its `before` text."""
    for change in sorted(changes, key=lambda change: change.start, reverse=True):
        assert text[change.start : change.end] == change.before
        text = text[: change.start] + change.after + text[change.end :]
    return text


@given(TEXTS, TEXTS, st.randoms())
def test_any_subset_of_changes_can_be_applied(old_text, new_text, random):
    changes = compute_changes(old_text, new_text)

    assert apply_changes(old_text, changes) == new_text
    apply_changes(old_text, random.sample(changes, len(changes) // 2))


@given(*[st.lists(st.sampled_from(GRAPHEME_PARTS), max_size=25).map("".join)] * 2)
def test_change_never_splits_grapheme(old_text, new_text):
    old_boundaries, new_boundaries = (
        {0, *(match.end() for match in regex.finditer(r"\X", text))}
        for text in (old_text, new_text)
    )
    offset_shift = 0
    for change in compute_changes(old_text, new_text):
        assert {change.start, change.end} <= old_boundaries
        assert change.start + offset_shift in new_boundaries
        offset_shift += len(change.after) - len(change.before)
        assert change.end + offset_shift in new_boundaries


def test_changes_are_whole_words_in_any_script():
    changes = compute_changes("我门今天去。A cat.", "我们今天去。A dog.")

    assert [(change.before, change.after) for change in changes] == [("门", "们"), ("cat", "dog")]


def test_changes_stay_minimal_across_diff_windows():
    words = [f"w{index}" for index in range(30_000)]
    remaining_words = [word for index, word in enumerate(words) if index % 9000]

    assert len(compute_changes(" ".join(words), " ".join(remaining_words))) == 4


def test_common_ends_are_trimmed_at_word_boundaries():
    old_text, new_text = "one two three cats sat on mats", "one two three carts sat on mats"
    assert trim_common_ends(old_text, new_text, 0) == (13, " cats ", " carts ")
    assert trim_common_ends(old_text, new_text, 1) == (7, " three cats sat ", " three carts sat ")
    assert trim_common_ends("a a", "a a a", 3) == (0, "a a", "a a a")
