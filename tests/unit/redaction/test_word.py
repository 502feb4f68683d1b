"""A Word file's redaction applies to every member of its package."""

import re

import pytest

from redraft.redaction.removed import RemovedData
from redraft.redaction.scanner import PersonalDataScanner
from redraft.redaction.word import complete_word_redaction
from tests.support.word import (
    build_docx,
    build_field,
    build_hyperlink,
    build_paragraph,
    build_text_run,
    build_tracked_change,
    render_redline,
    unzip_members,
    zip_members,
)

BODY = build_paragraph(build_text_run("Ask [NAME] ([EMAIL], [PHONE]) or [NAME]."))
PERSONAL_DATA = re.compile(rb"(?<![a-z])ida|novak|7946|Ann\b", re.IGNORECASE)


def redact_word_file(content, keep=(), **members):
    """Add `members` to the package `content`, and complete the redaction that produced `BODY`."""
    removed_data = RemovedData()
    removed_data.record_removals(
        "Ask Ida Novak (ida@example.org, +44 20 7946 0018) or Roman.",
        "Ask [NAME] ([EMAIL], [PHONE]) or [NAME].",
    )
    content = zip_members(unzip_members(content) | members) if members else content
    return complete_word_redaction(content, PersonalDataScanner(removed_data, keep))


def test_removed_data_is_replaced_in_every_part():
    body = BODY + build_paragraph(
        build_tracked_change(
            "del",
            1,
            build_text_run("Ida No"),
            build_text_run("vak: 020 79"),
            build_text_run("46 0018"),
        ),
        build_text_run("Ida Novak", "<w:vanish/>"),
        build_hyperlink("mail"),
        build_field('HYPERLINK "mailto:ida@example.org"', build_text_run("here")),
        '<w:bookmarkStart w:id="5" w:name="Ida_Novak"/>',
        '<w:r><w:drawing><wp:docPr id="1" descr="Photo: Ida"/></w:drawing></w:r>',
    )
    comment_body = build_paragraph(build_text_run("Novak?"))
    comments = f'<w:comment w:id="2" w:author="Ann" w:initials="A">{comment_body}</w:comment>'
    output, report = redact_word_file(
        build_docx(body, link="mailto:ida@example.org", comments=comments),
        **{
            "docProps/core.xml": "<c><title>CV: Ida Novak</title><creator>Ann</creator></c>",
            "customXml/item1.xml": '<a who="Ida Novak"><!-- Ida --><b/>+442079460018</a>',
            "word/chunk.html": "<p>Ida&nbsp;Novak</p>",
            "word/embeddings/a.xlsx": zip_members({"xl/s.xml": "<sst><si><t>Novak</t></si></sst>"}),
        },
    )

    members = unzip_members(output)
    members |= unzip_members(members.pop("word/embeddings/a.xlsx"))
    assert [name for name, content in members.items() if PERSONAL_DATA.search(content)] == []
    assert render_redline(output)[1].startswith("<[NAME]: [NAME]: [PHONE]>[NAME](mail)")
    assert b"mailto:%5BEMAIL%5D" in members["word/_rels/document.xml.rels"]
    assert report.leaks == []
    assert [doubt.location for doubt in report.doubts] == ["word/chunk.html"]


def test_name_in_lower_case_is_replaced_in_a_link_target():
    output, _ = redact_word_file(
        build_docx(
            BODY + build_paragraph(build_hyperlink("page")), link="https://example.com/novak"
        )
    )

    assert (
        b"https://example.com/%5BNAME%5D" in unzip_members(output)["word/_rels/document.xml.rels"]
    )


def test_font_that_shares_a_word_with_a_name_and_author_in_keep_are_unchanged():
    font = '<w:rFonts w:ascii="Times New Roman"/>'
    content = build_docx(
        BODY
        + build_paragraph(
            build_tracked_change("ins", 1, build_text_run("Hello.", font), author="Legal")
        )
    )

    assert redact_word_file(content, keep=["Legal"])[0] == content


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("word/embeddings/a.bin", b"\xd0\xcf\1" + "Ida Novak".encode("utf-16-le")),
        ("word/chunk.rtf", rb"{\rtf1 Write to tom@example.org}"),
        ("word/chunk.html", "<p>Ida Novak</p>".encode("utf-16")),
        ("word/chunk.mht", b"Content-Transfer-Encoding: base64\n\nSWRhIE5vdmFr\n"),
        ("word/embeddings/a.xlsx", b"PK\3\4 damaged"),
    ],
)
def test_embedded_file_that_cannot_be_redacted_is_a_leak(name, content):
    _, report = redact_word_file(build_docx(BODY), **{name: content})

    assert [leak.location for leak in report.leaks] == [name]


def test_contact_that_the_step_did_not_read_is_a_leak_at_its_location():
    comment_body = build_paragraph(build_text_run("Fine.")) + build_paragraph(
        build_text_run("Ask tom@"), build_text_run("example.org")
    )
    comments = f'<w:comment w:id="2">{comment_body}</w:comment>'
    _, report = redact_word_file(build_docx(BODY, link="tel:+12125550187", comments=comments))

    assert {leak.location for leak in report.leaks} == {
        "word/comments.xml, paragraph 2",
        "word/_rels/document.xml.rels, link target",
    }
