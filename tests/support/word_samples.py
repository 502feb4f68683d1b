"""Word files and XML fragments that several test modules use."""

import pytest

from tests.support.data import DATA_DIRECTORY, MISSING_DATA_REASON
from tests.support.word import (
    BOLD,
    ITALIC,
    build_content_control,
    build_docx,
    build_field,
    build_field_char,
    build_field_start,
    build_hyperlink,
    build_paragraph,
    build_plain_docx,
    build_run,
    build_table,
    build_text_box,
    build_text_run,
    build_tracked_change,
)

MAIN_PART = "word/document.xml"
FOOTNOTE_REFERENCE = build_run(
    '<w:footnoteReference w:id="1"/>', '<w:vertAlign w:val="superscript"/>'
)
FORMULA = "<m:oMath><m:r><m:t>x</m:t></m:r></m:oMath>"
CODE_STYLE = '<w:rStyle w:val="Keyword"/>'
REFORMATTED_ITALIC = ITALIC + build_tracked_change("rPrChange", 6, "<w:rPr/>")
DATA_BINDING = '<w:dataBinding w:xpath="/title"/>'
STYLES = (
    '<w:style w:type="character" w:styleId="V"><w:name w:val="Verbatim Char"/></w:style>'
    '<w:style w:type="character" w:styleId="Keyword"><w:basedOn w:val="V"/></w:style>'
    '<w:style w:type="character" w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>'
    '<w:style w:styleId="Pre"><w:name w:val="HTML Preformatted"/></w:style>'
    '<w:style w:styleId="Postcode"><w:name w:val="Postcode"/></w:style>'
)
_COMMENT_PARAGRAPH = build_paragraph(build_text_run("Is this so?"))
COMMENTS = f'<w:comment w:id="1" w:author="Ann">{_COMMENT_PARAGRAPH}</w:comment>'
ALL_FEATURES_DOCX = build_docx(
    build_paragraph(
        build_text_run("The quar"),
        '<w:proofErr w:type="spellStart"/>',
        build_text_run("tely report", '<w:lang w:val="en"/>'),
    )
    + build_paragraph(
        build_text_run("Sales ")
        + build_text_run("rose sharply", BOLD)
        + build_text_run(" in teh spring")
        + FOOTNOTE_REFERENCE
        + build_text_run(", see "),
        build_hyperlink("our site") + build_text_run(" and "),
        build_field('HYPERLINK "https://example.com/b"', build_text_run("the blog"))
        + build_text_run("."),
    )
    + build_paragraph(
        '<w:commentRangeStart w:id="1"/><w:bookmarkStart w:id="2" w:name="costs"/>',
        build_text_run("Costs was low"),
        '<w:bookmarkEnd w:id="2"/><w:commentRangeEnd w:id="1"/>',
        build_run('<w:commentReference w:id="1"/>'),
        build_tracked_change("del", 3, build_text_run(" last year")),
        build_tracked_change(
            "ins",
            4,
            build_text_run(" in evry one of "),
            build_text_run("the regions", REFORMATTED_ITALIC),
        ),
        build_text_run("."),
        build_text_run(" Do not say.", "<w:vanish/>"),
    )
    + build_paragraph(
        FORMULA,
        build_text_run(" is in table "),
        build_field("REF costs", build_text_run("4")),
        build_text_run(", run "),
        build_text_run("ls", CODE_STYLE),
    )
    + build_paragraph(
        build_run("<w:t>Name</w:t><w:tab/><w:t>well</w:t><w:noBreakHyphen/><w:t>known</w:t><w:br/>")
    )
    + build_paragraph(
        build_tracked_change("moveFrom", 7, build_text_run("Moved away. ")),
        build_tracked_change("moveTo", 8, build_text_run("Moved to hear.")),
    )
    + build_paragraph(
        build_text_run("Dear "),
        build_content_control(build_text_run("valued client")),
        build_text_run(" of "),
        build_content_control(build_text_run("Acme"), DATA_BINDING),
    )
    + build_content_control(build_paragraph(build_text_run("In a control")))
    + build_paragraph(build_text_run("print(1)"), style="Pre")
    + build_paragraph(
        build_text_run("Contents"), build_field_start("TOC"), build_text_run("First entry")
    )
    + build_paragraph(
        build_field("HYPERLINK \\l a", build_text_run("Second entry")), build_field_char("end")
    )
    + build_table(
        [
            build_paragraph(build_text_run("Item")),
            build_paragraph(build_text_run("One")) + build_paragraph(build_text_run("Two")),
        ],
        [
            build_paragraph(build_text_run("—")),
            build_table([build_paragraph(build_text_run("Deep"))]) + build_paragraph(),
        ],
    )
    + build_paragraph(
        build_text_run("Beside a box"),
        build_text_box(build_paragraph(build_text_run("Boxed txet"))),
    )
    + '<w:sectPr><w:headerReference w:type="default" r:id="header1"/>'
    + '<w:footerReference w:type="default" r:id="footer1"/></w:sectPr>',
    styles=STYLES,
    comments=COMMENTS,
    header1=build_paragraph(build_text_run("Anual review")),
    footer1=build_paragraph(
        build_text_run("Page "), f'<w:fldSimple w:instr="PAGE">{build_text_run("1")}</w:fldSimple>'
    ),
    footnotes=(
        '<w:footnote w:type="separator" w:id="0">'
        + build_paragraph(build_run("<w:separator/>"))
        + '</w:footnote><w:footnote w:id="1">'
        + build_paragraph(build_run("<w:footnoteRef/>"), build_text_run(" A notte."))
        + "</w:footnote>"
    ),
    endnotes=f'<w:endnote w:id="1">{build_paragraph(build_text_run("The end."))}</w:endnote>',
)
PUBLIC_DOCX_PARAMS = [
    pytest.param(path.read_bytes(), id=path.stem)
    for path in sorted(DATA_DIRECTORY.glob("formats/docx/*.docx"))
] or [pytest.param(b"", id="samples", marks=pytest.mark.skip(reason=MISSING_DATA_REASON))]
ALL_DOCX_PARAMS = [pytest.param(ALL_FEATURES_DOCX, id="all features"), *PUBLIC_DOCX_PARAMS]
REPORT_DOCX = build_plain_docx("Feed teh cat.", "It is late.", "Feed teh cat.")
TYPO_STEP = "teh -> the"
TRACKED_REDLINE = ["Feed [-teh-][+the+] cat.", "It is late.", "Feed [-teh-][+the+] cat."]
"""The redline of `REPORT_DOCX` after `TYPO_STEP`."""
CLEAN_REDLINE = ["Feed the cat.", "It is late.", "Feed the cat."]


def build_commented_docx(body, comment):
    return build_docx(
        build_paragraph(build_text_run(body)),
        comments=f'<w:comment w:id="1">{build_paragraph(build_text_run(comment))}</w:comment>',
    )
