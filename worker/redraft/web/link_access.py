"""The read-only view of a job that a link grants.

The view hides error messages, which are for the operator and can name a host, provider or account.
Error codes and findings are kept, because they are for the text's author. For a job that redacts,
the view hides all text from before the last redacting step, whose number is `redaction_step`.

`redaction_step` is 0 if no step redacts. A link is a signed, expiring credential for reading one
job, and the operator is any authorized caller without a link. A finding is a check's report on a
passage: a notice or a violation.
"""

import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from redraft.client.handles import Job
from redraft.protocol.checks import CheckName
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.events import (
    Action,
    Event,
    Finished,
    RawEvent,
    Retry,
    Revision,
    Started,
    Waiting,
)
from redraft.protocol.reports import JobSummary
from redraft.protocol.requests import Request
from redraft.protocol.results import Notice, Result, ViolationRecord
from redraft.web import link_redaction

_GENERIC_WAIT_REASON = "the service is busy or unavailable"
_GENERIC_ERROR = "an error occurred; its details are visible only to the operator"
_GENERIC_REASONS_BY_CHECK: dict[str, str] = {
    CheckName.LENGTH: "the text exceeds the model's limit, or its edit has an invalid length",
    CheckName.REFUSED: "the model rejected the text",
}
"""Replacements for the reasons that may quote the provider."""


class LinkJobView:
    """The read-only methods of `Job`, with their results filtered for a request with a link."""

    def __init__(self, job: Job) -> None:
        self.id = job.id
        self._job = job

    async def status(self) -> JobSummary:
        """Return the job's status, with a generic wait reason and without the worker's id."""
        summary = await self._job.status()
        detail = summary.detail and _GENERIC_WAIT_REASON
        return summary.model_copy(update={"detail": detail, "worker": None})

    async def request(self) -> dict[str, Any]:
        """Return the submitted fields, without the private fields if the job redacts."""
        fields = await self._job.request()
        if redaction_step := await self._find_last_redaction():
            return link_redaction.filter_request_fields(fields, redaction_step)
        return fields

    async def resolved_request(self) -> Request:
        """Return the request as it is run, without the private fields if the job redacts."""
        request = await self._job.resolved_request()
        if redaction_step := link_redaction.find_last_redaction(request):
            return link_redaction.filter_request(request, redaction_step)
        return request

    async def peek(self) -> Result | None:
        """Return the filtered result without waiting, or None if the job is unfinished."""
        if not (result := await self._job.peek()):
            return None
        if redaction_step := await self._find_last_redaction():
            link_redaction.filter_result(result, redaction_step)
        _hide_errors(result)
        return result

    async def log(self, after: int = 0, limit: int = sys.maxsize) -> list[Event]:
        """Return the visible events among the first `limit` stored events after `seq` `after`."""
        events = await self._job.log(after, limit)
        redaction_step = await self._find_last_redaction()
        return [event for event in events if _filter_event(event, redaction_step)]

    async def raw_events(self, after: int = 0, *, follow: bool = True) -> AsyncGenerator[RawEvent]:
        """Yield the visible stored events after `seq` `after`, then live events if `follow`."""
        redaction_step: int | None = None
        async with aclosing(self._job.raw_events(after, follow=follow)) as raw_events:
            async for raw_event in raw_events:
                # A pipeline's steps are fixed when the job starts, at its first stored event.
                if redaction_step is None and raw_event.seq:
                    redaction_step = await self._find_last_redaction()
                if filtered_event := _filter_raw_event(raw_event, redaction_step or 0):
                    yield filtered_event
                del raw_event, filtered_event  # Release a large event before awaiting the next.

    async def _find_last_redaction(self) -> int:
        """Return the number of the job's last redacting step, or 0 if no step redacts.

        An invalid request returns 0 if the job never started, and otherwise raises InvalidRequest.
        """
        try:
            return link_redaction.find_last_redaction(await self._job.resolved_request())
        except InvalidRequest:
            match await self._job.log(limit=1):
                case [Started()]:  # A later release runs the job, and its steps may redact.
                    raise InvalidRequest("this server cannot parse the job's request") from None
            return 0  # The job never ran, so no event or result has any of its text.


type VisibleJob = Job | LinkJobView
"""A job as the caller may read it: unfiltered for the operator, and filtered for a link."""


def _filter_raw_event(raw_event: RawEvent, redaction_step: int) -> RawEvent | None:
    """Return `raw_event` filtered for a link, or None if the event is hidden."""
    if not (event := raw_event.parse()):  # A type from a later release may contain any text.
        return None if redaction_step else raw_event
    if not _filter_event(event, redaction_step):
        return None
    return raw_event._replace(json=event.model_dump_json())


def _filter_event(event: Event, redaction_step: int) -> bool:
    """Filter `event` in place, and return whether the event is visible through a link."""
    if redaction_step and not link_redaction.filter_event(event, redaction_step):
        return False
    match event:
        case Waiting():
            event.reason = _GENERIC_WAIT_REASON
        case Retry():
            event.reason = _GENERIC_ERROR
        case Action(error=str()):
            event.error = _GENERIC_ERROR
        case Revision():
            _hide_provider_reasons(event.unedited)
        case Finished():
            _hide_errors(event.result)
    return True


def _hide_provider_reasons(findings: Sequence[Notice | ViolationRecord]) -> None:
    """Replace in place each `reason` that may quote the model's provider with a generic reason."""
    for finding in findings:
        finding.reason = _GENERIC_REASONS_BY_CHECK.get(finding.check, finding.reason)


def _hide_errors(result: Result) -> None:
    """Replace the error messages of the job and of its actions in `result`, in place.

    This includes the tool messages that quote an action's error, and providers' reasons.
    """
    _hide_provider_reasons(result.unedited)
    if result.error:
        _hide_provider_reasons(result.error.breaches)
        result.error.message = _GENERIC_ERROR
        result.error.message_parts = None
    history = result.history or []
    for action in result.actions or ():
        if not action.error:
            continue
        for index, message in enumerate(history):
            if message.role == "tool" and action.error in message.content:
                history[index] = replace(message, content=_GENERIC_ERROR)
        action.error = _GENERIC_ERROR
