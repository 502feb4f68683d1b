"""A completion request and its response, independent of the wire API that carries them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from redraft.model import Reply, Tool, estimate_message_tokens
from redraft.protocol.messages import Message
from redraft.protocol.usage_counters import UsageCounters

FinishReason = Literal["complete", "truncated", "refused", "prompt_truncated", "oversized"]
"""`truncated`: the reply reached its output limit. `prompt_truncated`: the server dropped part of
the prompt. `oversized`: the reply is far longer than its output limit allows, and was discarded."""


@dataclass(slots=True)
class CompletionRequest:
    messages: list[Message]
    max_output_tokens: int | None = None
    temperature: float | None = None
    schema: dict[str, Any] | None = None
    """The JSON schema that the reply must match."""
    tools: Sequence[Tool] = ()
    cached_prefix_length: int = 0
    """The number of characters at the start of `messages` that the provider should cache."""
    is_routine: bool = False
    """Whether to request the lowest reasoning effort."""
    is_flex: bool = False
    """Whether to request the flex service tier, which is cheaper and slower."""
    is_retry: bool = False
    on_text: Callable[[str], None] | None = None
    """A callback for each text delta. If it is set, the reply is streamed."""
    expected_output_tokens: int = 1
    """The expected length of the reply, without reasoning."""
    task_key: int = 0
    """Equal for requests whose usage is likely to be in the same proportion to their estimates."""
    estimated_input_tokens: int = field(init=False)
    """An estimate that is based only on the length of the messages and tools."""
    input_tokens: int = field(init=False)
    """Initially `estimated_input_tokens`. A job corrects it by the usage of its earlier calls."""

    def __post_init__(self) -> None:
        message_tokens = sum(map(estimate_message_tokens, self.messages))
        self.input_tokens = self.estimated_input_tokens = message_tokens + self.tool_tokens

    @property
    def tool_tokens(self) -> int:
        """The estimated size of the tool definitions."""
        return sum(len(repr(tool)) // 4 for tool in self.tools)

    @property
    def cached_prefix(self) -> str:
        """The first `cached_prefix_length` characters of the messages' concatenated content."""
        message_index, offset = self.locate_cached_prefix_end()
        full_contents = (message.content for message in self.messages[:message_index])
        return "".join([*full_contents, self.messages[message_index].content[:offset]])

    def locate_cached_prefix_end(self) -> tuple[int, int]:
        """Return the index of the message in which the cached prefix ends, and the offset there."""
        offset = self.cached_prefix_length
        for message_index, message in enumerate(self.messages):
            if offset <= len(message.content):
                return message_index, offset
            offset -= len(message.content)
        raise ValueError(
            f"cached_prefix_length={self.cached_prefix_length} exceeds the total message length "
            f"of {self.cached_prefix_length - offset} characters"
        )


@dataclass(slots=True)
class CompletionResponse:
    reply: Reply
    finish_reason: FinishReason
    usage: UsageCounters = UsageCounters()  # noqa: RUF009
    """`usage.call_count` is 0 if the server reported no usage, until `Provider` estimates it."""
    cache_write_tokens: int = 0
    """The input tokens that the provider wrote to its prompt cache."""
    reasoning_tokens: int = 0
    """The part of `usage.output_tokens` that was used for reasoning."""
    model: str = ""
    """The model name in the response, which may differ from the requested name."""
    service_tier: str = ""
    """The tier in the response, which may differ from the requested tier."""
    is_from_ollama: bool = False
    rate_limits: dict[str, float] = field(default_factory=dict)
    """The result of `parse_rate_limits` for the response headers."""
