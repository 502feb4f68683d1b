"""Decodes every format's escapes in one pass, so that `Jos&eacute;` and `Jos%C3%A9` match José."""

import html
import re
from array import array
from bisect import bisect_right
from urllib.parse import unquote

from redraft.formats.registry import JSON, PO
from redraft.text.words import Range

_ESCAPES = (
    r"&#?\w{1,32};"
    r"|%[0-7][\da-fA-F]|%[c-fC-F][\da-fA-F](?:%[89abAB][\da-fA-F]){1,3}"
    r"|(?P<code>\\u[dD][89abAB][\da-fA-F]{2}\\u[\da-fA-F]{4}|\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2})"
    r"|\\'(?P<rtf>[89a-f][\da-f])|\\(?P<literal>[!-/:-@\[-`{-~])"
    r"|(?P<invisible>[\xad\u200b\u2060])"
)
_PATTERNS = {
    # Outside a string literal, the `\t` of `C:\tom` is not a tab.
    "": re.compile(rf"{_ESCAPES}|(?P<space>\\[nrt](?![a-z]))"),
    JSON.name: re.compile(rf"{_ESCAPES}|(?P<space>\\[nrtbf])"),
    PO.name: re.compile(rf'{_ESCAPES}|(?P<space>\\[nrt])|(?P<continuation>"\r?\n")'),
}


class DecodedText:
    """`source` with its escapes decoded, as `text`. `format` selects the rules for backslashes."""

    def __init__(self, source: str, format: str = "") -> None:
        # Offsets in `text` and in `source` at which each run without escapes starts.
        self._text_offsets, self._source_offsets = array("q", [0]), array("q", [0])
        self.text = _PATTERNS.get(format, _PATTERNS[""]).sub(self._replace_escape, source)

    def to_source_range(self, start: int, end: int) -> Range:
        """Map the range `start:end` of `text` to the corresponding range of `source`."""
        return self._to_source_offset(start), self._to_source_offset(end)

    def _to_source_offset(self, offset: int) -> int:
        index = bisect_right(self._text_offsets, offset) - 1
        return self._source_offsets[index] + offset - self._text_offsets[index]

    def _replace_escape(self, match: re.Match[str]) -> str:
        """Return the replacement for the escape `match`, and record the offsets after it."""
        decoded_text = _decode_escape(match)
        if len(decoded_text) > 1:  # Not an escape. A range must never end inside an escape.
            return match[0]
        text_offset = self._text_offsets[-1] + match.start() - self._source_offsets[-1]
        self._text_offsets.append(text_offset + len(decoded_text))
        self._source_offsets.append(match.end())
        return decoded_text


def _decode_escape(match: re.Match[str]) -> str:
    """Return the text that the escape `match` encodes, or "" for an invisible character."""
    match match.lastgroup:
        case "code":
            code_units = match[0].encode().decode("unicode_escape")
            return code_units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case "rtf":
            return bytes.fromhex(match["rtf"]).decode("cp1252", "replace")
        case "literal":
            return match["literal"]
        case "space":
            return "\n"
        case "invisible" | "continuation":
            return ""
    decoded_text = html.unescape(match[0]) if match[0][0] == "&" else unquote(match[0])
    return decoded_text.replace("\xad", "")
