"""Formats the usage figures and timestamps that several commands print."""

from datetime import datetime

from redraft.protocol.results import Usage
from redraft.protocol.usage_counters import format_cost


def format_usage(usage: Usage) -> str:
    calls_text = "1 call" if usage.calls == 1 else f"{usage.calls} calls"
    cached_suffix = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    tokens_text = f"{usage.input_tokens:,} tokens in{cached_suffix}, {usage.output_tokens:,} out"
    return f"{calls_text}, {tokens_text}, {format_cost(usage.cost)}"


def format_estimate(estimate: Usage) -> str:
    caveat = "Retries cost extra, and so does reasoning that the worker has not seen yet."
    return f"Expect about {format_usage(estimate)}. {caveat}"


def format_local_time(timestamp_ms: float) -> str:
    return datetime.fromtimestamp(timestamp_ms / 1000).isoformat(" ", "seconds")
