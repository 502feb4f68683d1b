"""The description of an uploaded file, which the web page stores in its job's metadata."""

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from redraft.protocol.requests import EditRequest, Request

FILE_METADATA_KEY = "redraft_file"
_PARAGRAPHS_ADAPTER = TypeAdapter(dict[str, str])


class FileMetadata(BaseModel):
    """The source file of a job's text, as stored in the job's metadata under `redraft_file`."""

    model_config = ConfigDict(title="SentFile")

    name: str
    encoding: str = "utf-8"
    has_bom: bool = False
    sha256: str | None = None
    """The digest of a Word file's content, or None for every other format."""
    is_redacted: bool = False
    """Whether an earlier job redacted the file, so that no tracked change may keep the original."""


def get_file_metadata(request: Request) -> FileMetadata | None:
    """Return the file's description from `request.metadata`, or None if absent or invalid.

    Any producer can write metadata, so a description that does not match the request is ignored.
    """
    if not (isinstance(request, EditRequest) and FILE_METADATA_KEY in request.metadata):
        return None
    try:
        file_metadata = FileMetadata.model_validate(request.metadata[FILE_METADATA_KEY])
    except ValidationError:
        return None
    return None if file_metadata.sha256 and not is_paragraph_json(request.text) else file_metadata


def is_from_word_file(request: Request) -> bool:
    file_metadata = get_file_metadata(request)
    return bool(file_metadata and file_metadata.sha256)


def is_paragraph_json(text: str) -> bool:
    """Return whether `text` is a JSON object of strings, as the job text of a Word file is."""
    try:
        _PARAGRAPHS_ADAPTER.validate_json(text)
    except ValidationError:
        return False
    return True
