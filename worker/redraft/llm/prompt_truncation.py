"""Detects that a server truncated a prompt to fit its context without reporting an error."""

import math

from redraft.llm.completion import CompletionRequest, CompletionResponse
from redraft.llm.profiles import OLLAMA_RETAINED_PREFIX_TOKENS

_MIN_CHECKED_TOKENS = 500
_MIN_CONTEXT_TOKENS = 2048
_TRUNCATION_RATIO = 0.7
"""Reported input tokens below this fraction of the expected count show a truncation."""
_FULL_CONTEXT_TRUNCATION_RATIO = 2
"""Replaces `_TRUNCATION_RATIO` if a prompt appears to fill Ollama's context exactly."""


class PromptTruncationDetector:
    """Compares the input tokens that one model's server reports with the size of each prompt."""

    def __init__(self) -> None:
        self._max_intact_tokens = 0
        """The size of the longest prompt that was not truncated."""

    def is_prompt_truncated(self, request: CompletionRequest, response: CompletionResponse) -> bool:
        """Return whether `response` reports too few input tokens for the messages of `request`.

        A prompt that was not truncated also updates `_max_intact_tokens`.
        """
        reported_tokens = response.usage.input_tokens
        if reported_tokens < _MIN_CHECKED_TOKENS:
            return False
        word_count = sum(len(message.content.split()) for message in request.messages)
        # A context size is nearly always a power of two.
        excess_tokens = reported_tokens - 2 ** round(math.log2(reported_tokens))
        is_at_context_size = (
            -1 <= excess_tokens <= OLLAMA_RETAINED_PREFIX_TOKENS
            and reported_tokens >= _MIN_CONTEXT_TOKENS - 1
        )
        # Every word takes at least one token. Away from a context size, require a clear margin.
        min_tokens = word_count if is_at_context_size else _TRUNCATION_RATIO * word_count
        is_truncated = reported_tokens < min_tokens
        if response.is_from_ollama and is_at_context_size and not is_truncated:
            may_fill_context = excess_tokens <= 0 and reported_tokens >= self._max_intact_tokens
            ratio = _FULL_CONTEXT_TRUNCATION_RATIO if may_fill_context else _TRUNCATION_RATIO
            is_truncated = reported_tokens < ratio * request.input_tokens
        if not is_truncated:
            self._max_intact_tokens = max(self._max_intact_tokens, reported_tokens)
        return is_truncated
