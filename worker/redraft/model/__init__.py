"""The interface between a job's editing or agent loop and the language model.

A loop builds a `Prompt` and passes it to a `Model`. The implementation in `fleet/calls/` adds
budgets, retries and stored replies, so the loops contain none of that logic.
"""

from redraft.model.errors import (
    ALL_ERROR_CODES,
    PromptError,
    ReplyRejectedError,
    TooLongError,
    format_check_failure,
)
from redraft.model.interface import AcceptedReply, ContentRetry, Model, Reply, ReplyParser
from redraft.model.prompt import Prompt, PromptHints, PromptMessages, Tool
from redraft.model.reasoning import strip_reasoning
from redraft.model.tokens import estimate_message_tokens, estimate_tokens

__all__ = [
    "ALL_ERROR_CODES",
    "AcceptedReply",
    "ContentRetry",
    "Model",
    "Prompt",
    "PromptError",
    "PromptHints",
    "PromptMessages",
    "Reply",
    "ReplyParser",
    "ReplyRejectedError",
    "TooLongError",
    "Tool",
    "estimate_message_tokens",
    "estimate_tokens",
    "format_check_failure",
    "strip_reasoning",
]
