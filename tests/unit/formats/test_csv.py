"""Header detection, cell parsing and cell quoting in CSV."""

import pytest

from redraft.formats.registry import parse_entries
from tests.support.entry_samples import parse_entry_texts


@pytest.mark.parametrize(
    ("csv_text", "location"),
    [
        ("id;Title \n1;a, b\n", "row 2"),
        ("sep=;\nid;title\n1;a, b\n", "row 3"),
        ("id\ttitle\n1\ta, b\n", "row 2"),
        ('Title\n"Stock; May, 2026",\n\nid,title\n,\n1,"a, b"\nid,title\n', "row 6"),
        (',,\n,id,title,,\n,1, "a, b" ,,\n,2\n', "row 3"),
        ('title\n"a, b"\n', "row 2"),
        ("title\na, b\n", "row 2"),
    ],
)
def test_header_and_separator_are_detected(csv_text, location):
    assert parse_entry_texts(csv_text, "csv", "title") == {f"{location}, title": "a, b"}


@pytest.mark.parametrize(
    ("csv_text", "expected_cells"),
    [
        ("title\nred cup\nnew, title\nblue cup\n", ["red cup", "new, title", "blue cup"]),
        ('id,title\n1,"Best" nail\n2,12" pipe\n', ['"Best" nail', '12" pipe']),
    ],
)
def test_unquoted_cell_with_special_characters_is_parsed_whole(csv_text, expected_cells):
    assert list(parse_entry_texts(csv_text, "csv", "title").values()) == expected_cells


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_cell"),
    [
        ("sum", "=SUM(A1)", "'=SUM(A1)"),
        ("one", " +1", "' +1"),
        ("at home", "@home", "'@home"),
        ("dash", "-2+3", "'-2+3"),
        ("- teh item", "- the item", "- the item"),
        ("- item", "- cmd|x", "'- cmd|x"),
        ("a", "a, b", '"a, b"'),
        ('5" nail', '5" nails', '5" nails'),
    ],
)
def test_cell_is_escaped_against_formulas_and_quoted_only_if_needed(
    old_text, new_text, expected_cell
):
    csv_file = parse_entries(f"id,title\n1,{old_text}\n", "csv", ["title"])
    assert csv_file.serialize({csv_file.entries[0]: new_text}) == f"id,title\n1,{expected_cell}\n"
