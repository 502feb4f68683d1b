"""Filters a job's request, events and result, so that a link shows no text that was redacted.

`redaction_step` is the number of the job's last redacting step. Its revision is the first shown.

Steps are numbered from 1, and revision `n` is the text after step `n`. A link is a signed
credential for reading one job. Private fields are those that contain or may quote the job's text. A
notice reports a passage that was left unedited, or whose edit could not be verified.
"""

from pathlib import PurePosixPath
from typing import Any

from redraft.files.redaction import find_redacting_steps
from redraft.protocol.events import Event, Finished, Revision, Started
from redraft.protocol.presets import REDACT_PRESET
from redraft.protocol.requests import REQUEST_CLASSES, FoldRequest, Request
from redraft.protocol.results import Notice, Result, ViolationRecord
from redraft.web.file_metadata import FILE_METADATA_KEY

_HIDDEN_STEP = "a step before the redaction"
_HIDDEN_REASON = "the redaction may be incomplete; the location is visible only to the operator"


def find_last_redaction(request: Request) -> int:
    """Return the number of the last step that redacts, or 0 if no step redacts."""
    if not isinstance(request, FoldRequest):
        return 0
    return max(find_redacting_steps(request), default=0)


def filter_request_fields(fields: dict[str, Any], redaction_step: int) -> dict[str, Any]:
    """Return `fields` without private fields, and with steps before `redaction_step` masked.

    The redacting step's own instruction is replaced by the plain preset, and the name of any
    uploaded file by a generic name. `fields` is not mutated.
    """
    # `fields` are unresolved, and may belong to a refine request with a redacting pipeline.
    private_names = frozenset[str]().union(
        *(request_class.select_private_fields() for request_class in REQUEST_CLASSES.values())
    )
    visible_fields = {name: value for name, value in fields.items() if name not in private_names}
    if steps := visible_fields.get("steps"):
        visible_fields["steps"] = [
            *[_HIDDEN_STEP] * (redaction_step - 1),
            REDACT_PRESET,
            *steps[redaction_step:],
        ]
    if metadata := visible_fields.get("metadata"):
        visible_fields["metadata"] = _filter_metadata(metadata)
    return visible_fields


def filter_request(request: Request, redaction_step: int) -> Request:
    """Return `request` filtered by `filter_request_fields`, with a placeholder as `text`."""
    fields = filter_request_fields(request.model_dump(exclude_unset=True), redaction_step)
    return type(request).model_validate(fields | {"text": "{}"})  # Valid as a Word file's text.


def filter_event(event: Event, redaction_step: int) -> bool:
    """Filter `event` in place, and return whether the event is visible through a link."""
    match event:
        case Started():
            event.request = filter_request_fields(event.request, redaction_step)
        case Revision() if event.n < redaction_step:
            return False
        case Revision():
            event.unedited = _filter_notices(event.unedited, redaction_step)
            event.doubts = _filter_notices(event.doubts, redaction_step)
        case Finished():
            filter_result(event.result, redaction_step)
    return True


def filter_result(result: Result, redaction_step: int) -> None:
    """Filter `result` in place. Its `changes` and `breaches` would quote the original."""
    result.changes = result.offset_unit = None
    result.metadata = _filter_metadata(result.metadata)
    result.unedited = _filter_notices(result.unedited, redaction_step)
    result.doubts = _filter_notices(result.doubts, redaction_step)
    if result.error:
        check_names = dict.fromkeys(violation.check for violation in result.error.breaches)
        result.error.breaches = [
            ViolationRecord(check=check, reason=_HIDDEN_REASON) for check in check_names
        ]


def _filter_notices(notices: list[Notice], redaction_step: int) -> list[Notice]:
    """Return `notices` without earlier steps, and with only check names for `redaction_step`.

    The notices of `redaction_step` may quote its input, or a rejected reply.
    """
    check_names = dict.fromkeys(notice.check for notice in notices if notice.step == redaction_step)
    return [
        *(
            Notice(step=redaction_step, text="", check=name, reason=_HIDDEN_REASON)
            for name in check_names
        ),
        *(notice for notice in notices if notice.step > redaction_step),
    ]


def _filter_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return `metadata` with a generic file name, as the uploaded name may identify a person."""
    file_metadata = metadata.get(FILE_METADATA_KEY)
    if not (isinstance(file_metadata, dict) and isinstance(file_metadata.get("name"), str)):
        return metadata
    generic_name = f"redacted{PurePosixPath(file_metadata['name']).suffix}"
    return metadata | {FILE_METADATA_KEY: file_metadata | {"name": generic_name}}
