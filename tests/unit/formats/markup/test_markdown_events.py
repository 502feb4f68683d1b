"""Parsing Markdown in windows yields the same events as a single parse."""

import pytest

from redraft.formats.markup.markdown_events import parse_events

LONG_BLOCKS = {
    "paragraphs": "One `a b` two.\n\n# Three *c d*\n\n" * 60,
    "one line": "Some `code here`, *marked text* and [a link](/x). " * 60,
    "wrapped quote": "> Some `code here` and\n> *marked text*.\n" * 60,
    "table": "| a | b |\n|-|-|\n" + "| one `x` | *b* c |\n" * 90,
    "nested list": "1. top\n   - two\n" + "     - three\n\n       ```\n       x\n       ```\n" * 60,
    "fence in an item": "- a\n\n  ````py\n" + "  x = *1*\n\n  ```\n" * 90 + "  ````\n\nafter",
    "one line of code": "```\n" + "x *a* " * 400 + "\n```\ntext",
    "indented code": "a\n\n" + "    *code*\n" * 200 + "\nb",
    "references": "[a][b]\n\n```\n" + "x\n" * 600 + "```\n\n[b]: /x\n",
}


def list_significant_events(text, window_length):
    """Return the "Code" and "End" events, which do not depend on `window_length`.

    A window's end may split a "Text" event, and only "End" has a block's whole range.
    """
    events = parse_events(text, window_length)
    return [
        (event.tag or event.name, event.start, event.end)
        for event in events
        if event.name == "Code" or (event.name == "End" and event.tag not in ("List", "Item"))
    ]


@pytest.mark.parametrize("name", LONG_BLOCKS)
@pytest.mark.parametrize("window_length", [512, 701])
def test_markdown_parsed_in_windows_equals_markdown_parsed_whole(name, window_length):
    text = LONG_BLOCKS[name]
    assert list_significant_events(text, window_length) == list_significant_events(text, len(text))


def test_sparse_table_is_parsed_as_text():
    text = "|a" * 400 + "\n" + "|-" * 400 + "\n" + "b\n" * 400
    assert "TableCell" not in {event.tag for event in parse_events(text)}
