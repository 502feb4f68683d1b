"""The review view: which changes a reviewer can select, and where notices are marked."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.protocol.results import Notice, Result
from redraft.text.words import apply_edits
from redraft.web.review_view import build_text_review, build_word_review

FRAGMENTS = [
    "A long sentence is here",
    "Something else entirely",
    ".",
    " ",
    "**",
    "\n",
    "\r\n",
    "7",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=14).map("".join)


def build_notice(step, text, location=None):
    return Notice(step=step, text=text, check="numbers", reason="why", place=location)


def locate_notices(texts, notices, format="markdown"):
    """Return each annotation's offset and text in the original, or None without a range."""
    result = Result(status="done", unedited=[build_notice(*notice) for notice in notices])
    annotations = build_text_review(dict(enumerate(texts)), result, format, None).marks
    return [
        annotation.range and (annotation.range[0], texts[0][slice(*annotation.range)])
        for annotation in annotations
    ]


def list_changes(old_text, new_text, format):
    (passage,) = build_text_review(
        {0: old_text, 1: new_text}, Result(status="done"), format, None
    ).passages
    return passage.changes


def apply_changes(text, changes):
    return apply_edits(text, [(change.start, change.end, change.after) for change in changes])


@pytest.mark.parametrize(
    ("texts", "notices", "expected_ranges"),
    [
        (["Teh 😀 one. Two here.", "A 😀 one. Two here."], [(1, "Two here.")], [(11, "Two here.")]),
        (["Go now. Go now.", "Leave now. Go now."], [(1, "Go now.")], [(8, "Go now.")]),
        (["So. Hi. So."] * 2, [(1, "So."), (1, "So.")], [(0, "So."), (8, "So.")]),
        (["> Two\r\n> lines."] * 2, [(1, "Two\nlines.")], [(2, "Two\r\n> lines.")]),
        (
            ["Ja. Drei Tage.", "Yes. Two days.", "Yes. 2 d."],
            [(1, "Two days.")],
            [(4, "Drei Tage.")],
        ),
        (["A cat."] * 3, [(1, "A cat."), (2, "A cat.")], [(0, "A cat.")]),
        (["```\nA cat.\n```\n\n`A cat.` A cat."] * 2, [(1, "A cat.")], [(25, "A cat.")]),
        (["Mail `a@b.io` now."] * 2, [(1, "a@b.io")], [(6, "a@b.io")]),
        (["A catalogue."] * 2, [(1, "A cat"), (1, "")], [None, None]),
    ],
)
def test_notice_is_mapped_to_its_range_in_the_original(texts, notices, expected_ranges):
    assert locate_notices(texts, notices) == expected_ranges


def test_notice_with_a_location_marks_that_entry():
    text = '{"a": "Same.", "b": "Same."}'

    assert locate_notices([text, text], [(1, "Same.", "b")], "json") == [(20, '"Same."')]


def test_rewritten_line_is_one_change_and_corrections_are_separate():
    old_text = "Guten Morgen, liebe Leute, wir schliessen heute.\nFix teh cat, teh dog and teh hen."
    new_text = "Good morning, dear people, we close today.\nFix the cat, the dog and the hen."
    replacements = [change.after for change in list_changes(old_text, new_text, "plain")]

    assert replacements == [new_text.partition("\n")[0], "the", "the", "the"]


@given(TEXTS, TEXTS)
def test_changes_are_ordered_and_transform_the_original_into_the_result(old_text, new_text):
    changes = list_changes(old_text, new_text, "markdown")
    offsets = [offset for change in changes for offset in (change.start, change.end)]

    assert offsets == sorted(offsets)
    assert all(old_text[change.start : change.end] == change.before for change in changes)
    assert apply_changes(old_text, changes) == new_text


@pytest.mark.parametrize(
    ("format", "template", "opening_markup", "closing_markup"),
    [
        ("markdown", "{}\n\n{}", "**", "**"),
        ("markdown", "{}\n\n{}", "[", "](/to)"),
        ("html", "<p>{}</p><p>{}</p>", "<b>", "</b>"),
        ("json", '["{}", "{}"]', "<b>", "</b>"),
    ],
)
def test_accepting_any_one_change_keeps_markup_balanced(
    format, template, opening_markup, closing_markup
):
    old_text = (
        f"We like {opening_markup}bold words{closing_markup} here and also plain words there."
    )
    new_text = (
        f"We like bold words here and also {opening_markup}plain words{closing_markup} there."
    )
    original_text = template.format(old_text, old_text)
    changes = list_changes(original_text, template.format(new_text, new_text), format)

    outputs = [apply_changes(original_text, [change]) for change in changes]
    assert outputs == [template.format(new_text, old_text), template.format(old_text, new_text)]


def test_opening_and_closing_block_tags_are_one_change():
    old_text = "<h1>A title</h1>\n<p>Feed the <b>cat</b> now.</p>"
    new_text = "# A title\nFeed the **cat** now."

    assert [
        change.before for change in list_changes(old_text, new_text, "html")
    ] == old_text.splitlines()


def test_word_paragraph_whose_markers_move_is_one_change():
    old_paragraphs = {
        "1": "A <g1>red</g1> car is here now.",
        "2": "Teh <g1>red</g1> car of teh year.",
    }
    new_paragraphs = {
        "1": "A red car is here <g1>now</g1>.",
        "2": "The <g1>red</g1> car of the year.",
    }
    view = build_word_review(
        json.dumps(old_paragraphs), Result(status="done", text=json.dumps(new_paragraphs))
    )

    replacements = [[change.after for change in passage.changes] for passage in view.passages]
    assert replacements == [[new_paragraphs["1"]], ["The", "the"]]
