"""Classifies error responses and connection failures into categories that decide the recovery.

If an action's edit fails, an agent's model reads the error's message. The wording of the messages
is therefore part of a prompt, and is fixed.
"""

import math
import re
from collections.abc import Mapping
from enum import Enum
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from redraft.llm import profiles
from redraft.llm.error_body import ErrorBody, parse_error_body
from redraft.llm.rate_limit_headers import parse_retry_delay
from redraft.protocol.errors import ErrorCode
from redraft.protocol.usage_counters import UsageCounters

_TOKEN_COUNT_PATTERN = re.compile(r"(?<![\w.:/-])\d{4,7}(?![\w-])")
_ROUND_NUMBER_BASE = 1024 * 125
"""A token limit is a multiple of a large power of 2 or 10, so it shares a factor with the base."""
_MIN_LIMIT_ROUNDNESS = 100
_PROXY_HINT = "check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"


class ErrorCategory(Enum):
    """Each value is the `outcome` label of the metric `redraft_calls`."""

    RATE_LIMITED = "rate_limited"
    """The request should be sent again after a delay."""
    NO_CAPACITY = "no_capacity"
    """The flex tier is full. Requests on other tiers are not affected."""
    UNAVAILABLE = "down"
    """Probably no request can succeed until the provider or the operator intervenes."""
    TRANSIENT = "flaky"
    """This request failed, but another attempt may succeed."""
    TOO_LONG = "too_long"
    """The request exceeds the model's context, its output limit or its token rate limit."""
    FATAL = "fatal"
    """The server will never accept this request."""


class ProviderError(Exception):
    """A completion request failed. `code` is the job's error code if the failure ends the job."""

    def __init__(
        self,
        category: ErrorCategory,
        code: ErrorCode,
        message: str,
        retry_after_seconds: float = 0,
        provider_message: str = "",
    ) -> None:
        super().__init__(message)
        self.category = category
        self.code: ErrorCode = code
        self.retry_after_seconds = retry_after_seconds
        self.provider_message = provider_message
        """The message in the provider's response, or the proxy's failure. Otherwise empty."""
        self.status: int | None = None
        """The HTTP status of the error response, if there was one."""
        self.may_be_billed = category is ErrorCategory.TRANSIENT
        """Whether the model may have processed the request before it failed."""
        self.reported_usage: UsageCounters | None = None
        self.is_unexplained_403 = False
        """Whether the cause could be either the API key or the text of this request."""

    @property
    def is_bad_gateway(self) -> bool:
        """Whether the status is 502, which in an outage means that the request reached no model."""
        return self.status == 502


def create_malformed_response_error(description: str) -> ProviderError:
    message = f"the model server sent {description}"
    return ProviderError(ErrorCategory.TRANSIENT, "model_error", message)


def classify_connection_error(error: BaseException, url: str) -> ProviderError:
    """Return an `UNAVAILABLE` error if connecting to `url` failed, and otherwise `TRANSIENT`."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, aiohttp.ClientHttpProxyError):
            return _create_proxy_status_error(cause.status)
        if isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            reason = str(getattr(cause, "os_error", None) or "no answer")
            if isinstance(cause, aiohttp.ClientProxyConnectionError):
                return _create_proxy_error(f"cannot reach the proxy: {reason}", reason)
            host = urlsplit(url).netloc.rpartition("@")[2]
            message = f"cannot reach the model at {host}: {reason}"
            return ProviderError(ErrorCategory.UNAVAILABLE, "model_unreachable", message)
        cause = cause.__cause__
    message = "the model server dropped the connection"
    return ProviderError(ErrorCategory.TRANSIENT, "model_error", message)


def _create_proxy_status_error(status: int) -> ProviderError:
    reason = "requires a username and password" if status == 407 else "refused the connection"
    return _create_proxy_error(f"the proxy {reason} (HTTP {status})", reason)


def _create_proxy_error(summary: str, reason: str) -> ProviderError:
    """Return an `UNAVAILABLE` error for a proxy failure. `reason` is its `provider_message`."""
    message = f"{summary}; {_PROXY_HINT}"
    return ProviderError(
        ErrorCategory.UNAVAILABLE, "model_unreachable", message, provider_message=reason
    )


def find_token_limit(provider_message: str, max_output_tokens: int) -> int | None:
    """Return the token limit that `provider_message` states, if any.

    Vendors word these messages differently, but the limit is always the roundest number in them,
    apart from the request's own `max_output_tokens`.
    """
    token_counts = map(int, _TOKEN_COUNT_PATTERN.findall(provider_message))
    candidates = sorted(count for count in token_counts if count != max_output_tokens)
    limit = max(candidates, key=_measure_roundness, default=None)
    return limit if limit and _measure_roundness(limit) >= _MIN_LIMIT_ROUNDNESS else None


def _measure_roundness(number: int) -> int:
    """Return the largest GCD of `_ROUND_NUMBER_BASE` and an integer within 1 of `number`."""
    return max(math.gcd(number + offset, _ROUND_NUMBER_BASE) for offset in (-1, 0, 1))


def classify_error_response(
    status: int,
    body: Any,
    headers: Mapping[str, str],
    *,
    is_flex: bool = False,
    max_output_tokens: int | None = None,
) -> ProviderError:
    """Return the error for a response. `is_flex` and `max_output_tokens` describe its request.

    `is_flex` is whether it requested the flex service tier, which is cheaper and may be full.
    """
    error_body = parse_error_body(status, body)
    if error_body.status == 407:
        error = _create_proxy_status_error(error_body.status)
    else:
        category, code, summary = _classify_error_body(error_body, is_flex, max_output_tokens)
        message = f"{summary} (HTTP {error_body.status}: {error_body.message})"
        retry_after_seconds = parse_retry_delay(headers, error_body.retry_after)
        error = ProviderError(category, code, message, retry_after_seconds, error_body.message)
    error.status = error_body.status
    if status in profiles.UNBILLED_SERVER_ERROR_STATUSES:
        error.may_be_billed = False
    if error.code == "bad_key" and error_body.status == 403:
        error.is_unexplained_403 = not profiles.INVALID_KEY_PATTERN.search(error_body.full_text)
    return error


def _classify_error_body(
    body: ErrorBody, is_flex: bool, max_output_tokens: int | None
) -> tuple[ErrorCategory, ErrorCode, str]:
    """Return the category, error code and summary of the first rule that matches `body`."""
    status, message, full_text = body.status, body.message, body.full_text
    if body.has_failed_generation:
        return ErrorCategory.TRANSIENT, "model_error", "the model wrote a malformed reply"
    if status == 402 and profiles.IN_FLIGHT_BUDGET_PATTERN.search(full_text):
        return ErrorCategory.RATE_LIMITED, "model_error", "calls in flight reserve all the credit"

    is_rate_limit = status == 429 or "rate_limit" in body.labels
    # The message of an ordinary rate limit error often links to the billing page too.
    if (
        status == 402
        or profiles.NO_CREDIT_PATTERN.search(body.labels if is_rate_limit else full_text)
        or profiles.BUDGET_EXHAUSTED_PATTERN.search(message)
    ):
        return ErrorCategory.UNAVAILABLE, "no_credit", "the provider account has no credit left"
    if is_rate_limit and (status == 413 or profiles.OVER_RATE_LIMIT_PHRASE in message.lower()):
        return ErrorCategory.TOO_LONG, "over_rate_limit", "the call can never fit the token limit"
    if (
        is_flex
        and status in profiles.FLEX_CAPACITY_STATUSES
        and not profiles.RATE_LIMIT_PATTERN.search(message)
    ):
        code: ErrorCode = "model_unreachable" if status == 503 else "model_error"
        return ErrorCategory.NO_CAPACITY, code, "the flex tier has no capacity now"
    if is_rate_limit:
        return ErrorCategory.RATE_LIMITED, "model_error", "the provider's rate limit was reached"

    if (
        status == 413
        or profiles.CONTEXT_OVERFLOW_PATTERN.search(full_text)
        or (status in (400, 422) and _is_output_limit_rejected(message, max_output_tokens))
    ):
        return ErrorCategory.TOO_LONG, "too_long", "the text does not fit the model's context"
    may_be_filtered = status < 500 and status not in (401, 404)
    if may_be_filtered and profiles.CONTENT_FILTER_PATTERN.search(full_text):
        return ErrorCategory.FATAL, "refused", "the provider's content filter refused the text"
    if status in (401, 403) or profiles.INVALID_KEY_PATTERN.search(full_text):
        return ErrorCategory.UNAVAILABLE, "bad_key", "the provider refused the key"
    if status in (404, 405) or profiles.UNKNOWN_MODEL_PATTERN.search(full_text):
        return ErrorCategory.UNAVAILABLE, "model_not_found", "the model was not found"
    if status == 503:
        return ErrorCategory.UNAVAILABLE, "model_unreachable", "the model server is unavailable"
    if status >= 500 or status in (200, 408, 409):
        return ErrorCategory.TRANSIENT, "model_error", "the model server failed"
    return ErrorCategory.FATAL, "model_error", "the model server refused the request"


def _is_output_limit_rejected(provider_message: str, max_output_tokens: int | None) -> bool:
    """Return whether `provider_message` quotes both `max_output_tokens` and a token limit."""
    return bool(
        max_output_tokens
        and str(max_output_tokens) in _TOKEN_COUNT_PATTERN.findall(provider_message)
        and find_token_limit(provider_message, max_output_tokens)
    )
