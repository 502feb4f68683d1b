"""Removes a message's percent escapes and mnemonic before an edit, and restores them after it.

A mnemonic is the access key of a label. It follows a marker character, as in `_Open` or `&Open`.

A `marker` parameter is the catalog's marker character, or "" if the catalog has no mnemonics.
"""

import re
from collections.abc import Sequence

from redraft.formats.markup.message_syntax import INTEGER_MACRO
from redraft.formats.po.messages import Message
from redraft.text.inflection import load_dictionary

_DIRECTIVE = (
    r"%(?:\(\w++\)|\d++\$)?[-+#0']*+[\d*]*+(?:\.[\d*]++)?"
    rf"(?:{INTEGER_MACRO}|(?:hh|ll|[hlLzjt])?[A-Za-z@])"
)
_PERCENT_SEQUENCE = re.compile(rf"%%|{_DIRECTIVE}|%")
_PLACEHOLDER_OR_TAG = re.compile(rf"{_DIRECTIVE}|<[^<>]*+>|\{{[^{{}}]*+\}}")
_PRINTF_FLAG = re.compile(r"(?:c|objc|python|php|perl|javascript|awk|ruby|lua|sh-printf)-format")
_FLAGS_WITHOUT_NUMBERED_ARGUMENTS = frozenset({"python-format", "lua-format"})
_MARKER_BEFORE_WORD = re.compile(r"(?<!\S)([_&])[A-Z][a-z]+(?![\w;])")
_ALPHABETIC_LETTER = re.compile(r"[A-Za-z\u0370-\u052f]")
"""Matches a Latin, Greek or Cyrillic letter."""
_MAX_LABEL_LENGTH = 80


def detect_mnemonic_marker(messages: Sequence[Message]) -> str:
    """Return `_` for GTK's "_Open", `&` for Qt's "&Open", or "" if `messages` use neither."""
    markers = [
        marker
        for message in messages
        for marker in _MARKER_BEFORE_WORD.findall(message.get_text("msgid"))
    ]
    return max("_&", key=markers.count) if markers else ""


def to_model_text(text: str, message: Message, marker: str) -> str:
    """Return `text`, a string of `message`, without its mnemonic and with `%%` as `%`.

    `_Open` becomes `Open`, and an appended `(_O)` is removed. `%%` is replaced only if `message`
    has a printf flag, such as `c-format`.
    """
    if _has_mnemonic(message, marker) and (mnemonic := _find_mnemonic(text, marker)):
        text = text[: mnemonic.start()] + (mnemonic["inline_key"] or "") + text[mnemonic.end() :]
    if _is_printf_format(message):
        return _PERCENT_SEQUENCE.sub(lambda match: match[0].replace("%%", "%"), text)
    return text


def from_model_text(text: str, original_text: str, message: Message, marker: str) -> str:
    """Return `text`, the model's edit, with the mnemonic and `%%` of `original_text` restored."""
    if _is_printf_format(message):
        source_texts = (
            f"{original_text} {message.get_text('msgid')} {message.get_text('msgid_plural')}"
        )
        text = _escape_literal_percent_signs(text, source_texts)
    if (
        _has_mnemonic(message, marker)
        and (mnemonic := _find_mnemonic(original_text, marker))
        and marker not in text
    ):
        return _insert_mnemonic(text, mnemonic["inline_key"] or mnemonic["appended_key"], marker)
    return text


def allows_numbered_arguments(message: Message) -> bool:
    """Return False if `message` has arguments that its format cannot number, as in `%2$s`."""
    has_arguments = "%" in message.get_text("msgid") + message.get_text("msgid_plural")
    return not has_arguments or _FLAGS_WITHOUT_NUMBERED_ARGUMENTS.isdisjoint(message.flags)


def _is_printf_format(message: Message) -> bool:
    return any(map(_PRINTF_FLAG.fullmatch, message.flags))


def _escape_literal_percent_signs(text: str, source_texts: str) -> str:
    """Double each `%` in `text`, except in `%%` and in the conversions of `source_texts`."""
    conversions = {"%", *(sequence[-1] for sequence in _PERCENT_SEQUENCE.findall(source_texts))}

    def escape_percent_sequence(match: re.Match[str]) -> str:
        is_directive = len(match[0]) > 1 and match[0][-1] in conversions
        return match[0] if is_directive else f"%{match[0]}"

    return _PERCENT_SEQUENCE.sub(escape_percent_sequence, text)


def _find_mnemonic(text: str, marker: str) -> re.Match[str] | None:
    """Match `(_O)` or `_O`, if `text` has exactly one `marker`. An entity is not a mnemonic."""
    pattern = rf"\({marker}(?P<appended_key>\w)\)|{marker}(?P<inline_key>[^\W_])(?!\w*+;)"
    return re.search(pattern, text) if text.count(marker) == 1 else None


def _has_mnemonic(message: Message, marker: str) -> bool:
    """Return whether the `msgid` of `message` is a label with a mnemonic.

    A `marker` inside a word is a mnemonic only if the word is English: "De_fault", not "max_size".
    """
    label = message.get_text("msgid")
    if not (marker and len(label) <= _MAX_LABEL_LENGTH and _find_mnemonic(label, marker)):
        return False
    word_match = re.search(rf"([A-Za-z]+){marker}([A-Za-z]+)", label)
    if not word_match:
        return True
    return bool(load_dictionary("en").get_lemma("".join(word_match.groups()).lower()))


def _insert_mnemonic(text: str, access_key: str, marker: str) -> str:
    """Mark `access_key` in `text`, or else the first letter. In other scripts, append `(_K)`."""
    masked_text = _PLACEHOLDER_OR_TAG.sub(lambda match: " " * len(match[0]), text)
    letter_match = re.search(f"(?i){re.escape(access_key)}", masked_text)
    if letter_match := letter_match or _ALPHABETIC_LETTER.search(masked_text):
        return f"{text[: letter_match.start()]}{marker}{text[letter_match.start() :]}"
    label = text.rstrip(".…:： ")
    return f"{label}({marker}{access_key.upper()}){text[len(label) :]}"
