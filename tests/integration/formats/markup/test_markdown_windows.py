"""Generated Markdown, parsed in very small windows."""

from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.formats.markup.markdown_events import parse_events

MARKDOWN_FRAGMENTS = [*"\n\n\n >*`[]|:\\\ta", "- ", "1. ", "```", "|-|\n", "](x)", "    ", "[^a]: "]


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from(MARKDOWN_FRAGMENTS), min_size=30, max_size=150).map("".join))
def test_markdown_events_are_balanced_wherever_windows_end(text):
    open_tags = []
    for event in parse_events(text, window_length=32):
        assert 0 <= event.start <= event.end <= len(text)
        if event.name == "Start":
            open_tags.append(event.tag)
        elif event.name == "End":
            assert open_tags.pop() == event.tag
    assert open_tags == []
