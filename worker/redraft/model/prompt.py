"""The immutable description of one request to a model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, NamedTuple

from redraft.protocol.messages import Message


@dataclass(slots=True, frozen=True)
class Tool:
    """A function that the model may call. `parameters` is the JSON schema of its arguments."""

    name: str
    description: str
    parameters: dict[str, Any]


class PromptMessages(NamedTuple):
    """The messages of a prompt, with the length of the prefix that a provider can cache."""

    messages: Sequence[Message]
    cached_prefix_length: int
    """The number of leading characters of `messages` that other prompts have in common."""


class PromptHints(NamedTuple):
    """Optional information with which the provider layer can make a call cheaper."""

    instruction: str = ""
    """The instruction of an edit. Edits with the same instruction have similar output ratios."""
    cached_prefix_length: int = 0
    """The number of leading characters of the messages that other prompts have in common."""
    is_routine: bool = False
    """Whether the task gains too little from reasoning tokens to justify their cost."""
    may_omit_examples: bool = False
    """Whether only a small model needs the messages between the first and the last."""
    build_changes_messages: Callable[[], PromptMessages] | None = None
    """Builds alternative messages, which request only the changed sentences."""


_NO_HINTS = PromptHints()


@dataclass(slots=True, frozen=True)
class Prompt:
    """The messages to send, with the options that control retries and caching.

    `label` and `key_material` are hashed into the key of the stored reply. If their spelling
    changes, jobs that are in flight during a deploy pay for their calls again.
    """

    label: str
    """The position of the call in the job, such as "step 2, section 5". Errors start with it."""
    key_material: str
    """The input that the reply depends on, without the wording of the prompt around it."""
    messages: Sequence[Message]
    expected_output_tokens: int
    _: KW_ONLY

    schema: dict[str, Any] | None = None
    """The JSON schema of the reply, for structured output."""
    tools: Sequence[Tool] = ()
    stream: bool = False
    model: str | None = None
    """The name of the model to call, or None for the job's model."""
    hints: PromptHints = _NO_HINTS

    cache_policy: Literal["job", "fleet", "later"] = "job"
    """When an accepted reply is cached. "job": if the job enables the cache. "fleet": always.
    "later": if the job enables the cache, and only through `Model.cache_reply`."""
    context_prefix: str = ""
    """A prefix of the last message that is only context, and is excluded from the cache key."""

    attempt_count: int = 0
    """The number of attempts already used on the same text, by this or any other prompt."""
    is_repeat: bool = False
    """Whether nearly the same messages were sent before, so that a different reply is needed."""
    is_splittable: bool = False
    """Whether a truncated reply causes `TooLongError`, and not a higher output token limit."""
    is_single_attempt: bool = False
    """Whether a recoverable error is raised after one attempt, to save the remaining attempts."""
    recoverable_error_codes: Collection[str] = ()
    """The error codes that are raised to the caller as `PromptError`. Others fail the job."""

    def with_attempt_count(self, attempt_count: int) -> Prompt:
        if attempt_count == self.attempt_count:
            return self
        return replace(self, attempt_count=attempt_count)
