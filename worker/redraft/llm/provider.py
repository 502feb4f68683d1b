"""Sends completion requests to one model. A request that may have been billed is never resent.

Rates are token prices, or None if the price is unknown. Flex is a cheaper, slower service tier,
which a request can ask for and a server may ignore.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import httpx2
import openai
from pydantic_core import from_json, to_json

from redraft.config.models import ModelConfig
from redraft.llm.apis import chat_completions, responses
from redraft.llm.apis.protocol import WireApi
from redraft.llm.apis.usage import copy_usage
from redraft.llm.capabilities import ProviderCapabilities
from redraft.llm.completion import CompletionRequest, CompletionResponse
from redraft.llm.error_body import parse_error_body
from redraft.llm.errors import (
    ErrorCategory,
    ProviderError,
    classify_connection_error,
    classify_error_response,
    create_malformed_response_error,
)
from redraft.llm.output_limits import OutputLimitEstimator
from redraft.llm.prices import ModelPricing, TokenRates
from redraft.llm.profiles import OUTPUT_LIMIT_REACHED_PHRASE, get_host_profile
from redraft.llm.prompt_truncation import PromptTruncationDetector
from redraft.llm.rate_limit_headers import parse_rate_limits
from redraft.llm.transport import ResponseTooLargeError, SdkClient, Transport, max_response_bytes
from redraft.model import Reply, estimate_message_tokens, estimate_tokens
from redraft.protocol.usage_counters import UsageCounters

UNCAPPED_OUTPUT_TOKENS = 128_000
"""The assumed maximum output of a request that has no `max_output_tokens`."""
# Bounds on the size of a response. Each is far above the size of any real token.
_MAX_CHARACTERS_PER_TOKEN = 16
_MAX_JSON_BYTES_PER_TOKEN = 48
_MAX_STREAM_BYTES_PER_TOKEN = 1024
_RESPONSE_OVERHEAD_BYTES = 256 * 1024

_WIRE_APIS: tuple[WireApi, ...] = (chat_completions, responses)
_PARSE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, OverflowError)
_EMPTY_HEADERS = httpx2.Headers()
# The SDK would deep-copy its default for each option that is omitted.
_SDK_OPTIONS: openai.RequestOptions = {
    "params": {},
    "headers": {"X-Stainless-Retry-Count": openai.omit},
    "max_retries": 0,
    "timeout": None,
    "idempotency_key": "unused",  # It is never sent, but the SDK would generate one per request.
    "security": {"bearer_auth": True},
}


@dataclass(slots=True)
class _RawResponse:
    """The part of an HTTP response that has arrived. It stays readable if the request fails."""

    status: int = 200
    headers: httpx2.Headers = field(default_factory=lambda: _EMPTY_HEADERS)
    body: Any = None
    error: Any = None
    has_streamed_text: bool = False

    def read_rate_limits(self) -> dict[str, float]:
        """Return the limits in the `x-ratelimit-*` headers, or an empty dict."""
        headers = [header for header in self.headers.raw if header[0][:6].lower() == b"x-rate"]
        return parse_rate_limits(httpx2.Headers(headers)) if headers else {}


class Provider:
    """The client for one configured model, with the capabilities and limits learned so far."""

    def __init__(self, config: ModelConfig, transport: Transport) -> None:
        self.config = config
        self.host_profile = get_host_profile(config)
        self.capabilities = ProviderCapabilities(config, self.host_profile)
        self.output_limits = OutputLimitEstimator(config, self.host_profile, self.capabilities)
        self.prices = ModelPricing(config)
        self._default_service_tier = ""
        """The tier that bills a request which names none. It is `priority` for some accounts."""
        self._truncation_detector = PromptTruncationDetector()
        self._sdk = SdkClient(config, transport)
        # Given a relative path, the SDK would join it to the base URL for every request.
        base_url = urlsplit(config.base_url)
        self._urls_by_api = {
            api: base_url._replace(path=base_url.path.rstrip("/") + api.PATH).geturl()
            for api in _WIRE_APIS
        }

    def get_expected_rates(self, request: CompletionRequest) -> TokenRates | None:
        """Return the rates for an estimate, assuming flex unless the server has ignored it."""
        assumes_flex = self.capabilities.serves_flex is not False
        return self._get_rates(request, request.input_tokens, assumes_flex=assumes_flex)

    def get_max_rates(
        self, request: CompletionRequest, input_tokens: int | None = None
    ) -> TokenRates | None:
        """Return the rates for an upper bound, assuming flex only if the server has served it.

        `input_tokens` overrides the request's count, by which some models' prices vary.
        """
        input_tokens = input_tokens or request.input_tokens
        assumes_flex = bool(self.capabilities.serves_flex)
        return self._get_rates(request, input_tokens, assumes_flex=assumes_flex)

    def _get_rates(
        self, request: CompletionRequest, input_tokens: int, *, assumes_flex: bool
    ) -> TokenRates | None:
        """Return the rates of the tier that would bill `request`, or else the standard rates."""
        tier = "flex" if assumes_flex and request.is_flex else self._default_service_tier
        return self.prices.get_rates(input_tokens, tier) or self.prices.get_rates(input_tokens)

    async def complete(self, request: CompletionRequest) -> CompletionResponse:
        """Send `request`, and return the response with its usage priced. Raise ProviderError.

        An oversized reply or a truncated prompt is reported in `finish_reason`, and is not raised.
        Missing usage is estimated. The outcome also updates `output_limits` and `capabilities`.
        """
        try:
            response = await self._send_request(request)
        except ProviderError as error:
            self.output_limits.record_error(request, error)
            error.args = (self._redact_api_key(self._format_error_with_hint(error)),)
            error.provider_message = self._redact_api_key(error.provider_message)
            raise
        if len(response.reply.text) > _MAX_CHARACTERS_PER_TOKEN * _get_output_bound(request):
            response.reply, response.finish_reason = Reply(""), "oversized"
        elif (
            self.host_profile.may_truncate_prompts
            and self._truncation_detector.is_prompt_truncated(request, response)
        ):
            response.finish_reason = "prompt_truncated"
        _estimate_missing_usage(request, response)
        response.usage = self.prices.price_response(response)
        reply = response.reply
        reply.models = (self.config.name,)
        # Only an agent's replies are sent back to the model, so others need no echoed data.
        if request.tools and reply.extra:
            reply.extra = reply.extra | {"model": self.config.name}
        else:
            reply.extra = None
        if response.service_tier == "priority":
            self._default_service_tier = response.service_tier
        self.output_limits.record_response(request, response)
        self.capabilities.record_response(request, response)
        return response

    async def _send_request(self, request: CompletionRequest) -> CompletionResponse:
        """Send `request` and parse the response. Convert every failure to `ProviderError`.

        A response over the size limit is instead returned as an empty "oversized" reply. A request
        with a rejected optional field is sent again without it.
        """
        api, request_body = self._build_request_body(request)
        # The operator's and the job's fields are added last, so that they are never dropped.
        full_body = {**request_body, **self.config.extra}
        if request.temperature is not None:
            full_body["temperature"] = request.temperature
        max_response_bytes.set(_get_max_response_bytes(request))
        raw_response = _RawResponse()
        try:
            await self._post_body(api, full_body, request.on_text, raw_response)
            if isinstance(raw_response.body, dict):
                raw_response.error = api.get_error(raw_response.body) or None
            else:
                raw_response.error = raw_response.body or ""
            if raw_response.error is None:
                response = api.parse_response(raw_response.body)
                response.rate_limits = raw_response.read_rate_limits()
                return response
        except openai.APIStatusError as error:
            raw_response.status, raw_response.headers = error.status_code, error.response.headers
            raw_response.error = error.body
            with suppress(ValueError):  # The SDK keeps only the body's `error` field.
                raw_response.body = from_json(error.response.content)
        except (
            openai.APIConnectionError,
            aiohttp.ClientError,
            httpx2.HTTPError,
            ResponseTooLargeError,
        ) as error:
            if isinstance(error.__cause__ or error, ResponseTooLargeError):
                return CompletionResponse(Reply(""), "oversized")
            raise classify_connection_error(error, self.config.base_url) from None
        except openai.APIError as error:  # An error event inside a stream.
            raw_response.error = error.body
        except ProviderError as error:
            raise self._attach_usage(error, api, raw_response) from None
        except _PARSE_ERRORS:
            parse_error = create_malformed_response_error(
                f"something other than a whole reply; check {self.config.url_setting}"
            )
            raise self._attach_usage(parse_error, api, raw_response) from None
        return await self._handle_error_response(request, api, request_body, raw_response)

    async def _handle_error_response(
        self,
        request: CompletionRequest,
        api: WireApi,
        request_body: dict[str, Any],
        raw_response: _RawResponse,
    ) -> CompletionResponse:
        """Raise the error in `raw_response`, with two exceptions.

        An error that reports a truncated reply is returned as that reply. If the error rejects an
        optional field of `request_body`, the request is sent again without that field.
        """
        error_body = parse_error_body(raw_response.status, raw_response.error)
        if error_body.status == 400 and OUTPUT_LIMIT_REACHED_PHRASE in error_body.message.lower():
            usage = _estimate_max_usage(request)
            return CompletionResponse(
                Reply(""), "truncated", usage, reasoning_tokens=usage.output_tokens
            )
        error = classify_error_response(
            raw_response.status,
            raw_response.error,
            raw_response.headers,
            is_flex="service_tier" in request_body,
            max_output_tokens=request.max_output_tokens,
        )
        self._attach_usage(error, api, raw_response)
        if error_body.status in (400, 422) and not error.may_be_billed:
            error_text = error_body.rejected_field_text
            self.capabilities.record_rejection(error_text, request, request_body)
            _, adapted_body = self._build_request_body(request)
            if adapted_body != request_body:
                return await self._send_request(request)
        raise error

    def _attach_usage(
        self, error: ProviderError, api: WireApi, raw_response: _RawResponse
    ) -> ProviderError:
        """Set the billing attributes of `error` from `raw_response`, and return `error`.

        A rate limit or capacity error that may have been billed is recategorized as `TRANSIENT`.
        """
        response = CompletionResponse(Reply(""), "complete")
        with suppress(*_PARSE_ERRORS):
            copy_usage(raw_response.body, api.USAGE_FIELDS, response)
        if response.usage.call_count:
            error.reported_usage = self.prices.price_response(response)
        if error.reported_usage or raw_response.has_streamed_text:
            error.may_be_billed = True
            # Resending after a rate limit uses no attempt, so it is only for unbilled requests.
            if error.category in (ErrorCategory.RATE_LIMITED, ErrorCategory.NO_CAPACITY):
                error.category = ErrorCategory.TRANSIENT
        return error

    def _build_request_body(self, request: CompletionRequest) -> tuple[WireApi, dict[str, Any]]:
        """Return the API to use for `request`, and the body for that API."""
        api: WireApi = chat_completions
        if request.tools and self.capabilities.tools_need_responses_api:
            api = responses
        return api, api.build_request_body(request, self.capabilities)

    async def _post_body(
        self,
        api: WireApi,
        body: dict[str, Any],
        on_text: Callable[[str], None] | None,
        raw_response: _RawResponse,
    ) -> None:
        """Send `body`, and fill in `raw_response` as it arrives. Stream if `on_text` is set."""
        url = self._urls_by_api[api]
        # Passing encoded bytes and reading raw JSON avoids the SDK's costly conversions.
        if on_text is None:
            http_response = await self._sdk.post(
                url, cast_to=httpx2.Response, content=to_json(body), options=_SDK_OPTIONS
            )
            raw_response.headers = http_response.headers
            raw_response.body = from_json(http_response.content)
            return

        def forward_text(text: str) -> None:
            raw_response.has_streamed_text = True
            on_text(text)

        stream = await self._sdk.post(
            url,
            cast_to=object,
            content=to_json(body | {"stream": True}),
            options=_SDK_OPTIONS,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )
        async with stream:
            raw_response.headers = stream.response.headers
            if "event-stream" not in raw_response.headers.get("content-type", ""):
                raw_response.body = from_json(await stream.response.aread())
                return
            assembled_body = await api.assemble_stream(stream, forward_text)
        # The SDK's JSON parser accepts lone surrogates. Reject them now, not when they are stored.
        raw_response.body = from_json(json.dumps(assembled_body))

    def _format_error_with_hint(self, error: ProviderError) -> str:
        """Return the message of `error`, with the settings that the operator should check."""
        config = self.config
        if error.code == "bad_key":
            return f"{error}; check {config.key_setting}"
        if error.code == "model_not_found":
            return (
                f"model {config.model!r} was not found "
                f"(HTTP {error.status}: {error.provider_message}); "
                f"check {config.model_setting} and {config.url_setting}"
            )
        if error.category is ErrorCategory.UNAVAILABLE and not error.provider_message:
            return f"{error}; check {config.url_setting}"
        return str(error)

    def _redact_api_key(self, message: str) -> str:
        return message.replace(self.config.api_key, "[key]") if self.config.api_key else message


def _get_output_bound(request: CompletionRequest) -> int:
    """Return the maximum tokens in a valid reply to `request`.

    Without an output limit, a reply may be as long as the last message, which it edits.
    """
    return request.max_output_tokens or max(
        UNCAPPED_OUTPUT_TOKENS, estimate_message_tokens(request.messages[-1])
    )


def _get_max_response_bytes(request: CompletionRequest) -> int:
    bytes_per_token = _MAX_STREAM_BYTES_PER_TOKEN if request.on_text else _MAX_JSON_BYTES_PER_TOKEN
    return _RESPONSE_OVERHEAD_BYTES + bytes_per_token * _get_output_bound(request)


def _estimate_max_usage(request: CompletionRequest) -> UsageCounters:
    """Return the usage of `request` if its reply used the whole output limit."""
    return UsageCounters(1, request.input_tokens, _get_output_bound(request))


def _estimate_missing_usage(request: CompletionRequest, response: CompletionResponse) -> None:
    """Set `response.usage` and `response.reasoning_tokens` if the server did not report them.

    Text before a `</think>` tag counts as reasoning. An oversized reply counts as its whole limit.
    """
    if response.finish_reason == "oversized":
        if not response.usage.call_count:
            response.usage = _estimate_max_usage(request)
        return
    reply = response.reply
    reasoning_text, closing_tag, visible_text = reply.text.rpartition("</think>")
    if not closing_tag and visible_text.lstrip().startswith("<think>"):
        reasoning_text, visible_text = visible_text, ""
    tool_call_text = "".join(tool_call.name + tool_call.arguments for tool_call in reply.calls)
    visible_tokens = estimate_tokens(visible_text + tool_call_text)
    if not response.reasoning_tokens:
        response.reasoning_tokens = estimate_tokens(reasoning_text) - 1  # 0 for an empty text.
    if not response.usage.call_count:
        output_tokens = visible_tokens + response.reasoning_tokens
        response.usage = UsageCounters(1, request.input_tokens, output_tokens)
    if not response.reasoning_tokens:
        # No tokenizer needs three times the estimate, so any excess is hidden reasoning.
        response.reasoning_tokens = max(0, response.usage.output_tokens - 3 * visible_tokens - 32)
