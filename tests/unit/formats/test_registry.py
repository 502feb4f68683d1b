"""The registry covers the format names of the protocol, and selects the correct parser."""

from typing import get_args

import pytest

from redraft.formats.registry import (
    FORMATS,
    FORMATS_BY_SUFFIX,
    MARKUP_FORMATS,
    TEXT_FORMATS,
    parse_entries,
)
from redraft.protocol.formats import AnyFormat, FileFormat, Format


@pytest.mark.parametrize(
    ("table", "name_type"),
    [(FORMATS, FileFormat), (TEXT_FORMATS, AnyFormat), (MARKUP_FORMATS, Format)],
    ids=["files", "texts", "documents"],
)
def test_table_has_a_row_for_each_name_in_the_protocol(table, name_type):
    assert set(table) == set(get_args(name_type))


@pytest.mark.parametrize("spec", FORMATS.values(), ids=FORMATS)
def test_suffixes_are_lower_case_and_belong_to_one_format(spec):
    assert {FORMATS_BY_SUFFIX[suffix.lower()] for suffix in spec.suffixes} == {spec}
    assert set(spec.data_suffixes) <= set(spec.suffixes)


def test_entries_of_a_document_are_its_segments():
    entries = parse_entries("# Title\n\n```\ncode\n```\n\nText.\n", "markdown", None).entries

    assert [(entry.location, entry.text) for entry in entries] == [
        ("line 1", "Title"),
        ("line 7", "Text."),
    ]


@pytest.mark.parametrize(
    ("target_locale", "expected_texts"), [(None, ["Ja"]), ("", ["No"]), ("de", ["No"])]
)
def test_target_locale_selects_the_translation_parser(target_locale, expected_texts):
    text = 'msgid "Yes"\nmsgstr "Ja"\n\nmsgid "No"\nmsgstr ""\n'
    entries = parse_entries(text, "po", None, target_locale).entries

    assert [entry.text for entry in entries] == expected_texts
