"""Removes reasoning blocks, such as `<think>...</think>`, that a model leaves in its reply."""

import re

from redraft.model.errors import ReplyRejectedError
from redraft.protocol.checks import CheckName

_REASONING_TAG = re.compile(r"<(?P<slash>/?)(?P<name>think|thinking|reasoning)>")


def strip_reasoning(reply: str, source: str = "") -> str:
    """Return `reply` without a leading reasoning block. Tags that `source` contains are kept.

    `source` is the text that the model was asked to edit. Everything up to the last closing tag
    that the model added is removed, if `reply` starts with an opening tag or its first tag is a
    closing tag. Otherwise an added opening tag raises `ReplyRejectedError`.
    """
    first_tag = _REASONING_TAG.search(reply)
    if first_tag is None:
        return reply
    open_tag, close_tag = f"<{first_tag['name']}>", f"</{first_tag['name']}>"
    starts_block = reply.lstrip().startswith(open_tag) and not source.lstrip().startswith(open_tag)
    # Some chat templates put the opening tag in the prompt, so the reply has only the closing tag.
    if starts_block or first_tag["slash"]:
        added_tag_count = reply.count(close_tag) - source.count(close_tag)
        if added_tag_count > 0:
            return reply.split(close_tag, added_tag_count)[-1]
    if reply.count(open_tag) > source.count(open_tag):
        raise ReplyRejectedError(
            CheckName.THINKING, f"it held a {open_tag} block; give the answer alone"
        )
    return reply
