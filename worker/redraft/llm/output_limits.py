"""Chooses each request's `max_output_tokens`, from one model's earlier responses and errors.

A limit that is too low wastes a reply. A limit that is too high is rejected by a model with a
small context, and some providers count the whole limit against their token rate limit.
"""

import math
import time
from collections import deque

from redraft.config.models import ModelConfig
from redraft.llm.capabilities import ProviderCapabilities
from redraft.llm.completion import CompletionRequest, CompletionResponse
from redraft.llm.errors import ErrorCategory, ProviderError, find_token_limit
from redraft.llm.profiles import REQUESTED_TOKENS_PATTERN, HostProfile

_INITIAL_REASONING_TOKENS = 2048
_MIN_REASONING_TOKENS_AFTER_TRUNCATION = 4096
_MAX_REASONING_TOKENS = 12_000
_REASONING_SAMPLE_SIZE = 64
_SAMPLES_PER_OUTLIER = 20
_MIN_SAMPLES_FOR_OUTLIER = 4
_GROWTH_FACTOR_PER_TRUNCATION = 4
_INPUT_ESTIMATE_MARGIN = 1.05
_LEARNED_LIMIT_TTL_SECONDS = 600
"""Learned limits expire, because an error may be misparsed and a server's context may grow."""


class OutputLimitEstimator:
    """Learns one model's reasoning length and size limits, and derives output limits from them."""

    def __init__(
        self, config: ModelConfig, host: HostProfile, capabilities: ProviderCapabilities
    ) -> None:
        self.rate_limit_counts_max_tokens = host.rate_limit_counts_max_tokens
        """Whether the token rate limit counts the output limit, and not the actual output."""
        self.context_tokens = config.context or math.inf
        """The model's configured `context`, or infinity."""
        self._configured_token_rate_limit = config.tpm
        self._token_rate_limit = config.tpm or math.inf
        self._capabilities = capabilities
        self._learned_context_tokens = self._learned_max_output_tokens = math.inf
        self._learned_limits_expire_at = 0.0
        self._reasoning_samples_by_effort: dict[str | None, deque[int]] = {}
        self._has_reasoned = False
        # Anthropic rejects an output limit that does not cover the configured thinking budget.
        thinking_options = config.extra.get("thinking")
        budget_tokens = (
            thinking_options.get("budget_tokens") if isinstance(thinking_options, dict) else 0
        )
        self._thinking_budget_tokens = budget_tokens if isinstance(budget_tokens, int) else 0

    def get_max_accepted_limit(self, request: CompletionRequest) -> float:
        """Return the highest output limit that the server is likely to accept for `request`.

        The result is infinite if no limit is known, and negative if the prompt alone is too long.
        Learned limits that have expired are reset first.
        """
        if time.monotonic() > self._learned_limits_expire_at:
            self._learned_context_tokens = self._learned_max_output_tokens = math.inf
        max_total_tokens = min(self._learned_context_tokens, self.context_tokens)
        if self.rate_limit_counts_max_tokens:
            max_total_tokens = min(max_total_tokens, self._token_rate_limit)
        remaining_tokens = max_total_tokens - _INPUT_ESTIMATE_MARGIN * request.input_tokens
        return min(self._learned_max_output_tokens, remaining_tokens)

    def get_preferred_limit(
        self,
        request: CompletionRequest,
        expected_tokens: int,
        truncation_count: int = 0,
        *,
        needs_more_reasoning: bool = False,
    ) -> int:
        """Return an output limit that covers reasoning and about `expected_tokens` of reply.

        `truncation_count` is the number of earlier replies to this prompt that were truncated.
        `needs_more_reasoning` at least doubles the allowance for reasoning.
        """
        reasoning_tokens = self._estimate_peak_reasoning_tokens(request)
        if self.rate_limit_counts_max_tokens and self._token_rate_limit < math.inf:
            # Unused output tokens consume the rate limit, so keep the margins small.
            reply_tokens = 1.5 * expected_tokens + 64
        else:
            reply_tokens = 2 * expected_tokens + 256
            reasoning_tokens *= 2
        reasoning_tokens = min(reasoning_tokens, _MAX_REASONING_TOKENS)
        if needs_more_reasoning or (truncation_count and self._has_reasoned):
            reasoning_tokens = max(2 * reasoning_tokens, _MIN_REASONING_TOKENS_AFTER_TRUNCATION)
        limit_tokens = reply_tokens + max(reasoning_tokens, self._thinking_budget_tokens)
        growth_factor: int = _GROWTH_FACTOR_PER_TRUNCATION**truncation_count
        return round(limit_tokens * growth_factor)

    def _estimate_peak_reasoning_tokens(self, request: CompletionRequest) -> float:
        """Return about the 95th percentile of recent reasoning lengths, with a margin."""
        effort = self._capabilities.get_reasoning_effort(request)
        samples = sorted(self._reasoning_samples_by_effort.get(effort, ()))
        if not samples:
            is_likely_to_reason = self._capabilities.is_likely_to_reason(request)
            return _INITIAL_REASONING_TOKENS if is_likely_to_reason else 0
        # Skip the highest samples, so that one long outlier does not raise every later limit.
        outlier_count = 1 + (len(samples) - _MIN_SAMPLES_FOR_OUTLIER) // _SAMPLES_PER_OUTLIER
        # A small sample underestimates the peak, so its margin is larger.
        return samples[-1 - outlier_count] * (1.2 + 2 / len(samples))

    def clamp_limit(self, request: CompletionRequest, preferred_limit: int, min_limit: int) -> int:
        """Lower `preferred_limit` to what the server accepts, but not below `min_limit`.

        The size of the prompt is only an estimate, so the server decides whether `min_limit` fits.
        """
        return max(min_limit, int(min(preferred_limit, self.get_max_accepted_limit(request))))

    def get_mean_reasoning_tokens(self, request: CompletionRequest) -> int:
        """Return the mean for recent requests with the same reasoning effort as `request`."""
        effort = self._capabilities.get_reasoning_effort(request)
        samples = self._reasoning_samples_by_effort.get(effort)
        return sum(samples) // len(samples) if samples else 0

    def record_token_rate_limit(self, tokens_per_minute: float) -> None:
        """Use a reported token rate limit, unless the operator has configured `tpm`."""
        self._token_rate_limit = self._configured_token_rate_limit or tokens_per_minute

    def record_response(self, request: CompletionRequest, response: CompletionResponse) -> None:
        """Learn the token rate limit and the length of the model's reasoning from `response`."""
        if "token_limit" in response.rate_limits:
            self.record_token_rate_limit(response.rate_limits["token_limit"])
        self._has_reasoned |= response.reasoning_tokens > 0
        if response.finish_reason == "truncated":  # The full length of its reasoning is unknown.
            return
        effort = self._capabilities.get_reasoning_effort(request)
        if effort not in self._reasoning_samples_by_effort:
            self._reasoning_samples_by_effort[effort] = deque(maxlen=_REASONING_SAMPLE_SIZE)
        self._reasoning_samples_by_effort[effort].append(response.reasoning_tokens)

    def record_error(self, request: CompletionRequest, error: ProviderError) -> None:
        """Learn from `error` how the rate limit counts tokens, or which size limit was exceeded."""
        if not (output_limit := request.max_output_tokens):
            return
        message = error.provider_message.lower()
        is_rate_limit = (
            error.category is ErrorCategory.RATE_LIMITED or error.code == "over_rate_limit"
        )
        if is_rate_limit and "token" in message:
            match = REQUESTED_TOKENS_PATTERN.search(message)
            if not match or int(match[1]) > request.input_tokens + output_limit / 2:
                self.rate_limit_counts_max_tokens = True
        if error.category is not ErrorCategory.TOO_LONG:
            return
        if token_limit := find_token_limit(message, output_limit):
            self._learned_limits_expire_at = time.monotonic() + _LEARNED_LIMIT_TTL_SECONDS
            # If `token_limit` also includes the prompt, the next error will show that.
            if output_limit > token_limit:
                self._learned_max_output_tokens = token_limit - 2
            else:
                self._learned_context_tokens = token_limit
