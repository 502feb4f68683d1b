"""The selection of JSON strings by `fields`."""

import json

import pytest

from redraft.protocol.errors import JobError
from tests.support.editing import run_edit_job
from tests.support.entry_samples import parse_entry_texts

NESTED_JSON = json.dumps(
    {
        "name": "top",
        "seo": {"title": "seo title", "slug": "slug"},
        "items": [{"name": "first", "tags": ["tag"]}, {"name": "second"}],
        "home.title": "flat",
    }
)


@pytest.mark.parametrize(
    ("field", "expected_texts"),
    [
        ("name", ["top", "first", "second"]),
        ("$.name", ["top"]),
        ("items.name", ["first", "second"]),
        ("items[1].name", ["second"]),
        ("items.*.tags", ["tag"]),
        ("seo", ["seo title", "slug"]),
        ("home.title", ["flat"]),
    ],
)
def test_field_selects_key_path_or_object(field, expected_texts):
    assert list(parse_entry_texts(NESTED_JSON, "json", field).values()) == expected_texts


async def test_unmatched_field_is_reported_as_a_doubt():
    result = await run_edit_job(NESTED_JSON, "json", fields=["name", "titel"])
    assert [(doubt.text, doubt.check) for doubt in result.doubts] == [("titel", "fields")]


async def test_job_fails_if_no_field_matches():
    with pytest.raises(JobError, match="no string has the key titel"):
        await run_edit_job(NESTED_JSON, "json", fields=["titel"])
