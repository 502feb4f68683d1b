"""The parameter types and dependencies that several modules of routes share."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, HTTPException, Path, Request
from pydantic import AfterValidator

from redraft.web.context import get_context
from redraft.web.link_access import LinkJobView, VisibleJob

MAX_WAIT_SECONDS = 300
MAX_SEQ = 10**9

PathName = Annotated[str, Path(description="Percent-encoded."), AfterValidator(unquote)]
"""An id or a name in the path. The validator decodes it, as `AuthMiddleware` does not."""
IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key", description="The job's id.")]


async def _get_visible_job(request: Request, job_id: PathName) -> VisibleJob:
    """Return the job, or its filtered view if the request has a signed `link` parameter.

    `AuthMiddleware` has verified the signature. Raises HTTP 403 if the link was created for an
    earlier job with the same id.
    """
    context = get_context(request)
    job = context.client.job(job_id)
    if not (link := request.query_params.get("link")):
        return job
    if not await context.link_signer.is_link_for_job(link, job):
        raise HTTPException(403, "the link is for an earlier job with this id")
    return LinkJobView(job)


ReadableJob = Annotated[VisibleJob, Depends(_get_visible_job)]
"""The job in the path, filtered if the request has a link. Required in every route for links."""
