"""Entry formats with generated texts, public samples, size limits and request validation."""

import csv
import io
import json

import pytest
from babel.messages.pofile import read_po
from hypothesis import given
from hypothesis import strategies as st

from redraft.formats.entry_changes import diff_entry_files
from redraft.formats.registry import parse_entries
from redraft.protocol.errors import InvalidRequest, JobError
from redraft.text.words import apply_edits
from tests.support.data import DATA_DIRECTORY, MISSING_DATA_REASON
from tests.support.editing import run_edit_job

ENTRY_TEXTS = st.text("ab é\"',;\t\n\\/<&=-%😀", min_size=1, max_size=12).filter(str.strip)


@pytest.mark.parametrize("path", sorted(DATA_DIRECTORY.glob("formats/[op]*/*")) or [None], ids=str)
async def test_echoed_public_sample_is_identical(path):
    if not path:
        pytest.skip(MISSING_DATA_REASON)
    format, text = path.suffix[1:].replace("arb", "json"), path.read_bytes().decode()
    fields = {"fields": ["en"]} if format == "csv" else {}
    assert (await run_edit_job(text, format, steps=["formal"], **fields)).text == text


@given(
    st.lists(st.tuples(ENTRY_TEXTS, ENTRY_TEXTS), min_size=1, max_size=4), st.booleans(), st.data()
)
def test_any_text_and_any_subset_of_changes_is_valid_json(text_pairs, is_ascii, data):
    original_file = parse_entries(
        json.dumps([old_text for old_text, _ in text_pairs], ensure_ascii=is_ascii), "json", None
    )
    text = original_file.serialize(
        {
            entry: new_text
            for entry, (_, new_text) in zip(original_file.entries, text_pairs, strict=True)
        }
    )
    changes = diff_entry_files(original_file, parse_entries(text, "json", None))
    selected_edits = [
        (change.start, change.end, change.after) for change in changes if data.draw(st.booleans())
    ]

    assert json.loads(text) == [new_text for _, new_text in text_pairs]
    assert len(json.loads(apply_edits(original_file.source, selected_edits))) == len(text_pairs)


@given(
    st.lists(st.tuples(ENTRY_TEXTS, ENTRY_TEXTS), min_size=1, max_size=4), st.sampled_from(",;\t")
)
def test_any_text_round_trips_through_a_csv_cell(text_pairs, separator):
    buffer = io.StringIO()
    rows = [["id", "title", "n"], *(["1", f"x{old_text}", "2"] for old_text, _ in text_pairs)]
    csv.writer(buffer, delimiter=separator).writerows(rows)
    original_file = parse_entries(buffer.getvalue(), "csv", ["title"])
    text = original_file.serialize(
        {
            entry: f"y{new_text}"
            for entry, (_, new_text) in zip(original_file.entries, text_pairs, strict=True)
        }
    )

    parsed_rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    assert parsed_rows[1:] == [["1", f"y{new_text}", "2"] for _, new_text in text_pairs]


@given(st.lists(ENTRY_TEXTS, min_size=1, max_size=30).map(" ".join))
def test_any_text_is_a_valid_msgstr(text):
    catalog = parse_entries('msgid "a"\nmsgstr "b"\n', "po", None)
    output = catalog.serialize({catalog.entries[0]: text})
    assert read_po(io.StringIO(output))["a"].string == text


def test_json_with_long_keys_above_many_strings_is_rejected():
    with pytest.raises(InvalidRequest, match=r"paths exceed .* use shorter keys"):
        parse_entries(json.dumps({"k" * 1000: ["a"] * 20_000}), "json", None)


async def test_text_with_too_many_entries_is_rejected():
    with pytest.raises(JobError, match="limit of 200,000 entries"):
        await run_edit_job(json.dumps(["a"] * 200_001), "json")


async def test_request_fields_must_match_format(client):
    for request, message in [
        ({"format": "csv"}, "must list the columns"),
        ({"fields": ["a"]}, "not supported for format markdown"),
        (
            {"format": "po", "rules": {"fields": {"a": {"max_chars": 5}}}},
            "not supported for format po",
        ),
    ]:
        with pytest.raises(InvalidRequest, match=message):
            await client.fold("a", ["proofread"], **request)
