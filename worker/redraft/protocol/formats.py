"""The names of the formats. `formats/registry.py` has the parser and the properties of each.

The command line imports these types at every start, so they are separate from the request models.
"""

from typing import Literal, TypeGuard, get_args

Format = Literal["markdown", "html", "plain"]
"""A format whose text is one document."""
EntryFormat = Literal["json", "csv", "po", "srt", "vtt"]
"""A format whose text contains entries, each of which is edited separately."""
AnyFormat = Literal[Format, EntryFormat]
"""The `format` of a request."""
FileFormat = Literal[AnyFormat, "docx"]
"""The format of a file. The texts of a binary file are sent in another format."""

DOCUMENT_FORMATS: tuple[Format, ...] = get_args(Format)
FORMATS_WITH_FIELDS: tuple[EntryFormat, ...] = ("json", "csv")
"""The formats in which a request's `fields` can select entries."""
FORMATS_REQUIRING_FIELDS: tuple[EntryFormat, ...] = ("csv",)


def is_document_format(format: FileFormat) -> TypeGuard[Format]:
    """Return whether a text in `format` is one document, as opposed to a list of entries."""
    return format in DOCUMENT_FORMATS
