"""Fast token estimates that need no tokenizer, for budgets and section sizes."""

from redraft.protocol.messages import Message

_BYTES_PER_TOKEN = 4
_MESSAGE_OVERHEAD_TOKENS = 4


def estimate_tokens(text: str) -> int:
    """Estimate the token count of `text` from its UTF-8 size.

    The size of non-ASCII text is scaled by 4/3, because a Chinese character has three bytes and
    is about one token.
    """
    byte_count = len(text) if text.isascii() else len(text.encode()) * 4 // 3
    return byte_count // _BYTES_PER_TOKEN + 1


def estimate_message_tokens(message: Message) -> int:
    token_count = estimate_tokens(message.content) + _MESSAGE_OVERHEAD_TOKENS
    for tool_call in message.calls:
        token_count += estimate_tokens(tool_call.name + tool_call.arguments)
        token_count += _MESSAGE_OVERHEAD_TOKENS
    return token_count
