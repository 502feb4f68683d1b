"""Decodes the bytes of a text file, and encodes the edited text in the same encoding."""

import codecs
from typing import NamedTuple

import webencodings

from redraft.protocol.errors import InvalidRequest

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class TextDecodingError(InvalidRequest):
    """The bytes are not valid text. The caller prefixes the message with the file's name."""


class BinaryFileError(TextDecodingError):
    """The bytes contain a NUL character."""

    def __init__(self) -> None:
        super().__init__("is a binary file")


class Encoding(NamedTuple):
    """The encoding of an input file, which is also used to write the edited text."""

    name: str
    """A label of the WHATWG Encoding Standard, such as "windows-1252"."""
    has_bom: bool

    def encode(self, text: str) -> bytes:
        """Return `text` as bytes. Raise `InvalidRequest` if a character cannot be encoded."""
        text = self._add_bom(text)
        try:
            return bytes(webencodings.encode(text, self.name))
        except UnicodeEncodeError as error:
            raise InvalidRequest(
                f"the edited text contains {text[error.start]!r}, which {self.name} cannot encode; "
                "save the file as UTF-8"
            ) from None

    def check_round_trip(self, content: bytes, text: str) -> None:
        """Raise `InvalidRequest` unless the decoded `text` encodes to the original `content`.

        Some encodings have two byte sequences for one character.
        """
        if webencodings.encode(self._add_bom(text), self.name, "replace") != content:
            raise InvalidRequest(
                f"decoding and encoding the file as {self.name} would change bytes outside the "
                "edit; save the file as UTF-8"
            )

    def _add_bom(self, text: str) -> str:
        return f"\ufeff{text}" if self.has_bom else text


def decode_text(content: bytes, encoding: str) -> tuple[str, Encoding]:
    """Return the text and its actual encoding. A byte order mark overrides `encoding`.

    Raise `LookupError` if `encoding` is unknown, and `TextDecodingError` if `content` is not text.
    """
    try:
        text, actual_encoding = webencodings.decode(content, encoding, errors="strict")
    except UnicodeDecodeError as error:
        if b"\0" in content:
            raise BinaryFileError from None
        line_number = content.count(b"\n", 0, error.start) + 1
        raise TextDecodingError(
            f"is not valid {error.encoding} at byte {error.start}, in line {line_number}"
        ) from None
    if "\0" in text:
        raise BinaryFileError
    return text, Encoding(actual_encoding.name, content.startswith(_BYTE_ORDER_MARKS))
