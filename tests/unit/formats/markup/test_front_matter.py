"""Parsing and quoting of YAML front matter."""

import json

import pytest
import yaml

from redraft.formats.markup.document import Document
from tests.support.editing import run_step


@pytest.mark.parametrize("old_scalar", ["Tip", '"Tip"', "'Tip'", ">-\n  Tip"])
@pytest.mark.parametrize("new_title", ['Tip: it\'s "it" #1', "Yes"])
async def test_edited_title_is_valid_yaml(old_scalar, new_title):
    step = {"instruction": "proofread", "wording": "any", "length": "any"}
    result = await run_step(f"---\ntitle: {old_scalar}\nslug: a\n---\n", new_title, step)

    assert yaml.safe_load(result.text.strip("-\n")) == {"title": new_title, "slug": "a"}


def test_deeply_nested_reply_in_front_matter_is_quoted():
    document = Document("---\ntitle: A cat\n---\n", "markdown")
    reply = "[" * 3000
    assert document.serialize_segment(document.segments[0], reply) == json.dumps(reply)


def test_front_matter_aliases_in_a_key_are_not_expanded():
    alias_lines = "".join(
        f"a{depth}: &a{depth} [*a{depth - 1}, *a{depth - 1}]\n" for depth in range(1, 60)
    )
    document = Document(f"---\na0: &a0 [x]\n{alias_lines}*a59 : x\ntitle: A cat\n---\n", "markdown")
    assert [document.read_segment(segment) for segment in document.segments] == ["A cat"]
