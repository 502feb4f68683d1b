"""The fast path that skips the checks must agree with them."""

from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.editing.checks.registry import run_comparison_checks
from redraft.editing.replies.comparison import Comparison, ParsedText
from redraft.editing.replies.trivial_edits import is_trivial_edit

WORDS = [
    *"the teh cat not may five million kg 7 Anna Monday nushell what minus".split(),
    *("it.", "sat,", "`a`", "[b](c)", "**d**", "你", "\n\n"),
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS), min_size=3, max_size=9), st.sampled_from(WORDS), st.data())
def test_trivial_edit_has_no_certain_finding(source_words, replacement, data):
    index = data.draw(st.integers(0, len(source_words) - 1))
    source, edit = (
        ParsedText(" ".join(["It", *words, "ends."]), "markdown")
        for words in (
            source_words,
            [*source_words[:index], replacement, *source_words[index + 1 :]],
        )
    )
    findings = run_comparison_checks(Comparison(source, edit, keep_terms=["nushell"]))

    assert not (
        is_trivial_edit(source, edit.text, ["nushell"])
        and any(finding.is_certain for finding in findings)
    )
