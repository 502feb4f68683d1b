"""The openai SDK client and its HTTP transport, without unnecessary per-request work."""

from collections.abc import AsyncIterator
from contextvars import ContextVar
from functools import cached_property, lru_cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
import openai

from redraft.config.models import ModelConfig

_CONNECT_TIMEOUT_SECONDS = 10
_KEEPALIVE_SECONDS = 4
_BASIC_HEADER_NAMES = ("Accept", "Content-Type", "User-Agent")
_parse_url = lru_cache(maxsize=64)(httpx2.URL)
max_response_bytes: ContextVar[int] = ContextVar("max_response_bytes")
"""The size limit for the response to this task's request. The SDK has no parameter to pass it."""


class ResponseTooLargeError(Exception):
    """The response body exceeded `max_response_bytes`, and was not read completely."""


class SdkClient(openai.AsyncOpenAI):
    """The SDK client for one model, with no retries and no telemetry headers."""

    def __init__(self, config: ModelConfig, transport: Transport) -> None:
        self._sends_environment_headers = config.sends_environment_headers
        super().__init__(
            api_key=config.api_key or "none",  # The SDK requires a key even for a local server.
            base_url=config.base_url.partition("?")[0],
            max_retries=0,
            http_client=transport,
        )

    @property
    def user_agent(self) -> str:
        """The `User-Agent` header, which the SDK would derive from the name of this class."""
        return f"Sdk/Python {openai.__version__}"

    @cached_property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK's headers without telemetry, which is unused and costs CPU in three libraries."""
        headers = super().default_headers
        if not self._sends_environment_headers:
            return {**{name: headers[name] for name in _BASIC_HEADER_NAMES}, **self.auth_headers}
        return {
            name: value
            for name, value in headers.items()
            if isinstance(value, str) and not name.startswith("X-Stainless")
        }


class _SizeLimitedStream(httpx2.AsyncByteStream):
    """A decompressed response body. Reading past `max_response_bytes` raises an error."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        remaining_bytes = max_response_bytes.get()
        while chunk := await self._response.content.readany():
            remaining_bytes -= len(chunk)
            if remaining_bytes < 0:
                raise ResponseTooLargeError
            yield chunk

    async def aclose(self) -> None:
        self._response.release()


class Transport(httpx2.AsyncClient):
    """The httpx methods that the SDK calls, implemented directly on aiohttp for one base URL.

    The SDK's own aiohttp client uses every layer of httpx, which costs a fifth of a job's CPU.
    """

    def __init__(self, base_url: str) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False)
        self._server_url = _parse_url(base_url)
        proxies = {} if proxy_bypass(self._server_url.netloc.decode()) else getproxies()
        proxy = proxies.get(self._server_url.scheme) or proxies.get("all")
        self._proxy_url = f"http://{proxy}" if proxy and "://" not in proxy else proxy

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        # Loading the CA certificates is slow, so skip it if the connection does not use TLS.
        is_plain_http = self._server_url.scheme == "http" and not self._proxy_url
        # The caller limits the number of concurrent requests and the duration of each.
        connector = aiohttp.TCPConnector(
            limit=0,
            keepalive_timeout=_KEEPALIVE_SECONDS,
            ssl=is_plain_http or httpx2.create_ssl_context(),
        )
        return aiohttp.ClientSession(
            connector=connector,
            proxy=self._proxy_url,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT_SECONDS),
        )

    def build_request(self, method: str, url: httpx2.URL | str, **options: Any) -> httpx2.Request:
        """Return a request without httpx's defaults. The SDK passes a full URL and every header."""
        return httpx2.Request(
            method, _parse_url(str(url)), headers=options["headers"], content=options["content"]
        )

    async def send(
        self, request: httpx2.Request, *, stream: bool = False, **_: Any
    ) -> httpx2.Response:
        """POST `request` with aiohttp. Unless `stream` is set, read the whole response body."""
        # aiohttp sets Host for each redirect, and Authorization from credentials in the URL.
        omitted_names = ("host", "authorization") if self._server_url.userinfo else ("host",)
        request_headers = [
            header for header in request.headers.multi_items() if header[0] not in omitted_names
        ]
        response = await self._session.post(
            str(request.url), headers=request_headers, data=request.content
        )
        # aiohttp decompresses the body, so httpx must not do that again.
        headers = [
            header for header in response.raw_headers if header[0].lower() != b"content-encoding"
        ]
        body = _SizeLimitedStream(response)
        if stream:
            return httpx2.Response(response.status, headers=headers, stream=body, request=request)
        try:
            content = b"".join([chunk async for chunk in body])
        finally:
            response.release()
        return httpx2.Response(response.status, headers=headers, content=content, request=request)

    async def aclose(self) -> None:
        await self._session.close()
