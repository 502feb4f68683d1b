"""Parses PO syntax into messages with source offsets, and formats statements.

polib and Babel are not used, because they do not preserve a file's bytes when writing.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from propcache import cached_property

from redraft.formats.entry_file import LINE

FLAG_PREFIXES = ("#,", "#=")

_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_STATEMENT = re.compile(
    r"\s*+(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\[\d++\])?)?"
    rf"(?P<strings>(?:\s*+{_STRING.pattern})++)\s*+"
)
_BYTE_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[\da-fA-F]{1,2})")
_ESCAPE_SEQUENCE = re.compile(rf"(?:{_BYTE_ESCAPE.pattern})++|\\.")
_CHARACTERS_BY_ESCAPE = {
    f"\\{letter}": character
    for letter, character in zip('ntrabfv"\\', '\n\t\r\a\b\f\v"\\', strict=True)
}
_ESCAPE_TABLE = str.maketrans(
    {character: escape for escape, character in _CHARACTERS_BY_ESCAPE.items()}
)
_FIRST_KEYWORDS = ("msgctxt", "msgid")
_NEXT_KEYWORDS = {
    "": _FIRST_KEYWORDS,
    "msgctxt": ("msgid",),
    "msgid": ("msgstr", "msgid_plural"),
    "msgid_plural": ("msgstr[0]",),
}
"""The keywords that may follow each keyword. "" is the start of a message."""
_MAX_LINE_LENGTH = 79
_MAX_STRING_LENGTH = _MAX_LINE_LENGTH - len('""')
# The remaining text if it fits, or else as many words as fit, or else one long word.
_WRAPPED_STRING = re.compile(
    rf"(?s).{{1,{_MAX_STRING_LENGTH}}}\Z|.{{0,{_MAX_STRING_LENGTH - 1}}} |[^ ]++ ?"
)


class Statement(NamedTuple):
    """A comment line, or a keyword with its strings."""

    text: str
    """The comment, or the concatenated and unescaped strings."""
    start: int
    end: int


@dataclass(eq=False)
class Message:
    """One message of a catalog. Its cached properties must not be read until parsing has ended."""

    start: int
    """The offset of the message's first comment or statement."""
    comments: list[Statement] = field(default_factory=list)
    statements: dict[str, Statement] = field(default_factory=dict)
    """The statements by keyword, in source order."""

    def get_text(self, keyword: str) -> str:
        """Return the text of the statement `keyword`, or "" if there is no such statement."""
        return self.statements[keyword].text if keyword in self.statements else ""

    @property
    def key(self) -> tuple[str, str]:
        """The `msgctxt` and `msgid`, which identify the message in its catalog."""
        return self.get_text("msgctxt"), self.get_text("msgid")

    @property
    def is_header(self) -> bool:
        return not any(self.key)

    @property
    def is_plural(self) -> bool:
        return "msgid_plural" in self.statements

    @cached_property
    def translations(self) -> list[Statement]:
        """The `msgstr` statements."""
        return [
            statement
            for keyword, statement in self.statements.items()
            if keyword.startswith("msgstr")
        ]

    @property
    def end(self) -> int:
        return self.translations[-1].end

    @cached_property
    def flags(self) -> list[str]:
        return [flag for comment in self.comments for flag in parse_flags(comment.text)]

    @property
    def is_fuzzy(self) -> bool:
        return "fuzzy" in self.flags

    @cached_property
    def is_translated(self) -> bool:
        """Whether the message is not fuzzy, and every `msgstr` has text."""
        return not self.is_fuzzy and all(statement.text for statement in self.translations)


def parse_flags(comment: str) -> list[str]:
    """Return the flags of a comment such as `#, fuzzy, c-format`, or [] for any other comment."""
    has_flags = comment.startswith(FLAG_PREFIXES)
    return [flag.strip() for flag in comment[2:].split(",")] if has_flags else []


def parse_messages(
    source: str, content_start: int, build_error: Callable[[int, str], Exception]
) -> list[Message]:
    """Parse `source` from `content_start`. On a syntax error, raise `build_error(offset, text)`.

    The result includes the header, and excludes obsolete (`#~`) messages.
    """
    messages, message, last_keyword = list[Message](), Message(content_start), ""
    # The strings of each multi-line statement. They are joined at the end, in linear time.
    continuations: dict[tuple[Message, str], list[str]] = {}
    for line in LINE.finditer(source, content_start):
        content, (start, end) = line[1].strip(), line.span(1)
        if not content:
            continue
        match = _STATEMENT.fullmatch(content)
        is_valid = (match["keyword"] or last_keyword) if match else content.startswith("#")
        if not is_valid:
            raise build_error(start, 'expected a comment, or a keyword and a "quoted string"')
        keyword = match["keyword"] if match else None
        if last_keyword.startswith("msgstr") and (not match or keyword in _FIRST_KEYWORDS):
            messages.append(message)
            last_keyword = ""
        if not last_keyword and (message.statements or not message.comments):
            message = Message(start)
        if not match:
            message.comments.append(Statement(content, *line.span()))
            if content.startswith("#~") and not last_keyword:
                message = Message(line.end())  # Discard the comments of the obsolete message.
            continue
        text = "".join(map(_unescape_string, _STRING.findall(match["strings"])))
        if not keyword:
            statement = message.statements[last_keyword]
            message.statements[last_keyword] = statement._replace(end=end)
            continuations.setdefault((message, last_keyword), [statement.text]).append(text)
            continue
        expected_keywords = _NEXT_KEYWORDS.get(last_keyword) or (
            "msgid",
            _get_next_plural_keyword(message),
        )
        # No form can follow a singular `msgstr`, and a message has at most 10 plural forms.
        if keyword not in expected_keywords or last_keyword in ("msgstr", "msgstr[9]"):
            raise build_error(start, f"expected {expected_keywords[0]}, but found {keyword}")
        message.statements[keyword] = Statement(text, start, end)
        last_keyword = keyword
    if last_keyword:
        if not last_keyword.startswith("msgstr"):
            offset = message.statements[last_keyword].start
            raise build_error(offset, "the last message has no msgstr")
        messages.append(message)
    for (message, keyword), texts in continuations.items():
        message.statements[keyword] = message.statements[keyword]._replace(text="".join(texts))
    return messages


def _get_next_plural_keyword(message: Message) -> str:
    form_count = sum(keyword.startswith("msgstr") for keyword in message.statements)
    return f"msgstr[{form_count}]"


def _unescape_string(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub(_decode_escape, text) if "\\" in text else text


def _decode_escape(match: re.Match[str]) -> str:
    """Decode one escape, or a run of octal and hex escapes as UTF-8. Keep unknown escapes."""
    sequence = match[0]
    if not _BYTE_ESCAPE.match(sequence):
        return _CHARACTERS_BY_ESCAPE.get(sequence, sequence)
    byte_values = (
        int(digits[1:], 16) if digits[0] == "x" else int(digits, 8)
        for digits in _BYTE_ESCAPE.findall(sequence)
    )
    return bytes(value % 256 for value in byte_values).decode(errors="replace")


def format_statement(keyword: str, text: str, line_ending: str) -> str:
    """Format a statement as gettext does: split after each newline, and wrapped at spaces."""
    lines = [line.translate(_ESCAPE_TABLE) for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
    single_line = f'{keyword} "{"".join(lines)}"'
    if len(lines) <= 1 and len(single_line) <= _MAX_LINE_LENGTH:
        return single_line
    strings = (string for line in lines for string in _WRAPPED_STRING.findall(line))
    return line_ending.join([f'{keyword} ""', *(f'"{string}"' for string in strings)])
