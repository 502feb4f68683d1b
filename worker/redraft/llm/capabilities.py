"""Tracks which request fields one model accepts.

`profiles.py` defines the initial state. Responses and rejected requests then correct it, for the
lifetime of the process.

A family is the set of request conventions that a vendor's models share. The flex tier is a cheaper,
slower service tier. A routine request is one that gains too little from reasoning to pay for it.
"""

import re
from typing import Any

from redraft.config.models import ModelConfig
from redraft.llm import profiles
from redraft.llm.completion import CompletionRequest, CompletionResponse
from redraft.model import estimate_tokens


class ProviderCapabilities:
    """Decides which optional fields, reasoning effort and API one model's requests use."""

    def __init__(self, config: ModelConfig, host: profiles.HostProfile) -> None:
        self.config = config
        self.family = (
            host.family or profiles.find_family_profile(config.model) or profiles.GENERIC_FAMILY
        )
        self.tools_need_responses_api = config.tool_api == "responses" or (
            config.tool_api == "auto" and host.tools_need_responses_api
        )
        self.requires_reasoning_content = False
        """Whether every assistant message in a request must have `reasoning_content`."""
        self.accepts_reasoning_content = True
        self.serves_flex: bool | None = None
        """Whether the last request for the flex tier was served on it. None if none was sent."""
        self.rejected_optional_fields: set[str] = set()
        """Keys of `profiles.OPTIONAL_FIELD_PATTERNS`."""
        self._accepts_max_completion_tokens = True
        self._rejected_efforts: set[str] = set()

    @property
    def output_limit_field(self) -> str:
        """The name of the output limit in a Chat Completions request."""
        if self.family.uses_max_completion_tokens and self._accepts_max_completion_tokens:
            return "max_completion_tokens"
        return "max_tokens"

    def get_reasoning_effort(self, request: CompletionRequest) -> str | None:
        """Return the reasoning effort to send with `request`, or None for the model's default.

        A configured effort always applies. Otherwise a model that reasons by default gets "none"
        with tools on Chat Completions, and its lowest accepted effort if `request` is routine or
        sets a temperature.
        """
        if self.config.reasoning_effort or not self.family.reasons_by_default:
            return self.config.reasoning_effort
        # Tools on Chat Completions, and a temperature, are accepted only without reasoning.
        if request.tools and not self.tools_need_responses_api:
            return None if "none" in self._rejected_efforts else "none"
        if request.is_routine or request.temperature is not None:
            for effort in profiles.LOW_REASONING_EFFORTS:
                if effort not in self._rejected_efforts:
                    return effort
        return None

    def is_likely_to_reason(self, request: CompletionRequest) -> bool:
        if effort := self.get_reasoning_effort(request):
            return effort != "none"
        # A model that rejects even the effort "low" is not a reasoning model.
        return self.family.reasons_by_default and "low" not in self._rejected_efforts

    def may_defer_request(self, request: CompletionRequest) -> bool:
        """Return whether the server may queue `request` on its flex tier for many minutes."""
        if not request.is_flex:
            return False
        return self.family.has_flex_tier if self.serves_flex is None else self.serves_flex

    def can_cache_prefix(self, request: CompletionRequest) -> bool:
        """Return whether `request` should have a cache breakpoint after its cached prefix."""
        if not (self.family.has_explicit_prompt_cache and request.cached_prefix_length):
            return False
        if "prompt_cache_options" in self.rejected_optional_fields:
            return False
        prefix_tokens = request.tool_tokens + estimate_tokens(request.cached_prefix)
        return prefix_tokens >= profiles.MIN_CACHEABLE_TOKENS

    def record_response(self, request: CompletionRequest, response: CompletionResponse) -> None:
        """Learn the model's family, which a configured alias hides, and its service tier."""
        if self.family is profiles.GENERIC_FAMILY:
            self.family = profiles.find_family_profile(response.model) or self.family
        if request.is_flex:
            self.serves_flex = response.service_tier == "flex"

    def record_rejection(
        self, error_text: str, request: CompletionRequest, request_body: dict[str, Any]
    ) -> None:
        """Learn from `error_text` which field of `request_body` the server does not accept.

        A field that the job or the operator has set is never dropped.
        """
        error_text = error_text.lower()
        effort = request_body.get("reasoning_effort")
        effort = effort or request_body.get("reasoning", {}).get("effort")
        has_chat_tools = bool(request.tools) and "messages" in request_body
        mentions_effort = profiles.REASONING_EFFORT_PATTERN.search(error_text)
        is_unsupported = profiles.UNSUPPORTED_FIELD_PATTERN.search(error_text)
        mentioned_fields = {
            field_name
            for field_name, pattern in profiles.OPTIONAL_FIELD_PATTERNS.items()
            if re.search(pattern, error_text)
        }

        if "max_completion_tokens" in error_text and is_unsupported:
            self._record_output_limit_field_rejection(request_body)
        elif has_chat_tools and "tools" in error_text and mentions_effort:
            self._record_tools_with_reasoning_rejection(request, effort)
        elif effort and not self.config.reasoning_effort and mentions_effort:
            self._record_effort_rejection(error_text, effort)
        elif request.tools and "reasoning_content" in error_text:
            if profiles.MISSING_FIELD_PATTERN.search(error_text):
                self.requires_reasoning_content = True
            else:
                self.accepts_reasoning_content = False
        elif request.temperature is not None and "temperature" in mentioned_fields:
            if profiles.OPENAI_TEMPERATURE_PATTERN.search(error_text):
                self.family = profiles.OPENAI_FAMILY
        else:
            self.rejected_optional_fields |= mentioned_fields & request_body.keys()
        if "service_tier" in self.rejected_optional_fields:
            self.serves_flex = False

    def _record_output_limit_field_rejection(self, request_body: dict[str, Any]) -> None:
        """Switch to whichever of `max_tokens` and `max_completion_tokens` was not sent."""
        if "max_tokens" in request_body:
            self.family = profiles.OPENAI_FAMILY
        if "max_completion_tokens" in request_body:
            self._accepts_max_completion_tokens = False

    def _record_tools_with_reasoning_rejection(
        self, request: CompletionRequest, sent_effort: str | None
    ) -> None:
        """Select `OPENAI_FAMILY`, which sends the reasoning effort "none" with tools.

        If `sent_effort` was rejected too, or "none" is unavailable, send tools through the
        Responses API, unless the model's `tool_api` is "chat".
        """
        self.family = profiles.OPENAI_FAMILY
        if sent_effort or self.get_reasoning_effort(request) != "none":
            self.tools_need_responses_api = self.config.tool_api != "chat"

    def _record_effort_rejection(self, error_text: str, sent_effort: str) -> None:
        """Stop sending `sent_effort` if the error names it, and otherwise any effort."""
        if re.search(rf"\b{sent_effort}\b", error_text):
            self._rejected_efforts.add(sent_effort)
        else:
            self._rejected_efforts.update(profiles.LOW_REASONING_EFFORTS)
