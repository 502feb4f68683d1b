"""Extracts the edited passage from a model's raw reply, by reversing the prompt's encoding."""

import re
from functools import partial

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.sections.masking import MaskedText
from redraft.editing.steps.messages import choose_passage_tag
from redraft.model import Reply, ReplyRejectedError, strip_reasoning
from redraft.protocol.checks import CheckName
lazy from redraft.editing.replies.changed_sentences import apply_changed_sentences

_CODE_FENCE = re.compile(r"(?P<fence>`{3,})[\w-]*\n(?P<content>.*)\n(?P=fence)", re.DOTALL)
_CLOSING_QUOTE_BY_OPENING = {'"': '"', "“": "”", "«": "»", "„": "“", "「": "」"}
_OPENING_QUOTES = "\"'“‘«„「"
_CLOSING_QUOTES = "\"'”’»“」"


async def parse_edit_reply(passage: MaskedText, reply: Reply) -> Reply:
    """Return a reply whose text is the complete edit of `passage`, with its placeholders expanded.

    If `reply.is_changes`, it lists only the changed sentences, which are applied to `passage`.
    Raises `ReplyRejectedError` if `reply` is empty or those sentences cannot be matched.
    """
    text = _unwrap_reply(reply.text, passage.text)
    if reply.is_changes:
        char_count = len(passage.text) + len(text)
        text = await run_cpu_bound(char_count, partial(apply_changed_sentences, passage.text, text))
    return Reply(passage.unmask_spans(text), models=reply.models)


def _unwrap_reply(reply: str, passage: str) -> str:
    """Remove reasoning, tags, a code fence and quotes around `reply`, unless `passage` has them.

    Raises `ReplyRejectedError` if nothing remains.
    """
    tag = choose_passage_tag(passage)
    text = strip_reasoning(reply.replace("\r\n", "\n"), passage)
    text = text.rpartition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
    if (fence_match := _CODE_FENCE.fullmatch(text)) and not passage.startswith(("```", "<pre")):
        text = fence_match["content"].strip()
    closing_quote = _CLOSING_QUOTE_BY_OPENING.get(text[:1])
    is_quoted = closing_quote and text.find(closing_quote, 1) == len(text) - 1
    if is_quoted and passage[0] not in _OPENING_QUOTES and passage[-1] not in _CLOSING_QUOTES:
        text = text[1:-1].strip()
    if not text:
        raise ReplyRejectedError(CheckName.EMPTY, "the reply was empty")
    return text
