"""The routes for reviewing a job: its request, its resolved plan, and the changes that it made.

Revision `n` is the job's text after edit `n`, and 0 is the original. `seq` numbers a job's stored
events from 1. A notice reports a passage that was left unedited, or whose edit could not be
verified. A link is a signed credential for reading one job.
"""

from contextlib import aclosing
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from redraft.files.redaction import find_redacting_steps
from redraft.formats.registry import PLAIN
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.events import Revision, Started
from redraft.protocol.field_declarations import Affects, Trait
from redraft.protocol.requests import EditRequest, RefineStage, select_request_fields
from redraft.protocol.results import Change, Result
from redraft.text.diffs import compute_changes
from redraft.web.cpu_work import compute_json_response
from redraft.web.file_metadata import FileMetadata, get_file_metadata, is_from_word_file
from redraft.web.link_access import VisibleJob
from redraft.web.review_view import (
    Passage,
    ReviewView,
    build_text_review,
    build_word_review,
    diff_word_paragraphs,
)
from redraft.web.routes.parameters import MAX_SEQ, ReadableJob
from redraft.web.routes.retry_overrides import RetryOverrides

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["jobs"])

_CONTENT_FIELDS = select_request_fields(Affects.INPUT) - select_request_fields(Trait.SHAREABLE)
"""The text, message and state, which a plan's `options` omit."""
_TextEventSeq = Annotated[
    int, Query(ge=1, le=MAX_SEQ, description="The `seq` of `started` or of a revision.")
]


class JobPlan(BaseModel):
    """A job's request with its pipeline applied. An invalid request has only `options`."""

    model_config = ConfigDict(title="Plan")

    options: dict[str, Any]
    """The submitted request, without its text, message or state."""
    steps: list[str] = []
    refine: RefineStage | None = None
    format: str | None = None
    bounds: dict[str, Any] = {}
    file: FileMetadata | None = None
    redacts: bool = False


@router.get("/request")
async def read_request(job: ReadableJob) -> dict[str, Any]:
    """Return the submitted request."""
    return await job.request()


@router.get("/plan")
async def read_plan(job: ReadableJob) -> JobPlan:
    """Return the job's steps, criteria and bounds, with its pipeline applied."""
    plan = JobPlan(options={})
    try:
        fields = await job.request()
        plan.options = {name: fields[name] for name in fields if name not in _CONTENT_FIELDS}
        job_request = await job.resolved_request()
    except InvalidRequest:
        return plan
    plan.bounds = job_request.model_dump(include=set(RetryOverrides.model_fields))
    plan.file = get_file_metadata(job_request)
    if isinstance(job_request, EditRequest):
        steps, plan.refine = job_request.get_stages()
        plan.steps = [step.use or step.instruction for step in steps]
        plan.format = job_request.format
        plan.redacts = bool(find_redacting_steps(job_request))
    return plan


@router.get("/diff", name="compare", response_model=list[Change])
async def diff_texts(
    request: Request, job: ReadableJob, before: _TextEventSeq, after: _TextEventSeq
) -> Response:
    """Return the word-level changes between the texts of two events."""
    texts = await _read_event_text(job, before), await _read_event_text(job, after)
    return await compute_json_response(
        request, sum(map(len, texts)), partial(compute_changes, *texts)
    )


@router.get("/diff/paragraphs", name="compare_paragraphs", response_model=list[Passage])
async def diff_paragraphs(
    request: Request, job: ReadableJob, before: _TextEventSeq, after: _TextEventSeq
) -> Response:
    """Return the changes in each paragraph, for a job whose text came from a Word file."""
    if not is_from_word_file(await job.resolved_request()):
        raise InvalidRequest(f"job {job.id!r} was not created from an uploaded Word file")
    texts = await _read_event_text(job, before), await _read_event_text(job, after)
    return await compute_json_response(
        request, sum(map(len, texts)), partial(diff_word_paragraphs, *texts)
    )


async def _read_event_text(job: VisibleJob, seq: int) -> str:
    """Return the text of the `started` or `revision` event `seq`. Raises InvalidRequest if none."""
    match await job.log(seq - 1, limit=1):
        case [Revision(text=text)]:
            return text
        case [Started() as started_event] if started_event.text is not None:
            return started_event.text
    raise InvalidRequest(f"event {seq} of job {job.id!r} has no text")


@router.get("/proof", name="read_proof", response_model=ReviewView)
async def read_review_view(request: Request, job: ReadableJob) -> Response:
    """Return a done job's changes to its original text, and each notice's range in that text."""
    job_request, result = await job.resolved_request(), await job.peek()
    if not (result and result.status == "done"):
        raise InvalidRequest(f"job {job.id!r} is not done, so it has no result to review")
    texts = await _read_review_texts(job, result, is_edit=isinstance(job_request, EditRequest))
    if not texts:
        raise InvalidRequest(f"job {job.id!r} has no input text to compare its result with")
    if not isinstance(job_request, EditRequest):
        build_view = partial(build_text_review, texts, result, PLAIN.name, None)
    elif is_from_word_file(job_request):
        build_view = partial(build_word_review, texts[0], result)
    else:
        build_view = partial(
            build_text_review, texts, result, job_request.format, job_request.fields
        )
    return await compute_json_response(request, sum(map(len, texts.values())), build_view)


async def _read_review_texts(job: VisibleJob, result: Result, *, is_edit: bool) -> dict[int, str]:
    """Return the original text, the last revision and each revision with a notice, by number.

    `is_edit` is False for an agent job, for which the mapping is empty if its request has no text.
    If a link hides an edit job's original, the first visible revision is also number 0.
    """
    needed_numbers = {0, *(notice.step for notice in (*result.unedited, *result.doubts))}
    texts: dict[int, str] = {}
    async with aclosing(job.raw_events(follow=False)) as raw_events:
        async for raw_event in raw_events:
            event = raw_event.parse()
            if isinstance(event, Started) and event.text is not None:
                texts[0] = event.text
            elif isinstance(event, Revision) and (texts or is_edit):
                texts.setdefault(0, event.text)  # A link shows no text from before a redaction.
                texts = {number: texts[number] for number in texts if number in needed_numbers}
                texts[event.n] = event.text
    return texts
