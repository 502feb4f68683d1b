"""Parses YAML and TOML front matter into spans. Only values such as `title` are prose.

A span is a range that is not prose. A `ProseRange` is the start and end of a prose value, and the
function that escapes its edited text, or None if it needs no escaping.
"""

import json
import re
from collections.abc import Iterator
from itertools import accumulate

lazy import yaml  # Most texts have no front matter.

from redraft.formats.markup.attributes import BACKSLASH_ESCAPERS
from redraft.formats.markup.spans import BLANK_LINE, Escaper, ProseRange, Span, SpanCollector
from redraft.text.words import collapse_whitespace

_PROSE_KEYS = (
    "title subtitle description summary excerpt abstract tagline linktitle sidebar_label "
    "sidebartitle"
).split()
_FRONT_MATTER = re.compile(
    r"\ufeff?(---|\+\+\+)[ \t]*(?:\r\n?|\n)(?=\S|\s*+[a-z][\w-]*+ ?[:=])"
    r"(.*?)[\r\n](?:\1|\.\.\.)[ \t]*(?![^\r\n])",
    re.DOTALL,
)
_KEY = re.compile(r"""^ *["']?[\w.-]+["']? *[:=]""", re.MULTILINE)
_TOML_TABLE_OR_STRING = re.compile(
    r"""^(?:\[|(?P<key>\w+) *= *(?P<value>"(?:[^"\\\r\n]|\\.)++"|'[^'\r\n]++'))""", re.MULTILINE
)
_ESCAPE_OR_SPECIAL_CHARACTER = re.compile(r"""(\\[\\"/bfnrtu \r\n])|["\\]""")
_MAX_PARSED_LENGTH = 50_000
_MAX_FLOW_DEPTH = 32
_BRACKET = re.compile(r"[\[\]{}]")


def _escape_double_quoted(text: str) -> str:
    """Escape each `"` and backslash that is not already part of a valid escape sequence."""
    return _ESCAPE_OR_SPECIAL_CHARACTER.sub(lambda match: match[1] or f"\\{match[0]}", text)


def _escape_yaml_single_quoted(text: str) -> str:
    """Double each `'` that is not already doubled."""
    return re.sub("''?", "''", text)


# Both tables map the quote character that encloses a value to the escaper for that value.
_TOML_ESCAPERS: dict[str, Escaper] = {'"': _escape_double_quoted, "'": BACKSLASH_ESCAPERS["'"]}
_YAML_ESCAPERS: dict[str, Escaper] = {'"': _escape_double_quoted, "'": _escape_yaml_single_quoted}


def match_front_matter(text: str) -> re.Match[str] | None:
    """Match the front matter at the start of `text`, if it has at least one key.

    Group 1 is the delimiter, `---` for YAML or `+++` for TOML. Group 2 is the content.
    """
    match = _FRONT_MATTER.match(text)
    return match if match and _KEY.search(match[2].replace("\r", "\n")) else None


def add_front_matter(collector: SpanCollector) -> int:
    """Add the spans of any front matter, and return the offset at which the body starts."""
    if not (match := match_front_matter(collector.text)):
        return 0
    content, content_start = match[2], match.start(2)
    find_prose = _find_yaml_prose if match[1] == "---" else _find_toml_prose
    prose_ranges = find_prose(content) if len(content) < _MAX_PARSED_LENGTH else ()
    collector.add_around_prose(
        Span("front_matter", 0, match.end(), ends_segment=True),
        (
            (content_start + start, content_start + end, escaper)
            for start, end, escaper in prose_ranges
        ),
    )
    return match.end()


def is_nested_too_deeply(source: str) -> bool:
    """Return whether the brackets in `source` nest deeper than `_MAX_FLOW_DEPTH`.

    PyYAML's time for each token is proportional to that depth.
    """
    depth_changes = (1 if bracket in "[{" else -1 for bracket in _BRACKET.findall(source))
    depths = accumulate(depth_changes, lambda depth, change: max(0, depth + change))
    return max(depths, default=0) > _MAX_FLOW_DEPTH


def _find_yaml_prose(source: str) -> Iterator[ProseRange]:
    """Yield the values of `_PROSE_KEYS` in order. Yield nothing if `source` is invalid YAML."""
    if is_nested_too_deeply(source):
        return
    try:
        root = yaml.compose(source, yaml.BaseLoader)
    except yaml.YAMLError, RecursionError:
        return
    node_pairs = sorted(
        _find_prose_node_pairs(root, set()), key=lambda pair: pair[0].start_mark.index
    )
    for key, value in node_pairs:
        start, end = value.start_mark.index, value.end_mark.index
        if start < key.end_mark.index or source[start : start + 1] in "&!":
            continue  # The value is an alias, or has an anchor or a tag.
        if value.style in _YAML_ESCAPERS:
            yield start + 1, end - 1, _YAML_ESCAPERS[value.style]
        elif value.style:  # The prose of a block scalar starts after its header line.
            yield start + len(source[start:end].splitlines()[0]), end, None
        # A blank line would split a plain scalar into segments, which cannot be quoted separately.
        elif not BLANK_LINE.search(source, start, end):
            yield start, end, _quote_yaml_if_needed


def _find_prose_node_pairs(
    node: yaml.Node | None, visited_ids: set[int]
) -> Iterator[tuple[yaml.Node, yaml.ScalarNode]]:
    """Yield the key and scalar value nodes of `_PROSE_KEYS` at any depth, except in `{...}`.

    `visited_ids` collects the `id` of each traversed node, because aliases can form cycles.
    """
    if id(node) in visited_ids or not isinstance(node, yaml.CollectionNode):
        return
    visited_ids.add(id(node))
    for child in node.value:
        key, value = child if isinstance(child, tuple) else (None, child)
        name = key.value.lower() if isinstance(key, yaml.ScalarNode) else ""
        is_prose = name in _PROSE_KEYS and not node.flow_style
        if key and is_prose and isinstance(value, yaml.ScalarNode):
            yield key, value
        yield from _find_prose_node_pairs(value, visited_ids)


def _quote_yaml_if_needed(text: str) -> str:
    """Return `text` as a quoted scalar if a plain scalar would parse to another value."""
    line = collapse_whitespace(text)
    try:
        # Only these characters can open a collection, which could be nested to any depth.
        is_plain = line[:1] not in "[{&!" and yaml.safe_load(f"key: {line}") == {"key": line}
    except yaml.YAMLError, ValueError:
        is_plain = False
    return text if is_plain else json.dumps(line, ensure_ascii=False)


def _find_toml_prose(source: str) -> Iterator[ProseRange]:
    """Yield the values of `_PROSE_KEYS` that precede the first table header."""
    for match in _TOML_TABLE_OR_STRING.finditer(source):
        if not match["key"]:
            return
        if match["key"].lower() in _PROSE_KEYS:
            start, end = match.span("value")
            yield start + 1, end - 1, _TOML_ESCAPERS[source[start]]
