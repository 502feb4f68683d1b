"""Invalid and oversized Word files are rejected, and time and memory are bounded."""

import struct
import time
import tracemalloc
from zipfile import ZIP_BZIP2, ZIP_STORED

import pytest

from redraft.formats.word.file import WordFile
from redraft.formats.word.package import MAX_DOCX_BYTES
from redraft.protocol.errors import InvalidRequest
from tests.support.editing import fix_typos
from tests.support.word import (
    BOLD,
    build_docx,
    build_paragraph,
    build_plain_docx,
    build_text_run,
    build_tracked_change,
    unzip_members,
    zip_members,
)
from tests.support.word_samples import ALL_FEATURES_DOCX, MAIN_PART


def build_docx_with_member(name, content):
    return zip_members({**unzip_members(build_plain_docx("a")), name: content})


def set_declared_member_size(content, size_bytes):
    """Return the ZIP with `size_bytes` as the unpacked size in its last directory entry."""
    size_offset = content.rindex(b"PK\1\2") + 24
    return content[:size_offset] + struct.pack("<I", size_bytes) + content[size_offset + 4 :]


@pytest.mark.parametrize(
    ("build_content", "message"),
    [
        (lambda: b"", "not a zip"),
        (lambda: build_plain_docx("a")[:-30], "truncated"),
        (lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "legacy .doc or is password-protected"),
        (lambda: zip_members({"a.txt": "a"}), "not a Word document"),
        (lambda: build_docx_with_member(MAIN_PART, "<workbook/>"), "root element is 'workbook'"),
        (lambda: build_docx_with_member(MAIN_PART, "<a>\n\n</b>"), "word/document.xml, line 3"),
        (
            lambda: build_docx_with_member(MAIN_PART, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'),
            "has a DOCTYPE",
        ),
        (lambda: zip_members(unzip_members(build_plain_docx("a")), ZIP_BZIP2), "method 12"),
        (
            lambda: zip_members(
                {**unzip_members(ALL_FEATURES_DOCX), "a.png": "PNG"}, ZIP_STORED
            ).replace(b"PNG", b"GIF"),
            "a.png is corrupt",
        ),
        (
            lambda: bytes(MAX_DOCX_BYTES + 1),
            "the file size is 67,108,865 bytes, and the limit is 64 MB",
        ),
        (lambda: set_declared_member_size(build_plain_docx("a"), 300 << 20), "the limit is 256 MB"),
        (
            lambda: set_declared_member_size(build_plain_docx("a"), 65 << 20),
            "uncompressed XML size is .* the limit is 64 MB",
        ),
        (
            lambda: zip_members(dict.fromkeys(map(str, range(10_001)), ""), ZIP_STORED),
            "10,001 members",
        ),
    ],
)
def test_invalid_file_is_rejected_with_cause(build_content, message):
    with pytest.raises(InvalidRequest, match=message):
        WordFile(build_content())


def test_member_larger_than_declared_size_is_not_unpacked():
    content = set_declared_member_size(build_docx_with_member("a.png", bytes(30 << 20)), 100)
    tracemalloc.start()
    try:
        with pytest.raises(InvalidRequest, match=r"a\.png is corrupt"):
            WordFile(content)
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("element", "repeat_count", "message"),
    [
        ("<w:p/>", 1_000_001, "limit of 1,000,000 XML elements"),
        ('<w:p a="" b="" c=""/>', 500_000, "limit of 3,000,000 XML nodes"),
        (build_paragraph(build_text_run("a" * 1_000_000)), 11, "limit of 10,000,000 characters"),
        (build_paragraph(build_text_run("a")), 50_001, "limit of 50,000 paragraphs"),
    ],
    ids=["elements", "nodes", "characters", "paragraphs"],
)
def test_file_over_a_limit_is_rejected(element, repeat_count, message):
    with pytest.raises(InvalidRequest, match=message):
        WordFile(build_docx(element * repeat_count))


def test_utf16_part_is_accepted_and_utf7_part_is_rejected():
    members = unzip_members(build_docx(build_paragraph(build_text_run("A cat."))))
    xml = members["word/document.xml"].decode()

    def build_file(encoding):
        declaration = f'<?xml version="1.0" encoding="{encoding}"?>'
        return zip_members(members | {"word/document.xml": (declaration + xml).encode(encoding)})

    assert WordFile(build_file("UTF-16")).texts == {"paragraph 1": "A cat."}
    with pytest.raises(InvalidRequest, match="not encoded as UTF-8 or UTF-16"):
        WordFile(build_file("UTF-7"))


def test_tracked_changes_that_would_repeat_large_properties_are_merged():
    text = "Then teh cat sat down. " * 2000 + "End."
    properties = f'<w:lang w:val="{"x" * 1_000_000}"/>'
    word_file = WordFile(build_docx(build_paragraph(build_text_run(text, properties))))
    content, skip_reasons = word_file.apply_edits({"paragraph 1": fix_typos(text)})
    assert skip_reasons == {}
    assert 0 < unzip_members(content)["word/document.xml"].count(b"<w:ins ") <= 50


@pytest.mark.parametrize(
    "build_body",
    [
        lambda repeat_count: (
            build_paragraph(build_text_run("Some teh words "), build_text_run("here", BOLD))
            * repeat_count
        ),
        lambda repeat_count: build_paragraph(
            build_text_run("Some teh words here. " * repeat_count)
        ),
        lambda repeat_count: build_paragraph(
            build_tracked_change(
                "ins",
                1,
                (build_text_run("Some teh words ") + build_text_run("here ", BOLD)) * repeat_count,
            )
        ),
    ],
    ids=["paragraphs", "one run", "one insertion"],
)
def test_processing_time_is_linear(build_body):
    def measure_seconds(repeat_count):
        content, start_seconds = build_docx(build_body(repeat_count)), time.process_time()
        word_file = WordFile(content)
        word_file.apply_edits(
            {location: text.replace("teh", "the") for location, text in word_file.texts.items()}
        )
        return time.process_time() - start_seconds

    assert measure_seconds(4000) < 30 * measure_seconds(400)
