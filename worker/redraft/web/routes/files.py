"""The routes that convert a file to a job's text, and an edit of that text back to the file.

The server stores no file. The job's metadata describes the file, and a Word file is uploaded again.

A Word file's job text is a JSON object that maps locations to paragraphs. A redaction is a step
that removes personal data. To complete a redaction is to remove the same data from the rest of the
file. Revision `n` is the job's text after step `n`.
"""

import hashlib
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from redraft.client.files import fetch_revisions
from redraft.client.handles import Job
from redraft.cpu.scheduler import run_cpu_bound
from redraft.files.options import FileOptions
from redraft.files.plan import Output, finalize_output, get_revision_numbers
from redraft.files.redaction import Redaction, find_redacting_steps
from redraft.files.sources.source import Source
from redraft.files.sources.word import estimate_work_size, open_word_source
from redraft.formats.csv import UnknownColumnsError
from redraft.formats.encoding import BinaryFileError, Encoding, TextDecodingError, decode_text
from redraft.formats.registry import DOCX, FORMATS_BY_SUFFIX, TextFormatSpec, parse_entries
from redraft.protocol.errors import InvalidRequest, JobFailed
from redraft.protocol.field_types import StrictModel
from redraft.protocol.formats import AnyFormat, is_document_format
from redraft.protocol.requests import EditRequest
from redraft.protocol.results import Result
from redraft.web.cancellation import cancel_on_disconnect
from redraft.web.context import get_context
from redraft.web.file_metadata import FileMetadata, get_file_metadata, is_paragraph_json
from redraft.web.inputs import describe_form_body, read_form, validate_model
from redraft.web.routes.parameters import ReadableJob

router = APIRouter(prefix="/v1", tags=["files"])

_BINARY_MEDIA_TYPE = "application/octet-stream"


class UploadOptions(StrictModel):
    name: Annotated[str, Field(max_length=1000)]
    encoding: str = "utf-8"


class ParsedUpload(BaseModel):
    """An uploaded file as the `text` and `format` of a job. `columns` is set for a CSV file."""

    model_config = ConfigDict(title="OpenedFile")

    file: FileMetadata
    format: AnyFormat
    text: str
    columns: list[str] = []


class DownloadOptions(StrictModel):
    text: str
    """The job's text, with the changes that the reviewer accepted."""
    clean: bool = False
    """Whether a Word file is written without tracked changes."""


@router.post(
    "/files", name="open_file", openapi_extra=describe_form_body("`name`, and any `encoding`.")
)
async def upload_file(request: Request) -> ParsedUpload:
    """Return a file's text and format. Responds with 415 if the file is in another encoding."""
    content, fields = await read_form(request)
    content, options = content or b"", validate_model(UploadOptions, fields)
    parse_upload = partial(
        _parse_upload, content, options, get_context(request).settings.max_text_bytes
    )
    return await cancel_on_disconnect(
        request, run_cpu_bound(estimate_work_size(content), parse_upload)
    )


def _parse_upload(content: bytes, options: UploadOptions, max_text_bytes: int) -> ParsedUpload:
    """Parse `content` in the format of its name's extension. Raises InvalidRequest if unknown."""
    format_spec = FORMATS_BY_SUFFIX.get(PurePosixPath(options.name).suffix.lower())
    if format_spec is None:
        raise InvalidRequest(
            f"{options.name} has an unsupported file extension (supported: "
            f"{', '.join(FORMATS_BY_SUFFIX)}); paste the file's text instead"
        )
    if isinstance(format_spec, TextFormatSpec):
        return _parse_text_upload(content, options, format_spec.name, max_text_bytes)
    return _parse_word_upload(content, options.name, max_text_bytes)


def _parse_word_upload(content: bytes, name: str, max_text_bytes: int) -> ParsedUpload:
    """Return the paragraphs as a job's text. Raises InvalidRequest if empty or over one job."""
    source = open_word_source(content, FileOptions({}, {}, max_text_bytes))
    part_requests = source.split_entries(source.entries).requests
    if not part_requests:
        raise InvalidRequest(f"{name} has no text to edit")
    if len(part_requests) > 1:
        raise _build_too_long_error(name, max_text_bytes)
    file = FileMetadata(name=name, sha256=hashlib.sha256(content).hexdigest())
    return ParsedUpload(file=file, format=DOCX.job_format, text=part_requests[0]["text"])


def _parse_text_upload(
    content: bytes, options: UploadOptions, format: AnyFormat, max_text_bytes: int
) -> ParsedUpload:
    """Decode a text file. Raises InvalidRequest if it is blank, malformed or too long."""
    name = options.name
    if len(content) > 2 * max_text_bytes + 2:  # UTF-16 takes up to twice the bytes, plus a BOM.
        raise _build_too_long_error(name, max_text_bytes)
    text, encoding = _decode_upload(content, options)
    if len(text.encode()) > max_text_bytes:
        raise _build_too_long_error(name, max_text_bytes)
    if not text.strip():
        raise InvalidRequest(f"{name} has no text to edit")
    file = FileMetadata(name=name, encoding=encoding.name, has_bom=encoding.has_bom)
    return ParsedUpload(
        file=file, format=format, text=text, columns=_list_columns(text, format, name)
    )


def _build_too_long_error(name: str, max_text_bytes: int) -> InvalidRequest:
    return InvalidRequest(
        f"{name} exceeds the limit of {max_text_bytes:,} bytes of text per job; split the file, "
        "or use `redraft edit`"
    )


def _decode_upload(content: bytes, options: UploadOptions) -> tuple[str, Encoding]:
    """Return the text of `content`, and its encoding. Raises HTTP 415 if decoding fails.

    Raises InvalidRequest if the encoding is unknown, or if re-encoding would change the bytes.
    """
    try:
        text, encoding = decode_text(content, options.encoding)
    except LookupError:
        raise InvalidRequest(f"encoding: {options.encoding[:60]!r} is unknown") from None
    except TextDecodingError as error:
        condition = "if it is a text file, " if isinstance(error, BinaryFileError) else ""
        message = f"{options.name} {error}; {condition}select the file's encoding"
        raise HTTPException(415, message) from None
    encoding.check_round_trip(content, text)
    return text, encoding


def _list_columns(text: str, format: AnyFormat, name: str) -> list[str]:
    """Return the columns of a CSV file, or an empty list for another format.

    Raises InvalidRequest for a malformed file of entries, before a job is submitted.
    """
    try:
        if not is_document_format(format):
            parse_entries(text, format, None)
    except UnknownColumnsError as error:  # With no `fields`, the CSV parser reports the columns.
        return error.columns
    except InvalidRequest as error:
        raise InvalidRequest(f"{name}, {error}") from None
    return []


@router.post(
    "/jobs/{job_id}/file",
    response_class=Response,
    openapi_extra=describe_form_body("`text`, and for a Word file any `clean`."),
)
async def write_file(request: Request, job: ReadableJob) -> Response:
    """Return an edit of the job's text as a file, in the format and encoding of the original."""
    if not (file := get_file_metadata(await job.resolved_request())):
        raise InvalidRequest(f"job {job.id!r} was not created from an uploaded file")
    content, fields = await read_form(request)
    options = validate_model(DownloadOptions, fields)
    if file.sha256:
        return await _write_word_file(request, job.id, file, content or b"", options)
    try:
        encoded_text = Encoding(file.encoding, file.has_bom).encode(options.text)
    except LookupError:
        raise InvalidRequest(f"the encoding {file.encoding!r} is unknown") from None
    return Response(encoded_text, media_type=_BINARY_MEDIA_TYPE)


async def _write_word_file(
    request: Request, job_id: str, file: FileMetadata, content: bytes, options: DownloadOptions
) -> Response:
    """Respond with the Word file `content`, with `options.text` as its paragraphs.

    The edits are tracked changes, unless `options.clean` or `file.is_redacted` is set, or the job
    redacts. Raises InvalidRequest if `content` is not the file that was uploaded for the job.
    """
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise InvalidRequest(
            f"the file does not match the uploaded {file.name}; select the original file"
        )
    context = get_context(request)
    # Use the unfiltered job even for a link. Completing a redaction needs the earlier revisions.
    job = context.client.job(job_id)
    job_request = await job.resolved_request()
    assert isinstance(job_request, EditRequest)
    redactions = await _fetch_redactions(job, job_request)
    clean = options.clean or file.is_redacted
    source = open_word_source(content, FileOptions({}, {}, context.settings.max_text_bytes, clean))
    source.request = job_request  # `job_request` is already resolved.
    build_output = partial(
        _build_word_output, source, options.text, redactions, is_already_redacted=file.is_redacted
    )
    work_size = estimate_work_size(content) + len(options.text)
    output = await cancel_on_disconnect(request, run_cpu_bound(work_size, build_output))
    headers = {"Redraft-Unedited": str(len(output.result.unedited))}
    return Response(output.content, headers=headers, media_type=_BINARY_MEDIA_TYPE)


async def _fetch_redactions(job: Job, job_request: EditRequest) -> list[Redaction]:
    """Return the texts before and after each redacting step that `job` has completed."""
    if not (step_numbers := find_redacting_steps(job_request)):
        return []
    texts = {0: job_request.text} | await fetch_revisions(job, get_revision_numbers(job_request))
    return [
        Redaction(DOCX.job_format, texts[number - 1], texts[number])
        for number in step_numbers
        if number in texts
    ]


def _build_word_output(
    source: Source, reviewed_text: str, redactions: list[Redaction], *, is_already_redacted: bool
) -> Output:
    """Write the paragraphs of `reviewed_text` into `source`, and complete any redaction.

    If `is_already_redacted`, the job's own text is the output of an earlier job's redaction.
    """
    if not is_paragraph_json(reviewed_text):
        raise InvalidRequest("text: must be a JSON object of paragraphs for a Word file")
    parts = source.split_entries(source.entries)
    if is_already_redacted:
        earlier_redactions = [
            Redaction(DOCX.job_format, part_request["text"], source.request.text)
            for part_request in parts.requests
        ]
        redactions = earlier_redactions + redactions
    result, texts = Result(status="done"), parts.parse_texts([reviewed_text])
    output = Output(result, source.assemble_output(texts, result), texts, redactions)
    try:
        return finalize_output(source, output, reviewed_text)
    except JobFailed as error:
        raise InvalidRequest(str(error)) from None
