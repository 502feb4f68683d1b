"""The `Model` protocol, and the values that its methods accept and return.

An attempt is one of the `Model.max_attempts` tries that a text gets. A stored reply is one that the
job saved, so that it does not pay for the call again when it resumes after an interruption.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from redraft.model.prompt import Prompt
from redraft.protocol.messages import ToolCall


@dataclass(slots=True)
class Reply:
    """A model's output. It is stored as JSON, so the field names must not change."""

    text: str
    calls: tuple[ToolCall, ...] = ()
    extra: Any = None
    """Provider-specific data that must be sent back with this message on the next turn."""
    models: tuple[str, ...] = ()
    """The names of the models that wrote the reply."""
    is_changes: bool = False
    """Whether the prompt requested only the changed sentences."""


type ReplyParser[T] = Callable[[Reply], Awaitable[T]]
"""Converts a reply to a value, or raises `ReplyRejectedError` to request another attempt."""


class AcceptedReply[T](NamedTuple):
    """The result of `Model.request_reply`."""

    value: T
    """The return value of the `ReplyParser`."""
    attempt_count: int
    """`Prompt.attempt_count` plus the attempts that this request used. A cache hit uses none."""


class ContentRetry(NamedTuple):
    """A new request for text whose accepted reply then failed a check."""

    label: str
    """The position in the job of the text that is requested again."""
    check: str
    reason: str
    attempt_count: int
    """The number of attempts used before the retry."""


class Model(Protocol):
    """A language model, with budgets, transport retries and stored replies already applied."""

    max_attempts: int

    async def request_reply[T](self, prompt: Prompt, parse: ReplyParser[T]) -> AcceptedReply[T]:
        """Send `prompt` until `parse` accepts a reply.

        Raises `TooLongError` if the prompt does not fit the model, and `PromptError` if the last
        attempt fails with one of `prompt.recoverable_error_codes`.
        """

    def cache_reply(self, prompt: Prompt, reply: Reply) -> None:
        """Store `reply` as the cached reply to `prompt`, if the job enables the cache."""

    def record_retry(self, prompt: Prompt, retry: ContentRetry) -> None:
        """Publish a `retry` event about the reply to `prompt`, once even if the job is resumed."""
