"""The extraction of texts, locations and markers from a Word file."""

import pytest

from redraft.formats.word.file import WordFile
from tests.support.word import (
    BOLD,
    build_content_control,
    build_docx,
    build_field,
    build_field_char,
    build_hyperlink,
    build_paragraph,
    build_run,
    build_text_box,
    build_text_run,
    build_tracked_change,
)
from tests.support.word_samples import ALL_FEATURES_DOCX, CODE_STYLE, COMMENTS, STYLES


def test_all_texts_are_extracted_with_locations():
    assert list(WordFile(ALL_FEATURES_DOCX).texts.items()) == [
        ("paragraph 1", "The quartely report"),
        (
            "paragraph 2",
            "Sales <g1>rose sharply</g1> in teh spring{%2%}, see <a3>our site</a3> "
            "and <a4>the blog</a4>.",
        ),
        ("paragraph 3", "Costs was low in evry one of <g1>the regions</g1>."),
        ("paragraph 4", "{%1%} is in table {%2%}, run {%3%}"),
        ("paragraph 5", "Name"),
        ("paragraph 5, part 2", "well\u2011known"),
        ("paragraph 6", "Moved to hear."),
        ("paragraph 7", "Dear <a1>valued client</a1> of {%2%}"),
        ("paragraph 8", "In a control"),
        ("paragraph 10", "Contents"),
        ("table 1, row 1, column 1", "Item"),
        ("table 1, row 1, column 2", "One"),
        ("table 1, row 1, column 2, paragraph 2", "Two"),
        ("table 1, row 2, column 2, table 1, row 1, column 1", "Deep"),
        ("paragraph 12", "Beside a box"),
        ("text box 1", "Boxed txet"),
        ("footnote 1", "A notte."),
        ("endnote 1", "The end."),
        ("header 1, paragraph 1", "Anual review"),
        ("footer 1, paragraph 1", "Page {%1%}"),
    ]


@pytest.mark.parametrize(
    ("body", "expected_texts"),
    [
        (
            build_paragraph(build_text_run("All bold but ", BOLD), build_text_run("one")),
            ["All bold but <g1>one</g1>"],
        ),
        (
            build_paragraph(
                build_text_run("a", BOLD),
                build_text_run(" and "),
                build_text_run("b", '<w:b w:val="true"/>'),
            ),
            ["<g1>a</g1> and <g1>b</g1>"],
        ),
        (
            build_paragraph(
                build_text_run("Same "),
                build_text_run("look", '<w:b w:val="0"/><w:sz w:val="40"/>'),
            ),
            ["Same look"],
        ),
        (
            build_paragraph(
                build_text_run("Seen"), build_text_run(" unseen", '<w:rStyle w:val="Secret"/>')
            ),
            ["Seen"],
        ),
        (build_paragraph(build_text_run("N1 9GU"), style="Postcode"), ["N1 9GU"]),
        (
            build_paragraph(
                build_text_run("Use "),
                build_text_run("a", CODE_STYLE),
                build_text_run("b", CODE_STYLE),
                build_text_run(" now"),
            ),
            ["Use {%1%} now"],
        ),
        (
            build_paragraph(
                build_text_run("An index"), build_field('XE "index"'), build_text_run(" entry")
            ),
            ["An index entry"],
        ),
        (
            build_paragraph(build_field_char("begin"), build_text_run("Never"))
            + build_paragraph(build_text_run("closed")),
            ["Never", "closed"],
        ),
        (
            build_paragraph(
                build_text_run("See "),
                build_field(
                    "HYPERLINK x", build_text_run("a"), build_run("<w:br/>"), build_text_run("b")
                ),
            ),
            ["See {%1%}a", "b"],
        ),
        (
            build_paragraph(
                build_text_run("An "),
                build_field("HYPERLINK x", build_run("<w:drawing/>")),
                build_text_run(" icon"),
            ),
            ["An {%1%} icon"],
        ),
        (
            build_content_control(
                build_paragraph(build_text_run("Click here")), "<w:showingPlcHdr/>"
            )
            + build_paragraph(build_text_run("* * *")),
            [],
        ),
        (
            build_paragraph(build_run("<w:t>Word drops </w:t>"), build_text_run("it")),
            ["Word dropsit"],
        ),
        (
            build_paragraph(
                build_text_box(
                    build_paragraph(build_text_run("New")), build_paragraph(build_text_run("Old"))
                )
            ),
            ["New", "Old"],
        ),
    ],
)
def test_formatting_and_objects_become_markers(body, expected_texts):
    assert list(WordFile(build_docx(body, styles=STYLES)).texts.values()) == expected_texts


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            build_docx(
                build_paragraph(
                    build_text_run("Plain "),
                    build_hyperlink("link"),
                    build_text_box(build_paragraph(build_text_run("box"))),
                )
            ),
            False,
        ),
        (build_docx(build_paragraph(build_text_run("a")), comments=COMMENTS), True),
        (
            build_docx(
                build_paragraph(
                    build_text_run("a"), build_tracked_change("del", 1, build_text_run("b"))
                )
            ),
            True,
        ),
        (
            build_docx(build_paragraph(build_text_run("a"), build_text_run("b", "<w:vanish/>"))),
            True,
        ),
        (
            build_docx(
                build_paragraph(build_text_run("a"), build_field("AUTHOR", build_text_run("Ann")))
            ),
            True,
        ),
        (build_docx(build_paragraph(build_hyperlink("a")), link="mailto:ann@example.com"), True),
        (
            build_docx(
                build_paragraph(
                    build_field('HYPERLINK "mailto:ann@example.com"', build_text_run("a"))
                )
            ),
            True,
        ),
    ],
    ids=["none", "comment", "deletion", "hidden", "field", "mail link", "mail field"],
)
def test_hidden_text_is_detected(content, expected):
    assert WordFile(content).has_hidden_text is expected
