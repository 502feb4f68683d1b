"""Converts a `Prompt` to a `CompletionRequest` for one model, and its response to a `Reply`.

A model reads the reasons of the errors that are raised here, as a retry hint or as the error of an
agent's action. Their wording is therefore part of a prompt, and is fixed.

An attempt is one of the limited number of tries that a text gets. `Prompt.attempt_count` is the
number already used, so it is 0 except in a retry.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from redraft.llm.completion import CompletionRequest, CompletionResponse
from redraft.llm.errors import ErrorCategory, ProviderError
from redraft.llm.provider import Provider
from redraft.model import Prompt, Reply, ReplyRejectedError, TooLongError, estimate_tokens
from redraft.protocol.checks import CheckName
from redraft.protocol.messages import Message

_MIN_OUTPUT_TOKENS = 16
_MAX_VISIBLE_OUTPUT_RATIO = 1.5
"""If visible output exceeds the expected tokens by this factor, reasoning did not truncate it."""


def is_changes_only(prompt: Prompt, provider: Provider) -> bool:
    """Return whether to request only the changed sentences.

    A retry requests the whole passage, which more models handle correctly.
    """
    return (
        provider.config.replies == "changes"
        and bool(prompt.hints.build_changes_messages)
        and not prompt.attempt_count
    )


def build_request(prompt: Prompt, provider: Provider, retry_hint: str = "") -> CompletionRequest:
    """Return the request for `prompt`. `retry_hint` is why the last reply was rejected.

    A first attempt may use cheaper messages: those that request only the changed sentences or, for
    a paid model, the first and last message without the examples between them.
    """
    hints = prompt.hints
    messages, cached_prefix_length = prompt.messages, hints.cached_prefix_length
    if is_changes_only(prompt, provider):
        assert hints.build_changes_messages
        messages, cached_prefix_length = hints.build_changes_messages()
    elif hints.may_omit_examples and not prompt.attempt_count and provider.prices.is_paid:
        messages, cached_prefix_length = [messages[0], messages[-1]], len(messages[0].content)
    return CompletionRequest(
        _add_retry_hint(messages, retry_hint),
        schema=prompt.schema,
        tools=prompt.tools,
        cached_prefix_length=cached_prefix_length,
        is_routine=hints.is_routine,
        is_retry=bool(retry_hint) or prompt.is_repeat,
        expected_output_tokens=max(1, prompt.expected_output_tokens),
        task_key=hash((hints.instruction, bool(prompt.schema), bool(prompt.tools))),
    )


def _add_retry_hint(messages: Sequence[Message], retry_hint: str) -> list[Message]:
    """Return a copy of `messages` that tells the model `retry_hint`, unless that is empty.

    The hint is prepended to the last message if its role is "user", and is otherwise appended as a
    new user message.
    """
    if not retry_hint:
        return list(messages)
    hint_text, last_message = f"Your last reply was refused: {retry_hint}.", messages[-1]
    if last_message.role != "user":
        return [*messages, Message("user", hint_text)]
    return [*messages[:-1], replace(last_message, content=f"{hint_text}\n\n{last_message.content}")]


async def fetch_reply(
    prompt: Prompt,
    provider: Provider,
    request: CompletionRequest,
    send_with_limit: Callable[[int], Awaitable[CompletionResponse]],
    truncation_count: int = 0,
) -> Reply:
    """Choose an output limit, pass it to `send_with_limit`, and return the complete reply.

    The limit is only an estimate. So the request is sent again, without using an attempt, if the
    server rejects the limit, and once more if reasoning consumes it. `truncation_count` is the
    number of earlier attempts whose reply was truncated.

    Raises `TooLongError` if the prompt cannot fit, and `ReplyRejectedError` for an unusable reply.

    `send_with_limit` sends `request` with the given output limit, or a lower one to fit the job's
    budget. A `ProviderError` from it propagates unless a lower limit may help.
    """
    limits, expected_tokens = provider.output_limits, prompt.expected_output_tokens
    # Splitting a text is cheaper than paying for a reply that is likely to be truncated.
    min_reply_tokens = expected_tokens if prompt.is_splittable else expected_tokens // 4
    min_limit = min_reply_tokens + _MIN_OUTPUT_TOKENS
    if request.input_tokens + min_limit > limits.context_tokens:
        reason = (
            f"the call needs about {request.input_tokens + expected_tokens} tokens, "
            f"and the model's context is {limits.context_tokens}"
        )
        raise TooLongError("too_long", prompt.label, reason)
    may_raise_limit = not truncation_count
    preferred_limit = limits.get_preferred_limit(request, expected_tokens, truncation_count)
    while True:
        output_limit = limits.clamp_limit(request, preferred_limit, min_limit)
        try:
            response = await send_with_limit(output_limit)
        except ProviderError as error:
            rejected_limit = request.max_output_tokens or output_limit
            if error.category is not ErrorCategory.TOO_LONG or rejected_limit <= min_limit:
                raise
            if limits.clamp_limit(request, preferred_limit, min_limit) >= rejected_limit:
                preferred_limit = rejected_limit // 2  # The error stated no lower limit.
            continue
        if may_raise_limit and _is_truncated_by_reasoning(prompt, response):
            may_raise_limit = False
            preferred_limit = limits.get_preferred_limit(
                request, expected_tokens, needs_more_reasoning=True
            )
            if limits.clamp_limit(request, preferred_limit, min_limit) > output_limit:
                continue
        is_truncated = response.finish_reason == "truncated"
        if is_truncated and output_limit < preferred_limit and not response.reasoning_tokens:
            # The server accepts no higher limit, so another attempt would be truncated too.
            raise TooLongError("too_long", prompt.label, "the reply does not fit the model")
        _validate_response(prompt, response)
        response.reply.is_changes = is_changes_only(prompt, provider)
        return response.reply


def _is_truncated_by_reasoning(prompt: Prompt, response: CompletionResponse) -> bool:
    """Return whether reasoning consumed the output limit.

    Half of the text would need as much reasoning, so a higher limit helps and splitting does not.
    """
    if response.finish_reason != "truncated" or not response.reasoning_tokens:
        return False
    visible_tokens = min(
        response.usage.output_tokens - response.reasoning_tokens,
        estimate_tokens(response.reply.text),
    )
    return visible_tokens < _MAX_VISIBLE_OUTPUT_RATIO * prompt.expected_output_tokens


def _validate_response(prompt: Prompt, response: CompletionResponse) -> None:
    """Raise `TooLongError` or `ReplyRejectedError` unless the reply is complete and not empty."""
    has_text = bool(response.reply.text.strip())
    match response.finish_reason:
        case "prompt_truncated":
            reason = "the server cut the prompt to fit its context; give the model a longer one"
            raise TooLongError("too_long", prompt.label, reason)
        case "truncated":
            is_splitting_useful = has_text and not _is_truncated_by_reasoning(prompt, response)
            if prompt.is_splittable and is_splitting_useful:
                raise TooLongError("too_long", prompt.label, "the reply was cut off")
            raise ReplyRejectedError(
                CheckName.CUT_OFF, "the reply was cut off before its end", "too_long"
            )
        case "oversized":
            raise ReplyRejectedError(
                CheckName.LENGTH, "the reply was far longer than the call allowed"
            )
        case "refused":
            raise ReplyRejectedError("", "the model refused the text", "refused")
    if not (has_text or response.reply.calls):
        raise ReplyRejectedError(CheckName.EMPTY, "the reply was empty")
