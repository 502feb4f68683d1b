"""Writes placeholders into the parts of a text that have syntax, and keeps that syntax valid.

An edit is `(start, end, placeholder)`: a range of personal data, and its replacement, such as
`[NAME]`.
"""

import json
import re
import tomllib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

lazy import yaml

from redraft.formats.markup.document import Document
from redraft.formats.markup.front_matter import is_nested_too_deeply, match_front_matter
from redraft.formats.po.catalog import Catalog
from redraft.formats.registry import FORMATS, JSON, MARKDOWN, PO
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.formats import AnyFormat
from redraft.text.words import Edit, Range, apply_edits, collapse_whitespace

_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|(-?\d[\d.eE+-]*+)')
_TOML_NUMBER = re.compile(r"^[\w.\"' -]++=[ \t]*+([+-]?\d[\d._]*+)[ \t\r]*+$", re.MULTILINE)
_MAX_LINK_LABEL_LENGTH = 200


class _Syntax(NamedTuple):
    """The functions that write placeholders into one kind of syntax, and verify the result."""

    write_edits: Callable[[str, Sequence[Edit]], str] = apply_edits
    get_structure: Callable[[str], object] = lambda _: None
    """Returns a value that differs if the edits broke the syntax, or made two keys equal."""


def write_placeholders(text: str, format: AnyFormat, edits: Sequence[Edit]) -> str:
    """Apply the sorted `edits`. Skip the front matter or body if its syntax would break."""
    body_syntax = _SYNTAXES.get(format, _Syntax())
    if not (FORMATS[format].has_front_matter and (front_matter := match_front_matter(text))):
        return _apply_valid_edits(text, edits, body_syntax)
    start, end = front_matter.span(2)
    syntax = _SYNTAXES["yaml" if front_matter[1] == "---" else "toml"]
    header = _apply_valid_edits(text[start:end], _slice_edits(edits, start, end), syntax)
    body = _apply_valid_edits(text[end:], _slice_edits(edits, end, len(text)), body_syntax)
    return text[:start] + header + body


def _apply_valid_edits(text: str, edits: Sequence[Edit], syntax: _Syntax) -> str:
    """Apply `edits`, with numbered placeholders if necessary to preserve the structure.

    Returns `text` unchanged if both forms change the result of `syntax.get_structure`.
    """
    if not edits:
        return text
    structure = syntax.get_structure(text)
    for attempt_edits in (edits, _number_placeholders(text, edits)):
        output = syntax.write_edits(text, attempt_edits)
        if syntax.get_structure(output) == structure:
            return output
    return text


def _number_placeholders(text: str, edits: Sequence[Edit]) -> list[Edit]:
    """Return `edits` with a placeholder per distinct value, as `[NAME_2]`, to keep keys unique."""
    numbers_by_placeholder: defaultdict[str, dict[str, int]] = defaultdict(dict)
    numbered_edits = []
    for start, end, placeholder in edits:
        numbers = numbers_by_placeholder[placeholder]
        number = numbers.setdefault(text[start:end], len(numbers) + 1)
        suffix = f"_{number}]" if number > 1 else "]"
        numbered_edits.append((start, end, placeholder[:-1] + suffix))
    return numbered_edits


def _slice_edits(edits: Sequence[Edit], start: int, end: int) -> list[Edit]:
    """Return the `edits` that start in `start:end`, with offsets relative to `start`."""
    range_edits = edits[bisect_left(edits, (start,)) : bisect_left(edits, (end,))]
    return [
        (edit_start - start, min(edit_end, end) - start, placeholder)
        for edit_start, edit_end, placeholder in range_edits
    ]


def _quote_scalars(text: str, edits: Sequence[Edit], scalar_ranges: Iterable[Range]) -> str:
    """Apply `edits`, and convert each of `scalar_ranges` that they change to a quoted string."""
    pieces, offset = list[str](), 0
    for start, end in scalar_ranges:
        if scalar_edits := _slice_edits(edits, start, end):
            value = collapse_whitespace(apply_edits(text[start:end], scalar_edits))
            preceding_text = apply_edits(text[offset:start], _slice_edits(edits, offset, start))
            pieces += preceding_text, json.dumps(value, ensure_ascii=False)
            offset = end
    return "".join([*pieces, apply_edits(text[offset:], _slice_edits(edits, offset, len(text)))])


def _apply_json_edits(text: str, edits: Sequence[Edit]) -> str:
    """Apply `edits`, and quote each JSON number that they change."""
    number_ranges = (token.span() for token in _JSON_TOKEN.finditer(text) if token[3])
    return _quote_scalars(text, edits, number_ranges)


def _count_json_keys(text: str) -> int:
    """Return the number of distinct key strings, at any depth."""
    return len({token[1] for token in _JSON_TOKEN.finditer(text) if token[2]})


def _scan_yaml(text: str) -> list[yaml.Token]:
    """Return the YAML tokens of `text`, or an empty list if it is invalid or nested too deeply."""
    if is_nested_too_deeply(text):
        return []
    try:
        return list(yaml.scan(text, yaml.BaseLoader))
    except yaml.YAMLError:
        return []


def _apply_yaml_edits(text: str, edits: Sequence[Edit]) -> str:
    """Apply `edits`, and quote each plain (unquoted) scalar that they change."""
    scalar_ranges = (
        (token.start_mark.index, token.end_mark.index)
        for token in _scan_yaml(text)
        if isinstance(token, yaml.ScalarToken) and token.plain
        if token.start_mark and token.end_mark
    )
    return _quote_scalars(text, edits, scalar_ranges)


def _get_yaml_structure(text: str) -> object:
    """Return the token types of `text`, and its number of distinct keys."""
    tokens = _scan_yaml(text)
    keys = {
        token.value
        for previous_token, token in pairwise(tokens)
        if isinstance(previous_token, yaml.KeyToken) and isinstance(token, yaml.ScalarToken)
    }
    return [type(token) for token in tokens], len(keys)


def _apply_toml_edits(text: str, edits: Sequence[Edit]) -> str:
    """Apply `edits`, and quote each numeric value that they change."""
    return _quote_scalars(text, edits, (line.span(1) for line in _TOML_NUMBER.finditer(text)))


def _is_valid_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError, RecursionError:
        return False
    return True


def _apply_markdown_edits(text: str, edits: Sequence[Edit]) -> str:
    """Apply `edits`, without the brackets of placeholders that are inside a link's label."""
    return apply_edits(text, _remove_nested_brackets(text, edits))


def _remove_nested_brackets(text: str, edits: Sequence[Edit]) -> Iterator[Edit]:
    """Remove the brackets of each placeholder in a link's label, which cannot contain them."""
    for start, end, placeholder in edits:
        line = text[max(0, start - _MAX_LINK_LABEL_LENGTH) : start].rpartition("\n")[2]
        yield start, end, placeholder[1:-1] if line.rfind("[") > line.rfind("]") else placeholder


def _count_po_keys(text: str) -> int | None:
    """Return the number of distinct message keys, or None if `text` is not a valid catalog."""
    try:
        return len({message.key for message in Catalog(text).messages})
    except InvalidRequest:
        return None


_SYNTAXES = {
    JSON.name: _Syntax(_apply_json_edits, _count_json_keys),
    "yaml": _Syntax(_apply_yaml_edits, _get_yaml_structure),
    "toml": _Syntax(_apply_toml_edits, _is_valid_toml),
    MARKDOWN.name: _Syntax(
        _apply_markdown_edits, lambda text: len(Document(text, MARKDOWN.name).link_labels)
    ),
    PO.name: _Syntax(get_structure=_count_po_keys),
}
