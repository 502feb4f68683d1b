"""Access control: the bearer token, signed links, and same-origin checks on loopback.

A link is the `link` query parameter: a signed, expiring credential for reading one job. The
operator is any authorized caller without a link.
"""

import hmac
import re
from ipaddress import ip_address
from urllib.parse import unquote

from starlette.datastructures import Headers, QueryParams
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from redraft.web.errors import build_error_response
from redraft.web.links import LinkSigner

_PUBLIC_PATH = re.compile(r"/(|static/(?:\w+/)?[\w.]+|healthz|livez|openapi\.json)")
_LINK_PATH = re.compile(
    r"/v1/jobs/(?P<job_id>[^/]+)(?P<suffix>/events|/diff(?:/paragraphs)?|/plan|/proof|/file)?"
)
_SECURITY_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_CORS_HEADERS = [
    (b"access-control-allow-origin", b"*"),
    (b"access-control-allow-headers", b"last-event-id"),
]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class AuthMiddleware:
    """Rejects unauthorized requests, and adds the security headers to every response.

    If `token` is None, a request without a link must have a loopback Host and be same-origin.
    Responses to requests with a link also get CORS headers.

    The ASGI scope is modified. `path` becomes the percent-encoded path. `is_operator` is whether
    the caller may read error details. With a valid link, `link_expires_at` is the link's expiry in
    Unix seconds.
    """

    def __init__(self, app: ASGIApp, token: str | None, link_signer: LinkSigner) -> None:
        self._app = app
        self._token = token
        self._link_signer = link_signer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Routes match the percent-encoded path, so that a job id may contain a slash.
        scope["path"] = scope["raw_path"].decode("latin-1")
        link = QueryParams(scope["query_string"]).get("link") if scope["query_string"] else None
        if link is None:
            scope["is_operator"] = not (self._token and _PUBLIC_PATH.fullmatch(scope["path"]))
            early_response, extra_headers = self._authorize_operator(scope), _SECURITY_HEADERS
        else:
            scope["is_operator"] = False
            early_response = self._authorize_link(scope, link)
            extra_headers = _SECURITY_HEADERS + _CORS_HEADERS

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *extra_headers]
            await send(message)

        await (early_response or self._app)(scope, receive, send_with_headers)

    def _authorize_link(self, scope: Scope, link: str) -> Response | None:
        """Return None if `link` permits the request, or else an error or a preflight response.

        A permitted request gets `link_expires_at` in its `scope`.
        """
        if scope["method"] == "OPTIONS":
            return Response(status_code=204)
        if path_match := _LINK_PATH.fullmatch(scope["path"]):
            allowed_method = "POST" if path_match["suffix"] == "/file" else "GET"
            expires_at = self._link_signer.verify_link(link, unquote(path_match["job_id"]))
            if expires_at and scope["method"] == allowed_method:
                scope["link_expires_at"] = expires_at
                return None
        return build_error_response(403, "the link has expired, or does not permit this request")

    def _authorize_operator(self, scope: Scope) -> Response | None:
        """Return None if a request without a link is permitted, or else the error response."""
        headers, is_public = Headers(scope=scope), _PUBLIC_PATH.fullmatch(scope["path"])
        if self._token:
            scheme, _, credentials = headers.get("authorization", "").partition(" ")
            is_valid_token = hmac.compare_digest(
                credentials.encode("latin-1").strip(), self._token.encode()
            )
            if is_public or (is_valid_token and scheme.lower() == "bearer"):
                return None
            return build_error_response(
                401, "send REDRAFT_TOKEN as `Authorization: Bearer <token>`"
            )
        host = headers.get("host", "")
        if not is_loopback(re.sub(r":\d+\Z", "", host)):  # This prevents DNS rebinding.
            return build_error_response(
                403, "without REDRAFT_TOKEN, the Host header must be a loopback host"
            )
        is_cross_origin = headers.get("origin", f"http://{host}") != f"http://{host}"
        is_from_other_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if is_cross_origin or (is_from_other_site and not is_public):
            return build_error_response(403, "a cross-origin request requires a job's link")
        return None
