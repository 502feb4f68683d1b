"""Bounds the history in the prompt to a summary and a sliding window of whole turns.

The window is the list of recent messages. A turn is a user message with all messages up to the next
user message.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from redraft.agent.app import App, truncate_text
from redraft.model import (
    ALL_ERROR_CODES,
    Model,
    Prompt,
    Reply,
    estimate_message_tokens,
    strip_reasoning,
)
from redraft.protocol.messages import Message, ToolCall
from redraft.runtime import user_code

_MAX_WINDOW_MESSAGES = 40
_MAX_SUMMARY_CHARS = 2000
_MAX_TRANSCRIPT_MESSAGES = 2 * _MAX_WINDOW_MESSAGES
_MAX_TRANSCRIPT_LINE_CHARS = 400
_EXPECTED_SUMMARY_TOKENS = 250
_SUMMARY_SYSTEM_PROMPT = (
    "Update the summary of a conversation with its new part. Keep the user's goals, preferences "
    "and open matters, in under 150 words. Reply with the summary alone."
)


def count_messages_to_evict(window: Sequence[Message], max_tokens: int) -> int:
    """Return the number of oldest messages to move from `window` into the summary.

    A window over `max_tokens` or `_MAX_WINDOW_MESSAGES` shrinks to at most half of both, so that
    summary calls are rare. The new window is empty or starts at a user message, so a tool call is
    never separated from its result.
    """
    token_counts = [estimate_message_tokens(message) for message in window]
    if len(window) <= _MAX_WINDOW_MESSAGES and sum(token_counts) <= max_tokens:
        return 0
    for start_index in range(max(0, len(window) - _MAX_WINDOW_MESSAGES // 2), len(window)):
        if window[start_index].role == "user" and sum(token_counts[start_index:]) <= max_tokens / 2:
            return start_index
    return len(window)


def drop_failed_turns(messages: Sequence[Message]) -> list[Message]:
    """Return `messages` without each user message that has no reply before the next user message.

    A message that the provider's content filter rejected would otherwise fail every later turn.
    """
    earlier_messages = [
        message
        for message, next_message in pairwise(messages)
        if not (message.role == "user" and next_message.role == "user")
    ]
    return [*earlier_messages, *messages[-1:]]


def find_unfinished_calls(window: Sequence[Message]) -> list[ToolCall]:
    """Return the last reply's tool calls that have no result, because their job ended first."""
    for result_count, message in enumerate(reversed(window)):
        if message.role != "tool":
            return list(message.calls[result_count:])
    return []


async def summarise_messages(
    app: App[Any], model: Model, summary: str, evicted_messages: Sequence[Message]
) -> str:
    """Return `summary` updated with `evicted_messages`, by the app's summariser or the model."""
    if app.custom_summariser:
        summarise = partial(app.custom_summariser, summary, evicted_messages)
        new_summary = await user_code.call_function("the summariser", None, summarise)
        return truncate_text(new_summary, _MAX_SUMMARY_CHARS)
    # The placeholder represents the user message that follows, so a failed last turn is dropped.
    transcript = drop_failed_turns([*evicted_messages, Message("user", "")])[:-1]
    lines = map(_format_transcript_line, transcript[-_MAX_TRANSCRIPT_MESSAGES:])
    user_prompt = "\n".join([f"Summary so far: {summary or 'none'}", "New part:", *lines])
    messages = [Message("system", _SUMMARY_SYSTEM_PROMPT), Message("user", user_prompt)]
    prompt = Prompt(
        "summary", "", messages, _EXPECTED_SUMMARY_TOKENS, recoverable_error_codes=ALL_ERROR_CODES
    )
    return (await model.request_reply(prompt, _parse_summary)).value


def _format_transcript_line(message: Message) -> str:
    content = " ".join([message.content, *(call.name + call.arguments for call in message.calls)])
    return f"{message.role}: {truncate_text(content, _MAX_TRANSCRIPT_LINE_CHARS)}"


async def _parse_summary(reply: Reply) -> str:
    return truncate_text(strip_reasoning(reply.text).strip(), _MAX_SUMMARY_CHARS)
