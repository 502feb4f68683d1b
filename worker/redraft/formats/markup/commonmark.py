"""Rewrites a Markdown dialect as CommonMark, so that one parser can read every dialect.

Dialects indent the content of tabs, admonitions and components, which CommonMark would parse as
code. They also put Markdown inside tags, which CommonMark would parse as raw HTML. The rewritten
text is only parsed: the events' offsets are mapped back to the original.
"""

import math
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from redraft.formats.markup.directives import DIRECTIVE_MARKER
from redraft.formats.markup.markdown_events import Event, parse_events

_TAB_WIDTH = 4
_CODE_INDENT_WIDTH = 4
# The groups are the block quote markers, the indentation, the list marker and the content.
_LINE = re.compile(r"((?:[ \t]{0,3}> ?)*+)([ \t]*+)((?:[-*+] |\d++[.)] )?+ *+)([^\n]*+)\n?")
_FENCE = re.compile(r"(?P<delimiter>`{3,}+(?!.*`)|~{3,}+) *+(?P<info>.*+)")
# MyST has directives with prose inside a code fence, and directives with code inside a colon fence.
_MYST_PROSE_DIRECTIVE = re.compile(
    r"\{(?:admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning|figure"
    r"|margin|sidebar|topic|epigraph|dropdown|card|grid[\w-]*|tab-[\w-]+|(?:list-)?table|exercise"
    r"|version\w+|deprecated)\}"
)
_MYST_CODE_COLON_FENCE = re.compile(
    r"(?P<delimiter>:{3,}+) *+\{(?:code[\w-]*|math|mermaid|raw|toctree|eval-rst|\w*include)\}"
)
_INDENTED_PROSE_OPENING = re.compile(r"!!!|\?\?\?|===|</?[A-Z][a-z]")
_DIALECT_SYNTAX = re.compile(rf"{DIRECTIVE_MARKER}|</?[A-Za-z]|/?>|\{{[{{%]")
_UNCLOSED_TAG = re.compile(r"<[A-Za-z](?:[^>]|(?<==)>)*+")
_STRING_OR_ARROW = r""""[^"\n]*+"|(?<==)>"""
# Only the first brace of a line can open an expression, because that extends to the last brace.
_TAG_CONTINUATION = re.compile(
    rf"(?=\s*+[^\s`~])(?:{_STRING_OR_ARROW}|[^{{>\r\n])*+(?:\{{.*\}})?+"
    rf"(?:{_STRING_OR_ARROW}|[^>\r\n])*+>?"
)
_COMMENT_LINE = re.compile(r" {0,3}<!--(?:(?!-->).)*+-->\s*+")
_NESTED_BLOCK_OPENING = re.compile(r"```|~~~|</?[A-Za-z]|\{[{%]")
_TAG_OPENING = re.compile(r"<(?<!\]\(<)(?<!\]: <)")
_NON_ASCII = re.compile(r"[^\x01-\x7f]++")


class _AsciiSubstitutes(dict[int, str]):
    """A lazy table for `str.translate`: "," for punctuation, symbols and spaces, otherwise "x"."""

    def __missing__(self, code_point: int) -> str:
        self[code_point] = "," if unicodedata.category(chr(code_point))[0] in "PSZ" else "x"
        return self[code_point]


_ASCII_SUBSTITUTES = _AsciiSubstitutes()


class _Container(NamedTuple):
    """An open block of a dialect whose content is indented."""

    content_column: int
    dedent_width: int


class _Fence(NamedTuple):
    """An open block that is delimited by a run of backticks, tildes or colons."""

    delimiter: str
    substitute: str
    """The character that replaces each character of `delimiter` in the rewritten text."""


def replace_lone_carriage_returns(text: str) -> str:
    """Replace each CR that is not part of a CRLF with LF. Offsets are preserved."""
    return re.sub(r"\r(?!\n)", "\n", text)


def parse_dialect_events(text: str, start: int) -> Iterator[Event]:
    """Yield the CommonMark events of `text[start:]`, with offsets into `text`.

    Each non-ASCII character is parsed as "x" or ",", so read an event's text from `text`. Tags are
    parsed as text, not as HTML.
    """
    # The parser reports byte offsets, which equal character offsets only in ASCII.
    ascii_text = _NON_ASCII.sub(lambda match: match[0].translate(_ASCII_SUBSTITUTES), text[start:])
    # Parallel lists of corresponding offsets. The mapping is linear between consecutive pairs.
    rewritten_offsets, source_offsets = [0], [start]
    lines, rewritten_length = [], 0
    for line, removed_length in _rewrite_lines(replace_lone_carriage_returns(ascii_text)):
        if removed_length:
            copied_length = rewritten_length - rewritten_offsets[-1]
            source_offsets.append(source_offsets[-1] + copied_length + removed_length)
            rewritten_offsets.append(rewritten_length)
        lines.append(line)
        rewritten_length += len(line)
    rewritten_text = _TAG_OPENING.sub(",", "".join(lines))
    del ascii_text, lines

    def to_source_offset(offset: int, is_end: bool) -> int:
        """Map an offset in `rewritten_text` to `text`. An end precedes any removed indent."""
        index = bisect_right(rewritten_offsets, offset - 1 if is_end else offset) - 1
        return source_offsets[index] + offset - rewritten_offsets[index]

    for event in parse_events(rewritten_text):
        if start or len(rewritten_offsets) > 1:
            event = event._replace(
                start=to_source_offset(event.start, is_end=False),
                end=to_source_offset(event.end, is_end=event.end > event.start),
            )
        yield event


def _rewrite_lines(text: str) -> Iterator[tuple[str, int]]:
    """Yield each line as CommonMark, with the number of removed indentation characters."""
    containers: list[_Container] = []
    fences: list[_Fence] = []
    # The previous non-blank line if it is dialect syntax, and the column of that line's content.
    syntax_line, previous_column = "", 0
    is_in_code = is_in_tag = is_after_blank_line = False
    for line in _LINE.finditer(text):
        if is_in_tag and (attributes_match := _TAG_CONTINUATION.match(line[0])):
            remainder = line[0][attributes_match.end() :]
            is_tag_end = attributes_match[0].endswith(">") and not attributes_match[0].endswith(
                "=>"
            )
            if remainder.strip():
                syntax_line = ""
            elif is_tag_end:
                syntax_line += attributes_match[0][-len("/>") :]
            if is_tag_end or not syntax_line:
                is_in_tag = bool(_UNCLOSED_TAG.fullmatch(syntax_line))
            yield "x" * attributes_match.end() + remainder, 0
            continue
        # A comment is blanked, so that it does not start a paragraph.
        if not is_in_code and _COMMENT_LINE.fullmatch(line[0]):
            yield re.sub(r"[^\r\n]", " ", line[0]), 0
            continue
        quote_markers, indent, list_marker, content = line.groups()
        if not (list_marker or content.strip()):
            is_after_blank_line = True
            yield line[0], 0
            continue
        column = len(indent.expandtabs(_TAB_WIDTH))
        while containers and column < containers[-1].content_column and not is_in_code:
            containers.pop()
        dedent_width = containers[-1].dedent_width if containers else 0
        if (
            not is_in_code
            and column > previous_column
            and _is_container_content(syntax_line, content, is_after_blank_line)
        ):
            dedent_width += column - previous_column
            containers.append(_Container(column, dedent_width))
        content, is_in_code = _rewrite_fence(content, fences, is_in_code)
        # The indentation may include that of a list item, so twice the usual width is allowed.
        is_syntax = (
            not is_in_code
            and column - dedent_width < 2 * _CODE_INDENT_WIDTH
            and _DIALECT_SYNTAX.match(content)
        )
        syntax_line, previous_column = content if is_syntax else "", column + len(list_marker)
        is_in_tag = bool(is_syntax and _UNCLOSED_TAG.fullmatch(content))
        is_after_blank_line = False
        # Only a colon that is followed by a space may start an item of a definition list.
        if content.startswith(":") and content[1:2] != " ":
            content = f"x{content[1:]}"
        removed_length = math.ceil(dedent_width / _TAB_WIDTH) if "\t" in indent else dedent_width
        new_indent, line_ending = indent[removed_length:], text[line.end(4) : line.end()]
        yield (
            f"{quote_markers}{new_indent}{list_marker}{content}{line_ending}",
            len(indent) - len(new_indent),
        )


def _is_container_content(syntax_line: str, content: str, is_after_blank_line: bool) -> bool:
    """Return whether `content`, which is indented under `syntax_line`, is not a code block.

    `syntax_line` is the previous non-blank line if it is dialect syntax, and otherwise "".
    `is_after_blank_line` is whether a blank line separates the two.
    """
    if not syntax_line:
        return False
    is_closed = syntax_line.rstrip().endswith("/>") or "</" in syntax_line
    if _INDENTED_PROSE_OPENING.match(syntax_line) and not is_closed:
        return True
    return not is_after_blank_line or (not is_closed and bool(_NESTED_BLOCK_OPENING.match(content)))


def _rewrite_fence(line: str, fences: list[_Fence], is_in_code: bool) -> tuple[str, bool]:
    """Rewrite the fence in `line`, if any, so that it is a code fence only if it encloses code.

    Return the new line, and whether the next line is code. `fences` is the stack of open fences,
    and is updated in place.
    """
    if fences and line.startswith(fences[-1].delimiter) and not line.rstrip().strip(line[0]):
        return line.replace(line[0], fences.pop().substitute), False
    if is_in_code:
        return line, True
    if fence := _MYST_CODE_COLON_FENCE.match(line):
        is_code, substitute = True, "~"
    elif fence := _FENCE.match(line):
        is_code = not _MYST_PROSE_DIRECTIVE.match(fence["info"])
        substitute = line[0] if is_code else ":"
    else:
        return line, False
    fences.append(_Fence(fence["delimiter"], substitute))
    return line.replace(line[0], substitute, len(fence["delimiter"])), is_code
