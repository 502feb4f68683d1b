"""Replaces protected spans with placeholders such as `{{x1}}`, and restores them in the reply.

A protected span is a range that is not prose, such as code or a link's target.
"""

import re
import zlib
from collections.abc import Iterable

from redraft.formats.markup.spans import Span
from redraft.text.words import apply_edits

MIN_MASKED_BLOCK_CHARS = 300
"""A block of at least this size is masked even if the step edits the whole text."""
MIN_MASKED_INLINE_CHARS = 900
"""The threshold for a span inside a sentence. It is higher because masking degrades the edit."""


class MaskedText:
    """`text` is the source with each of `spans` replaced by one of `placeholders`."""

    def __init__(self, source: str, spans: Iterable[Span]) -> None:
        self._source = source
        self._content_by_placeholder: dict[str, str] = {}
        self._prefix = ""
        edits = []
        for number, span in enumerate(spans, start=1):
            self._prefix = self._prefix or choose_unused_name("{{x", source)
            start, end = span.start, span.end
            if span.pair_name == "link" and span.nesting < 0:
                # Keep "](" and ")" visible, so that the model recognizes the link.
                start, end = start + 2, end - 1
            placeholder = f"{self._prefix}{number}}}}}"
            self._content_by_placeholder[placeholder] = source[start:end]
            edits.append((start, end, placeholder))
        self.text = apply_edits(source, edits)
        self.placeholders = list(self._content_by_placeholder)

    def unmask_spans(self, edited_text: str) -> str:
        """Return `edited_text`, an edit of `text`, with each placeholder replaced by its span."""
        if edited_text == self.text:
            return self._source
        if not self.placeholders:
            return edited_text
        return re.sub(
            rf"{re.escape(self._prefix)}\d+\}}\}}",
            lambda match: self._content_by_placeholder.get(match[0], match[0]),
            edited_text,
        )


def choose_unused_name(preferred_name: str, text: str) -> str:
    """Return `preferred_name`, or a deterministic variant of it, that does not occur in `text`."""
    name = preferred_name
    while name in text:
        checksum = zlib.crc32(f"{name}{len(text)}".encode())
        name = f"{preferred_name[:3]}{checksum:x}_"
    return name
