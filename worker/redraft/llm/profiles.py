"""What is known in advance about vendors' behaviour, as flags and tables.

A `HostProfile` is selected by the server's domain. A `FamilyProfile` is selected by the model's
name, because a proxy can serve any vendor's models. The other tables list every vendor's wording,
and apply to all servers. `capabilities.py` corrects the selection at run time.
"""

import re
from dataclasses import dataclass

from redraft.config.models import ModelConfig, is_url_in_domains
from redraft.llm.completion import FinishReason

# Model families


@dataclass(frozen=True, slots=True)
class FamilyProfile:
    """The request fields that a family of models accepts, and the defaults that it applies."""

    uses_max_completion_tokens: bool = False
    """Whether the output limit is sent as `max_completion_tokens`, which Ollama ignores."""
    reasons_by_default: bool = False
    """Whether the model reasons by default. It then accepts `temperature`, and tools on Chat
    Completions, only with reasoning turned off."""
    needs_explicit_temperature: bool = False
    """Whether to send `temperature`. At Ollama's default of 1, edits deviate from the source."""
    stores_completions: bool = False
    """Whether the provider may retain a request unless it has `store: false`."""
    has_explicit_prompt_cache: bool = False
    """Whether the model accepts `prompt_cache_options`, `prompt_cache_key` and breakpoints."""
    has_flex_tier: bool = False


GENERIC_FAMILY = FamilyProfile(needs_explicit_temperature=True)
OPENAI_FAMILY = FamilyProfile(
    uses_max_completion_tokens=True,
    reasons_by_default=True,
    stores_completions=True,
    has_explicit_prompt_cache=True,
    has_flex_tier=True,
)
_OPENAI_MODEL_NAME = re.compile(r"(?:openai/|azure/)?(?:gpt-\d|o\d)")

LOW_REASONING_EFFORTS = ("none", "minimal", "low")
"""In ascending order. Each OpenAI model accepts a different subset."""
MIN_CACHEABLE_TOKENS = 700
"""OpenAI caches prompts of 1,024 tokens or more, and our estimate can be a third too low."""
FLEX_TIMEOUT_SECONDS = 900
"""The maximum duration of a call on the flex tier, according to OpenAI's documentation."""


def find_family_profile(model_id: str) -> FamilyProfile | None:
    """Return the family that the provider's name for a model identifies, if any."""
    return OPENAI_FAMILY if _OPENAI_MODEL_NAME.match(model_id) else None


# Hosts


@dataclass(frozen=True, slots=True)
class HostProfile:
    """The behaviour of a server, for all of its models."""

    family: FamilyProfile | None = None
    """Set if all of the server's models belong to one family."""
    tools_need_responses_api: bool = False
    rate_limit_counts_max_tokens: bool = False
    """Whether the token rate limit counts a request's output limit, and not its actual output."""
    may_truncate_prompts: bool = True
    """Whether the server may truncate a prompt to fit its context without reporting an error."""
    initial_concurrency: int = 64
    """The calls that a worker may have in flight before it has measured the server's latency."""


_GENERIC_HOST = HostProfile()
_HOST_PROFILES_BY_DOMAIN = {
    "api.openai.com": HostProfile(
        family=OPENAI_FAMILY,
        tools_need_responses_api=True,
        rate_limit_counts_max_tokens=True,
        may_truncate_prompts=False,
        initial_concurrency=100_000,
    ),
    "azure.com": HostProfile(rate_limit_counts_max_tokens=True),
    "groq.com": HostProfile(rate_limit_counts_max_tokens=True),
    "cerebras.ai": HostProfile(rate_limit_counts_max_tokens=True),
}

OLLAMA_FINGERPRINT = "fp_ollama"
"""The `system_fingerprint` of every response from Ollama, which can run at any address."""
OLLAMA_RETAINED_PREFIX_TOKENS = 5
"""Ollama truncates a prompt to its context size, or to half of that plus this token count."""


def get_host_profile(config: ModelConfig) -> HostProfile:
    for domain, profile in _HOST_PROFILES_BY_DOMAIN.items():
        if is_url_in_domains(config.base_url, domain):
            return profile
    return _GENERIC_HOST


# Prices

STANDARD_SERVICE_TIERS = ("", "default", "standard", "auto", "on_demand")
FLEX_PRICE_FACTOR = 0.5
FLEX_DISCOUNT_VENDORS = ("openai", "google")
"""The genai-prices ids of the vendors whose flex tier costs `FLEX_PRICE_FACTOR` of the standard."""
PROPRIETARY_MODEL_NAME = re.compile(r"(?:^|[/.])(?:gpt-\d|o\d|claude|gemini|grok)")
"""Models that cannot be self-hosted, so their list price applies at any address."""

# Responses

_CHAT_FINISH_REASON_SYNONYMS: dict[FinishReason, str] = {
    "complete": "stop tool_calls function_call end_turn tool_use stop_sequence eos eos_token "
    "complete",
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "refused": "content_filter refusal safety recitation prohibited_content blocklist spii "
    "sensitive guardrail_intervened",
}
CHAT_FINISH_REASONS = {
    synonym: finish_reason
    for finish_reason, synonyms in _CHAT_FINISH_REASON_SYNONYMS.items()
    for synonym in synonyms.split()
}
"""By `finish_reason`. Any other value, such as DeepSeek's `aborted`, means an interrupted reply."""
RESPONSES_INCOMPLETE_REASONS: dict[str | None, FinishReason] = {
    None: "truncated",
    "max_output_tokens": "truncated",
    "max_tokens": "truncated",
    "content_filter": "refused",
}
"""By `incomplete_details.reason`. Any other value means an interrupted reply."""
ECHOED_REASONING_FIELDS = ("reasoning_content", "reasoning_details", "thinking_blocks")
"""Fields of an assistant message that some vendors require to be sent back in later requests."""

# Error responses: the cause of the failure

UNBILLED_SERVER_ERROR_STATUSES = frozenset({500, 501, 503, 521, 522, 523, 525, 526, 529, 530})
"""Statuses of the provider's own failure, and of a gateway that never reached the provider."""
FLEX_CAPACITY_STATUSES = (429, 498, 503)
NO_CREDIT_PATTERN = re.compile(
    r"insufficient_quota|spend_limit_exceeded|billing|credit balance is too"
    r"|budget.exceeded|exceeded.?budget|openrouter_(credits|key_limit|\w+_budget)",
    re.IGNORECASE,
)
BUDGET_EXHAUSTED_PATTERN = re.compile(
    r"api usage limits|budget has been exceeded|(exceeded|reached) .{0,30}spend(ing)? (cap|limit)"
    r"|credits? (are|is|has been|have been) (depleted|exhausted)|insufficient (balance|credits)"
    r"|key limit exceeded",
    re.IGNORECASE,
)
"""Unlike `NO_CREDIT_PATTERN`, this pattern never matches an ordinary rate limit error."""
IN_FLIGHT_BUDGET_PATTERN = re.compile(r"in.flight.(budget|requests)", re.IGNORECASE)
RATE_LIMIT_PATTERN = re.compile(r"rate.?limit|quota|per (min|day)", re.IGNORECASE)
OVER_RATE_LIMIT_PHRASE = "request too large"
CONTEXT_OVERFLOW_PATTERN = re.compile(
    r"context.(length|size|window)|(prompt|input) is too long|input token count|string_above_max"
    r"|max_\w*tokens.{0,60}(too large|range|must be (<|less|at most|between)|> \d|exceed)",
    re.IGNORECASE,
)
CONTENT_FILTER_PATTERN = re.compile(
    r"content.?(filter|policy|management policy|exists risk)|moderation|flagged|prompt.injection"
    r"|policy.?violation|\b(bio|cyber)_policy|data.?inspection.?failed|safety (system|filter)"
    r"|(inappropriate|prohibited|sensitive|unsafe).content",
    re.IGNORECASE,
)
INVALID_KEY_PATTERN = re.compile(
    r"invalid_api_key|API key not valid|API_KEY_INVALID"
    r"|(account|organization) (has been|is) (disabled|deactivated)"
)
UNKNOWN_MODEL_PATTERN = re.compile(
    r"model_not_found|not a valid model|invalid model", re.IGNORECASE
)
OUTPUT_LIMIT_REACHED_PHRASE = "could not finish the message"
"""OpenAI's HTTP 400 for a reply whose reasoning used the whole output limit."""
REQUESTED_TOKENS_PATTERN = re.compile(r"requested:? (\d+)", re.IGNORECASE)
"""Matches the number of tokens that a rate limit error says the provider counted."""

# Error responses: the request field that was rejected. The patterns match lowercase text.

OPTIONAL_FIELD_PATTERNS = {
    "response_format": r"\b(?:response_format|json_schema)\b",
    "stream_options": r"\bstream_options\b",
    "temperature": r"\btemperature\b",
    "include": r"\b(?:include|encrypted.content)\b",
    "store": r"\bstore\b",
    "service_tier": r"\b(?:service.tier|flex)\b",
    "prompt_cache_options": r"\b(?:prompt_cache_options|prompt_cache_breakpoint)\b",
    "prompt_cache_key": r"\bprompt_cache_key\b",
}
"""The request fields that redraft adds and can omit, and how an error message refers to each."""
UNSUPPORTED_FIELD_PATTERN = re.compile("unsupported|unrecog|not permitted")
REASONING_EFFORT_PATTERN = re.compile(r"reasoning.effort|'reasoning'")
MISSING_FIELD_PATTERN = re.compile("must be passed|missing")
OPENAI_TEMPERATURE_PATTERN = re.compile(r"only the default|gpt-\d")
"""Matches a rejection of `temperature` by an OpenAI model."""
