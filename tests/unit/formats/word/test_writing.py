"""The serialization of edits into a Word file as tracked changes."""

import re

import pytest

from redraft.formats.word.file import WordFile
from tests.support.word import (
    BOLD,
    ITALIC,
    STRICT,
    build_docx,
    build_field,
    build_hyperlink,
    build_paragraph,
    build_run,
    build_text_box,
    build_text_run,
    build_tracked_change,
    flatten_docx,
    get_change_ids,
    render_redline,
    unzip_members,
)
from tests.support.word_samples import (
    COMMENTS,
    FOOTNOTE_REFERENCE,
    FORMULA,
    MAIN_PART,
    REFORMATTED_ITALIC,
)


def edit_first_paragraph(body, edited_text, *, clean=False, **parts):
    """Return a file built from `body` and `parts`, with `edited_text` applied to paragraph 1."""
    content, skip_reasons = WordFile(build_docx(body, **parts)).apply_edits(
        {"paragraph 1": edited_text}, clean=clean
    )
    assert skip_reasons == {}
    return content


@pytest.mark.parametrize(
    ("body", "edited_text", "expected_redline"),
    [
        (
            build_paragraph(build_text_run("I saw teh cat.")),
            "I saw the cat!",
            "I saw [-teh-][+the+] cat[-.-][+!+]",
        ),
        (build_paragraph(build_text_run("a b c d")), "a x y d", "a [-b c-][+x y+] d"),
        (
            build_paragraph(build_text_run("A mis"), build_text_run("teak here")),
            "A mistake here",
            "A [-misteak-][+mistake+] here",
        ),
        (build_paragraph(build_text_run("  b  ")), "a b c", "  [+a +]b[+ c+]  "),
        (build_paragraph(build_text_run("Gone")), "", "[-Gone-]"),
        (build_paragraph(build_text_run("我喜欢猫")), "我喜欢狗", "我喜欢[-猫-][+狗+]"),
        (build_paragraph(build_text_run("a")), "a\r\n\r\nb\0\ud800\tc & <d>\n", "a[+ b c & <d>+]"),
        (
            build_paragraph(build_hyperlink("site")),
            "My <a1>page</a1>!",
            "[+My +]([-site-][+page+])[+!+]",
        ),
        (
            build_paragraph(FORMULA, build_text_run(" is "), FORMULA),
            "So {%1%} is {%2%}.",
            "[+So +](x) is (x)[+.+]",
        ),
        (build_paragraph(build_text_run("Let "), FORMULA), "{%1%} it is", "[-Let -](x)[+ it is+]"),
        (build_paragraph(FORMULA, build_hyperlink("a")), "b{%1%}c<a2>a</a2>", "[+b+](x)[+c+](a)"),
        (
            build_paragraph(build_tracked_change("ins", 1, build_text_run("one tow three"))),
            "one two three",
            "<Ann: one [-tow-]>[+two+]<Ann:  three>",
        ),
        (
            build_paragraph(build_tracked_change("ins", 1, build_text_run("one"))),
            "one two",
            "<Ann: one>[+ two+]",
        ),
        (
            build_paragraph(
                build_text_run("a"),
                build_tracked_change("del", 1, build_text_run("x")),
                build_text_run("b"),
            ),
            "c",
            "[-a-]<Ann: x>[-b-][+c+]",
        ),
    ],
)
def test_changes_are_tracked_word_by_word(body, edited_text, expected_redline):
    assert render_redline(edit_first_paragraph(body, edited_text)) == [expected_redline]


@pytest.mark.parametrize(
    ("body", "edited_text", "expected"),
    [
        (
            build_paragraph(
                build_text_run("The very "), build_text_run("red", BOLD), build_text_run(" car")
            ),
            "La voiture <g1>rouge</g1>",
            build_paragraph(build_text_run("La voiture "), build_text_run("rouge", BOLD)),
        ),
        (
            build_paragraph(build_text_run("cat", BOLD), build_text_run(" and dog")),
            "cat and <g1>dog</g1>",
            build_paragraph(build_text_run("cat and "), build_text_run("dog", BOLD)),
        ),
        (
            build_paragraph(build_text_run("Small "), build_text_run("bgi", '<w:sz w:val="40"/>')),
            "Small big",
            build_paragraph(build_text_run("Small "), build_text_run("big", '<w:sz w:val="40"/>')),
        ),
        (
            build_paragraph(build_text_run("old", REFORMATTED_ITALIC)),
            "new",
            build_paragraph(build_text_run("new", ITALIC)),
        ),
        (
            build_paragraph(build_hyperlink("site")),
            "<a1>site</a1> here",
            build_paragraph(build_hyperlink("site"), build_text_run(" here", " ")),
        ),
        (
            build_paragraph(
                build_text_run("a ", BOLD),
                build_hyperlink("b"),
                build_text_run(" c", BOLD),
                build_text_run(" and more"),
            ),
            "<g1>a <a2>b</a2> c</g1> and less",
            build_paragraph(
                build_text_run("a ", BOLD),
                build_hyperlink("b"),
                build_text_run(" c", BOLD),
                build_text_run(" and less"),
            ),
        ),
        (
            build_paragraph(build_run("<w:t>hy</w:t><w:softHyphen/><w:t>fen</w:t>")),
            "co\u2011op",
            build_paragraph(build_run("<w:t>co</w:t><w:noBreakHyphen/><w:t>op</w:t>")),
        ),
        (
            build_paragraph(
                '<w:commentRangeStart w:id="1"/>',
                build_text_run("teh"),
                '<w:commentRangeEnd w:id="1"/>',
                build_text_run("."),
            ),
            "the.",
            build_paragraph(
                '<w:commentRangeStart w:id="1"/>',
                build_text_run("the"),
                '<w:commentRangeEnd w:id="1"/>',
                build_text_run("."),
            ),
        ),
        (
            build_paragraph(build_text_run("Page "), build_field("PAGE", build_text_run("1"))),
            "{%1%}. Seite",
            build_paragraph(build_field("PAGE", build_text_run("1")), build_text_run(". Seite")),
        ),
        (
            build_paragraph(build_tracked_change("ins", 1, build_text_run("tow"))),
            "two",
            build_paragraph(build_text_run("two")),
        ),
    ],
)
def test_inserted_text_has_expected_formatting_and_position(body, edited_text, expected):
    assert flatten_docx(edit_first_paragraph(body, edited_text, clean=True)) == flatten_docx(
        build_docx(expected)
    )


def test_change_has_author_date_and_unused_id():
    xml = unzip_members(
        edit_first_paragraph(build_paragraph(build_text_run("a")), "b", comments=COMMENTS)
    )[MAIN_PART].decode()

    attributes = r'w:author="redraft" w:date="\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"'
    assert re.findall(rf'<w:(\w+) w:id="(\d+)" {attributes}>', xml) == [("del", "2"), ("ins", "3")]


def test_both_copies_of_a_text_box_are_edited():
    content, _ = WordFile(
        build_docx(build_paragraph(build_text_box(build_paragraph(build_text_run("teh")))))
    ).apply_edits({"text box 1": "the"})

    assert render_redline(content)[1:] == ["[-teh-][+the+]"] * 2


def test_literal_markers_in_source_are_treated_as_text():
    body = build_paragraph(build_text_run("Type <g1> or {%2%} "), build_text_run("hear", BOLD))
    assert WordFile(build_docx(body)).texts == {"paragraph 1": "Type <g1> or {%2%} <g3>hear</g3>"}

    content = edit_first_paragraph(body, "Type <g1> or {%2%} <g3>here</g3>")
    assert render_redline(content) == ["Type <g1> or {%2%} [-hear-][+here+]"]


@pytest.mark.parametrize(
    ("edited_text", "reason"),
    [
        ("A b <a3>c</a3>", "removed, duplicated or reordered"),
        ("A b{%2%}{%2%} <a3>c</a3>", "removed, duplicated or reordered"),
        ("A b <a3>c</a3>{%2%}", "removed, duplicated or reordered"),
        ("A <g1>b{%2%} <a3>c</a3>", "unpaired or unknown"),
        ("A b</g1>{%2%} <a3>c</a3>", "unpaired or unknown"),
        ("A <g7>b</g7>{%2%} <a3>c</a3>", "unpaired or unknown"),
        ("A b{%2%} {% 2 %} <a3>c</a3>", "unpaired or unknown"),
        ("A b{%2%} c<a3></a3>", "removed all text"),
    ],
)
def test_edit_with_invalid_markers_is_skipped(edited_text, reason):
    word_file = WordFile(
        build_docx(
            build_paragraph(
                build_text_run("A "),
                build_text_run("b", BOLD),
                FOOTNOTE_REFERENCE,
                build_text_run(" "),
                build_hyperlink("c"),
            )
            + build_paragraph(build_text_run("d"))
        )
    )
    content, skip_reasons = word_file.apply_edits(
        {"paragraph 1": edited_text, "paragraph 2": "e", "paragraph 3": "f"}
    )

    assert reason in skip_reasons.pop("paragraph 1")
    assert skip_reasons == {"paragraph 3": "The file has no text at this location."}
    assert render_redline(content) == ["A b (c)", "[-d-][+e+]"]


def test_file_with_tracked_changes_can_be_edited_again():
    first_output = edit_first_paragraph(
        build_paragraph(build_text_run("I saw teh cat")), "I saw the big cat"
    )
    word_file = WordFile(first_output)
    second_output, _ = word_file.apply_edits({"paragraph 1": "I saw the small cat"})

    assert word_file.texts == {"paragraph 1": "I saw the big cat"}
    assert render_redline(second_output) == ["I saw [-teh-][+the +][+small+] cat"]
    assert len(set(get_change_ids(second_output))) == 3
    assert render_redline(word_file.apply_edits({}, clean=True)[0]) == ["I saw the big cat"]


def test_strict_file_keeps_its_namespace():
    content = edit_first_paragraph(build_paragraph(build_text_run("teh")), "the", namespace=STRICT)

    assert render_redline(content) == ["[-teh-][+the+]"]
    assert b"wordprocessingml/2006" not in unzip_members(content)[MAIN_PART]
