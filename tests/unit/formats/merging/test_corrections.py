"""A three-way merge applies the corrections of an output to its next generated version."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.formats.merging.three_way import ThreeWayMerge
from redraft.formats.registry import merge_files, parse_entries

PARAGRAPHS = [
    "Der Hund bellt",
    "Eine Katze schläft",
    "Vögel singen früh",
    "Wir kochen Suppe",
    "Es regnet",
]


def merge_versions(format, base_text, corrected_text, generated_text):
    """Return the merged text, and the text of each conflict."""
    fields = ["title"] if format == "csv" else None
    files = [
        parse_entries(version, format, fields)
        for version in (base_text, corrected_text, generated_text)
    ]
    merge = ThreeWayMerge()
    text = merge_files(merge, format, *files)
    return text, [conflict.text for conflict in merge.conflicts]


def render_csv(rows):
    """Return a CSV file with a header and `rows`, which are separated by spaces."""
    return "sku,title,price\n" + "".join(f"{row}\n" for row in rows.split())


def render_markdown(words):
    """Return a code block for each lowercase word in `words`, and a paragraph for other words."""
    blocks = (f"```\n{word}\n```" if word.islower() else f"{word}." for word in words.split())
    return "\n\n".join(blocks) + "\n"


def render_srt(*cues):
    """Return an SRT file. Each of `cues` is a one-digit start second, followed by the text."""
    return "\n".join(
        f"{index}\n0:0{cue[0]},0 --> 0:0{cue[0]},9\n{cue[1:]}\n" for index, cue in enumerate(cues)
    )


@pytest.mark.parametrize(
    ("corrected_text", "generated_text", "expected", "expected_conflicts"),
    [
        ("A,Tasse,12 B,Tisch,20 C,Tasse,30", "A,Tasse,10 C,Tasse,30", "A,Tasse,12 C,Tasse,30", []),
        (
            "A,Tasse,10 B,Tisch,20 C,Becher,33",
            "Z,Stuhl,5 A,Tasse,11 C,Tasse,30 D,Tasse,30",
            "Z,Stuhl,5 A,Tasse,11 C,Becher,33 D,Tasse,30",
            [],
        ),
        ("A,Tasse,10 C,Tasse,30", "B,Tisch,21 C,Tasse,31", "C,Tasse,31", []),
        (
            "C,Krug,30 B,Tafel,20 A,Becher,10",
            "A,Tasse,11 B,Tisch,20 C,Tasse,30",
            "C,Krug,30 B,Tafel,20 A,Becher,11",
            [],
        ),
        (
            "A,Tasse,10 B,Tafel,20 C,Tasse,30",
            "A,Tasse,10 X,Tische,20 C,Tasse,30",
            "A,Tasse,10 X,Tische,20 C,Tasse,30",
            ["B Tafel 20"],
        ),
        ("A,Tasse,12", "A,Tasse,13", "A,Tasse,12", ["13"]),
    ],
)
def test_csv_correction_is_applied_to_the_matching_row(
    corrected_text, generated_text, expected, expected_conflicts
):
    versions = map(render_csv, ("A,Tasse,10 B,Tisch,20 C,Tasse,30", corrected_text, generated_text))

    assert merge_versions("csv", *versions) == (render_csv(expected), expected_conflicts)


def test_csv_keeps_the_dialect_and_columns_of_the_corrected_version():
    base_text = 'sku,title,price\nA,"Tasse, rot",10\n'
    corrected_text = "Stand Mai\r\nsku;title;Preis;ok\r\nA;Becher, rot;10;ja\r\n"
    generated_text = 'sku,size,title,price\nA,S,"Tasse, rot",11\nB,L,Tisch; rund,20\n'
    expected = (
        'Stand Mai\r\nsku;size;title;Preis;ok\r\nA;S;Becher, rot;11;ja\r\nB;L;"Tisch; rund";20;\r\n'
    )

    assert merge_versions("csv", base_text, corrected_text, generated_text) == (expected, [])


@pytest.mark.parametrize(
    "base_text",
    [
        "note,sku,title\nnew,A,Tasse\nold,B,Tisch\n",
        "sku,note,title\nA,new,Tasse\nB,old,Tisch\n",
        "sku,title,note\nA,Tasse,new\nB,Tisch,old\n",
    ],
    ids=["first", "middle", "last"],
)
def test_csv_correction_is_kept_if_both_sides_removed_a_column(base_text):
    corrected_text = "sku,title\nA,Becher\nB,Tisch\n"
    generated_text = "sku,title\nA,Tasse\nB,Tisch\nC,Stuhl\n"
    expected = "sku,title\nA,Becher\nB,Tisch\nC,Stuhl\n"

    assert merge_versions("csv", base_text, corrected_text, generated_text) == (expected, [])


@pytest.mark.parametrize(
    ("corrected_text", "generated_text", "expected", "expected_conflicts"),
    [
        ("Hund dir Katze", "Hund ls", "Hund dir", []),
        ("Hund ls", "Hund pwd Katze", "Hund pwd", []),
        ("cd Hund ls Katze", "ls Katze", "cd ls Katze", []),
        ("Notiz Hund ls Katze", "Vogel Hund ls Katze", "Notiz Vogel Hund ls Katze", []),
        ("Hund ls Notiz Katzen", "Hund ls", "Hund ls Notiz", ["Katzen."]),
        ("Hund dir Katze", "Hund pwd Katze", "Hund dir Katze", ["```\npwd\n```"]),
        ("Hund dir Katze", "Hund Katze", "Hund Katze", ["```\ndir\n```"]),
    ],
)
def test_markdown_correction_is_kept_or_reported_as_a_conflict(
    corrected_text, generated_text, expected, expected_conflicts
):
    versions = map(render_markdown, ("Hund ls Katze", corrected_text, generated_text))

    assert merge_versions("markdown", *versions) == (render_markdown(expected), expected_conflicts)


def test_moved_and_changed_paragraph_keeps_its_correction():
    base_text = render_markdown("Hundehalsband Katze Maus")
    corrected_text = render_markdown("Leine Katze Maus")
    generated_text = render_markdown("Katze Maus Hundehalsbande")
    expected = render_markdown("Katze Maus Leine")

    assert merge_versions("markdown", base_text, corrected_text, generated_text) == (
        expected,
        ["Hundehalsbande."],
    )


def test_renumbered_cues_keep_their_corrections():
    base_text = render_srt("2Ja", "3Nein", "4Ja")
    corrected_text = render_srt("2Ja", "3Nein", "5Doch")
    generated_text = render_srt("1Ja", "2Ja", "3Nein", "4Ja")
    expected = render_srt("1Ja", "2Ja", "3Nein", "5Doch")

    assert merge_versions("srt", base_text, corrected_text, generated_text) == (expected, [])


def test_json_correction_is_not_applied_to_an_object_with_another_id():
    base_text, corrected_text, generated_text = (
        json.dumps([{"id": object_id, "t": text}])
        for object_id, text in ((2, "Löffel"), (2, "Kelle"), (9, "Messer"))
    )
    expected_conflicts = ['{"id": 2, "t": "Kelle"}']

    assert merge_versions("json", base_text, corrected_text, generated_text) == (
        generated_text,
        expected_conflicts,
    )


@given(st.data())
def test_correction_is_kept_under_any_change_to_other_paragraphs(data):
    target_paragraph = data.draw(st.sampled_from(PARAGRAPHS))
    candidates = [text for text in PARAGRAPHS if text != target_paragraph]
    candidates += ["Neuer Absatz", "Noch ein Zusatz"]
    other_paragraphs = data.draw(st.lists(st.sampled_from(candidates), unique=True))
    generated_paragraphs = data.draw(st.permutations([target_paragraph, *other_paragraphs]))
    corrected_paragraphs, expected_paragraphs = (
        [text.replace(target_paragraph, "Ganz anders") for text in version]
        for version in (PARAGRAPHS, generated_paragraphs)
    )

    for format, render_paragraphs in (("markdown", "\n\n".join), ("json", json.dumps)):
        versions = map(render_paragraphs, (PARAGRAPHS, corrected_paragraphs, generated_paragraphs))
        assert merge_versions(format, *versions) == (render_paragraphs(expected_paragraphs), [])
