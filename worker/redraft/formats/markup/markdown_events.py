"""Parses ASCII CommonMark of any length, one window at a time.

pyromark holds the GIL while it builds all events of its input, and each takes about 1 KB. A long
text is therefore split, between top-level blocks where that is possible. If a block is longer than
a window, the next window starts with a generated prefix that reopens the same blocks.
"""

import re
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import pyromark

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_DEFINITION_LIST
)
_DEFAULT_WINDOW_LENGTH = 16_384
_MAX_REOPENED_BLOCKS = 100
_INLINE_TAGS = frozenset({"Emphasis", "Strong", "Strikethrough", "Link", "Image"})
_REFERENCE_LABEL = re.compile(r"\](\[[^\[\]^\n]{1,200}\])")
_ITEM_MARKER = re.compile(r" {0,3}(?:[-*+:]|\d{1,9}[.)])(?: {1,4}+(?! ))?")
_FENCE = re.compile(r"`{3,1000}|~{3,1000}")
_NONBLANK_LINES = re.compile(r"(?m)(?:^[ \t\r]*+[^\s].*+\n?)++")
_DELIMITER_ROW = re.compile(r"(?m)^(?=[^-\n]*+-)[-:|> \t\r]++$")


class Event(NamedTuple):
    """A pyromark event with its range in the whole text."""

    name: str
    tag: str
    """The element that a "Start" or an "End" event belongs to, and otherwise empty."""
    details: Any
    start: int
    end: int


def parse_events(text: str, window_length: int = _DEFAULT_WINDOW_LENGTH) -> Iterator[Event]:
    """Yield balanced events. A block's "Start" event may cover only its first window."""
    window_start, prefix, open_blocks = 0, "", list[Event]()
    while window_start < len(text):
        events = _parse_window(prefix, text, window_start, window_start + window_length)
        if prefix or open_blocks:
            events = _resume_blocks(events, window_start, open_blocks)
        if window_start + window_length >= len(text):
            split_offset = len(text)
        else:
            split_offset = _choose_split_offset(
                text, events, window_start, window_length, open_blocks
            )
        window_start, is_in_text = yield from _yield_events_before(
            events, split_offset, open_blocks
        )
        prefix = _build_prefix(text, window_start, open_blocks, is_in_text=is_in_text)
    yield from (block._replace(name="End", end=len(text)) for block in reversed(open_blocks))


def _parse_window(prefix: str, text: str, start: int, end: int) -> list[Event]:
    """Parse `prefix + text[start:end]`. The prefix has the offsets just before `start`."""
    source = _disable_sparse_tables(prefix + text[start:end])
    # Prepend dummy definitions, because a reference link's definition may be outside the window.
    definitions = "".join(f"{label}: x\n\n" for label in set(_REFERENCE_LABEL.findall(source)))
    events, offset_delta = [], start - len(prefix) - len(definitions)
    raw_events: Any = pyromark.events_with_range(definitions + source, options=_OPTIONS)
    for event, offsets in raw_events:
        if offsets["start"] >= len(definitions):
            name, details = (event, "") if isinstance(event, str) else event.popitem()
            tag = ""
            if name in ("Start", "End"):
                tag, details = (details, "") if isinstance(details, str) else details.popitem()
            event_start, event_end = offsets["start"] + offset_delta, offsets["end"] + offset_delta
            events.append(Event(name, tag, details, event_start, event_end))
    return events


def _disable_sparse_tables(source: str) -> str:
    """Invalidate the delimiter row of each sparse table, so that the table is parsed as text.

    The parser pads short rows, so 4 KB of source can produce 250,000 cells.
    """

    def disable_if_sparse(block_match: re.Match[str]) -> str:
        column_count = max(
            (row.count("|") for row in _DELIMITER_ROW.findall(block_match[0])), default=0
        )
        if column_count * block_match[0].count("\n") <= 2 * len(block_match[0]):
            return block_match[0]
        return _DELIMITER_ROW.sub(lambda row: row[0].replace("-", ","), block_match[0])

    return _NONBLANK_LINES.sub(disable_if_sparse, source) if "|" in source else source


def _resume_blocks(events: list[Event], window_start: int, open_blocks: list[Event]) -> list[Event]:
    """Return `events` without the events of the prefix, which ends at `window_start`.

    Where the prefix's blocks differ from `open_blocks`, "End" and "Start" events are inserted.

    `open_blocks` has the "Start" event of each block that the previous window left open.
    """
    prefix_blocks: list[Event] = []
    index = 0
    for event in events:
        if event.start >= window_start or (event.name != "Start" and event.end > window_start):
            break
        if event.name == "Start":
            prefix_blocks.append(event)
        elif event.name == "End":
            prefix_blocks.pop()
        index += 1
    common_depth = 0
    while common_depth < min(len(prefix_blocks), len(open_blocks)) and (
        prefix_blocks[common_depth].tag == open_blocks[common_depth].tag
    ):
        common_depth += 1
    end_events = [
        block._replace(name="End", end=window_start)
        for block in reversed(open_blocks[common_depth:])
    ]
    return end_events + [
        event if event.start >= window_start else event._replace(start=window_start)
        for event in (*prefix_blocks[common_depth:], *events[index:])
    ]


def _choose_split_offset(
    text: str, events: list[Event], window_start: int, window_length: int, open_blocks: list[Event]
) -> int:
    """Return the next window's start offset: the last line start with the lowest nesting depth."""
    # Near the end of the window, the parser has too little lookahead to classify a line.
    middle_offset, max_offset = (
        window_start + window_length // 2,
        window_start + window_length * 15 // 16,
    )
    candidates: list[tuple[int, int]] = []
    depth, inline_depth, previous_start = len(open_blocks), 0, window_start
    for name, tag, _, start, _ in events:
        if name != "End" and start < max_offset:
            line_start = text.rfind("\n", previous_start, start) + 1
            previous_start = max(previous_start, start)
            is_independent = not inline_depth and tag != "DefinitionListDefinition"
            if is_independent and line_start > (middle_offset if depth else window_start):
                candidates.append((-depth, line_start))
        if tag:
            depth_change = 1 if name == "Start" else -1
            depth += depth_change
            inline_depth += depth_change if tag in _INLINE_TAGS else 0
    if candidates:
        return max(candidates)[1]
    for separator in "\n ":  # No line qualifies, so split at the last line break or space.
        if (offset := text.rfind(separator, middle_offset, max_offset)) >= 0:
            return offset + 1
    return max_offset


def _yield_events_before(
    events: list[Event], split_offset: int, open_blocks: list[Event]
) -> Generator[Event, None, tuple[int, bool]]:
    """Yield the events before `split_offset`, and update `open_blocks` in place.

    Return `split_offset`, moved past any inline element that contains it, and whether that offset
    is in inline text.
    """
    inline_depth, is_in_text = 0, False
    for event in events:
        name, tag, _, start, end = event
        if tag in _INLINE_TAGS and (inline_depth or start < split_offset):
            inline_depth += 1 if name == "Start" else -1
            split_offset = max(split_offset, end)
        elif not inline_depth and (end > split_offset if name == "End" else start >= split_offset):
            break
        elif name == "Start":
            open_blocks.append(event)
        elif name == "End":
            event = open_blocks.pop()._replace(name="End", end=end)
        elif end > split_offset and name == "Text":
            event = event._replace(end=split_offset)
        elif end > split_offset:
            split_offset = end
        is_in_text = name != "Rule" and (not tag or tag in _INLINE_TAGS)
        yield event
    return split_offset, is_in_text


def _build_prefix(
    text: str, split_offset: int, open_blocks: list[Event], *, is_in_text: bool
) -> str:
    """Return Markdown that reopens `open_blocks`, to restore the parser's state at the split."""
    if split_offset >= len(text) or not open_blocks:
        return ""
    markers = _build_container_markers(text, open_blocks[:_MAX_REOPENED_BLOCKS])
    indent, leaf_block = re.sub("[^>]", " ", markers), open_blocks[-1]
    is_line_start = text[split_offset - 1] == "\n"
    # `opening_lines` opens the innermost block, and `line_prefix` begins a content line.
    if table := next((block for block in open_blocks[-3:] if block.tag == "Table"), None):
        column_count = len(table.details)
        opening_lines, line_prefix = f"{'|x' * column_count}\n{indent}{'|-' * column_count}\n", "|"
    elif leaf_block.tag == "CodeBlock" and leaf_block.details == "Indented":
        opening_lines, line_prefix = "    x\n", "    "
    elif leaf_block.tag == "CodeBlock":
        fence = _FENCE.match(text, leaf_block.start)
        opening_lines, line_prefix = f"{fence[0] if fence else '```'}\n", ""
    else:
        opening_lines, line_prefix = "x\n" if is_in_text else "#\n", ""
    if is_line_start:
        return markers + opening_lines
    content = "x " if text[split_offset - 1] == " " else "x"
    if leaf_block.tag == "Heading":
        return f"{markers}# {content}"
    return markers + opening_lines + indent + line_prefix + content


def _build_container_markers(text: str, blocks: list[Event]) -> str:
    """Return the start of a line that opens each quote and item, with the same indentation."""
    markers = ""
    for block in blocks:
        if block.tag == "BlockQuote":
            markers += "> "
        elif block.tag == "FootnoteDefinition":
            markers += "-   "
        elif block.tag in ("Item", "DefinitionListDefinition"):
            preceding_text = text[max(0, block.start - len(markers) - 4) : block.start]
            column = len(preceding_text.rpartition("\n")[2])
            match = _ITEM_MARKER.match(text, block.start)
            item_marker = match[0].replace(":", "-") if match else "-"
            markers = markers.ljust(column if column <= len(markers) + 3 else 0)
            markers += item_marker if item_marker.endswith(" ") else f"{item_marker} "
    return markers
