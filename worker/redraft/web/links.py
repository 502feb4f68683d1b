"""Signed, expiring links that grant read-only access to one job.

A link is `<expiry in Unix seconds>.<fingerprint of the job's request>.<signature>`.
"""

import hmac
import re
import secrets
import time

from pydantic_core import to_json

from redraft.client.handles import Job
from redraft.protocol.errors import InvalidRequest

_LINK = re.compile(r"(?P<expires_at>[0-9]{1,12})\.(?P<fingerprint>[0-9a-f]{16})\.[0-9a-f]{40}")


class LinkSigner:
    """Signs links with `token`, so that every server with that token accepts the links.

    Without a token, the key is random and links are valid only until the process exits.
    """

    def __init__(self, token: str | None) -> None:
        self._key = (token or secrets.token_hex()).encode()

    async def create_link(self, job: Job, expires_at: int) -> str:
        return self._format_link(job.id, expires_at, await self._compute_fingerprint(job))

    def verify_link(self, link: str, job_id: str) -> int | None:
        """Return the expiry of `link`, or None if it has expired or is not signed for `job_id`.

        The fingerprint is not compared with the stored job. `is_link_for_job` does that.
        """
        if not (match := _LINK.fullmatch(link)):
            return None
        expires_at = int(match["expires_at"])
        expected_link = self._format_link(job_id, expires_at, match["fingerprint"])
        is_authentic = hmac.compare_digest(link, expected_link)
        return expires_at if is_authentic and time.time() < expires_at else None

    async def is_link_for_job(self, link: str, job: Job) -> bool:
        """Return whether the verified `link` is for `job`, and not an earlier job with its id."""
        return link.split(".")[1] == await self._compute_fingerprint(job)

    def _format_link(self, job_id: str, expires_at: int, fingerprint: str) -> str:
        signature = self._compute_hmac(f"link {expires_at} {fingerprint} {job_id}".encode())
        return f"{expires_at}.{fingerprint}.{signature[:40]}"

    async def _compute_fingerprint(self, job: Job) -> str:
        """Return a digest of the job's request, which distinguishes jobs that reuse one id."""
        try:
            request_fields = await job.request()
        except InvalidRequest:
            request_fields = {}
        return self._compute_hmac(to_json(request_fields))[:16]

    def _compute_hmac(self, message: bytes) -> str:
        return hmac.new(self._key, message, "sha256").hexdigest()
