"""Parses the token counts and billing details of a response, for both wire APIs."""

from typing import Any, NamedTuple

from redraft.llm.completion import CompletionResponse
from redraft.llm.profiles import OLLAMA_FINGERPRINT
from redraft.protocol.usage_counters import UsageCounters

_MAX_PLAUSIBLE_TOKENS = 20_000_000


class UsageFields(NamedTuple):
    """The names that one API uses in the `usage` object of a response."""

    input_tokens: str
    input_details: str
    output_tokens: str
    output_details: str


def copy_usage(body: dict[str, Any], fields: UsageFields, response: CompletionResponse) -> None:
    """Set the token counts of `response`, and the attributes that select its price, from `body`.

    If `body` reports no input tokens, all token counts stay unchanged.
    """
    response.model = str(body.get("model") or "")
    response.service_tier = str(body.get("service_tier") or "")
    response.is_from_ollama = body.get("system_fingerprint") == OLLAMA_FINGERPRINT
    usage = body.get("usage") or {}
    input_tokens = _get_token_count(usage, fields.input_tokens)
    if not input_tokens:
        return

    reported_output_tokens = _get_token_count(usage, fields.output_tokens)
    # Some providers bill reasoning tokens that appear only in the total.
    output_tokens = max(
        reported_output_tokens, _get_token_count(usage, "total_tokens") - input_tokens
    )
    reported_reasoning_tokens = _get_token_count(
        usage.get(fields.output_details), "reasoning_tokens"
    )
    hidden_reasoning_tokens = output_tokens - reported_output_tokens
    response.reasoning_tokens = min(
        output_tokens, max(hidden_reasoning_tokens, reported_reasoning_tokens)
    )

    input_details = usage.get(fields.input_details)
    cached_tokens = _get_token_count(input_details, "cached_tokens")
    cached_tokens = cached_tokens or _get_token_count(usage, "prompt_cache_hit_tokens")
    response.usage = UsageCounters(1, input_tokens, output_tokens, min(cached_tokens, input_tokens))
    cache_write_tokens = _get_token_count(input_details, "cache_write_tokens")
    response.cache_write_tokens = min(cache_write_tokens, max(0, input_tokens - cached_tokens))


def _get_token_count(counts: dict[str, Any] | None, name: str) -> int:
    """Return `counts[name]`, or 0 if it is missing or so large that it would corrupt totals."""
    token_count = abs(int(counts.get(name) or 0)) if counts else 0
    return token_count if token_count <= _MAX_PLAUSIBLE_TOKENS else 0
