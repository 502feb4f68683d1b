"""The pathological inputs of `bench/shapes.py` can be edited and reviewed, or are rejected."""

from itertools import pairwise

import pytest

from bench.shapes import SHAPES
from redraft.formats.registry import parse_entries
from redraft.protocol.errors import InvalidRequest
from redraft.text.words import apply_edits
from redraft.web.review_view import build_text_review
from tests.support.editing import fix_typos, run_edit_job

EDITABLE_SHAPES = [name for name in SHAPES if SHAPES[name].format != "docx" and name != "deep_json"]


def test_deeply_nested_json_is_rejected():
    with pytest.raises(InvalidRequest, match="nested more than 100 levels"):
        parse_entries(SHAPES["deep_json"].build(3000, "json"), "json", None)


@pytest.mark.parametrize("name", EDITABLE_SHAPES)
async def test_generated_shape_is_edited_and_reviewed(name):
    format = SHAPES[name].format
    text, fields = SHAPES[name].build(3000, format), ["text"] if format == "csv" else None
    result = await run_edit_job(text, format, fix_typos, fields=fields, partial=True)
    [passage] = build_text_review({0: text, 1: result.text}, result, format, fields).passages
    assert all(
        first_change.end <= second_change.start
        for first_change, second_change in pairwise(passage.changes)
    )
    edits = [(change.start, change.end, change.after) for change in passage.changes]
    assert apply_edits(text, edits) == result.text
