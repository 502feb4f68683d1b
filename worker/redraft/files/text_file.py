"""A file's text, and the encoding in which the edited text is written."""

from dataclasses import dataclass

from redraft.files.sources.source import File, UnreadableFileError
from redraft.formats.encoding import BinaryFileError, Encoding, TextDecodingError, decode_text


@dataclass(frozen=True)
class TextFile(File):
    """A file with its decoded text."""

    text: str
    encoding: Encoding

    def encode(self, text: str) -> bytes:
        """Return `text` in this file's encoding.

        Raises InvalidRequest if the encoding cannot represent `text`, or does not reproduce the
        file's original bytes.
        """
        self.encoding.check_round_trip(self.raw_bytes, self.text)
        return self.encoding.encode(text)


def decode_file(file: File, encoding: str | None) -> TextFile:
    """Decode `file` by its byte order mark, or else as `encoding`. Raises UnreadableFileError.

    If `encoding` is None, the default is UTF-8, and the error does not suggest `--encoding`.
    """
    try:
        return TextFile(
            file.path, file.raw_bytes, *decode_text(file.raw_bytes, encoding or "utf-8")
        )
    except LookupError:
        raise UnreadableFileError(
            f"--encoding {encoding} is not a known encoding, such as windows-1252"
        ) from None
    except TextDecodingError as error:
        if not encoding:
            hint = "convert the file to UTF-8 text"
        elif isinstance(error, BinaryFileError):
            hint = "if the file is UTF-16 text, pass --encoding utf-16le"
        else:
            hint = "specify its encoding with --encoding"
        raise UnreadableFileError(f"{file.name} {error}; {hint}") from None
