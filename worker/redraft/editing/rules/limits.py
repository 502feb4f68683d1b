"""The `max_chars` and `max_words` rules: measuring a text, and stating a limit in a prompt.

A passage is a part of a document that is sent to the model in one prompt. An entry is one text of a
structured file, such as a message of a catalog or a subtitle cue.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import regex

from redraft.editing.rules.violations import RuleViolation
from redraft.formats.markup.document import Document, find_spans
from redraft.formats.markup.visible_text import get_visible_text
from redraft.protocol.checks import LIMIT_CHECKS, CheckName
from redraft.protocol.formats import Format
from redraft.protocol.rules import FieldRules
from redraft.text.words import BREAK_SENTINEL, UNSPACED_SCRIPTS, WORD_SENTINEL

_COUNTED_WORD = regex.compile(
    rf"[{UNSPACED_SCRIPTS}]"
    rf"|[\p{{L}}\p{{N}}{WORD_SENTINEL}][^\s{BREAK_SENTINEL}{UNSPACED_SCRIPTS}]*+"
)
_CHARACTERS_PER_WORD = 6.5
_document_lengths: WeakKeyDictionary[Document, dict[CheckName, int]] = WeakKeyDictionary()


@dataclass(frozen=True)
class LengthLimit:
    """The maximum number of characters or words in a text."""

    check: CheckName
    """`MAX_CHARS` or `MAX_WORDS`."""
    max_length: int

    @property
    def unit(self) -> str:
        return "characters" if self.check == CheckName.MAX_CHARS else "words"

    def measure_text(self, text: str, format: Format) -> int:
        """Return the length of `text`. Characters include the markup, and words do not."""
        if self.check == CheckName.MAX_CHARS:
            return len(text.strip())
        return len(_COUNTED_WORD.findall(get_visible_text(text, find_spans(text, format))))

    def measure_document(self, document: Document) -> int:
        """Return the length of `document`, cached because each part of a long revision needs it."""
        lengths = _document_lengths.setdefault(document, {})
        if self.check not in lengths:
            lengths[self.check] = self.measure_text(document.source, document.format)
        return lengths[self.check]

    def find_violations(self, document: Document) -> Iterator[RuleViolation]:
        if (length := self.measure_document(document)) > self.max_length:
            reason = f"the text has {length} {self.unit}, over the limit of {self.max_length}"
            yield RuleViolation(self.check, reason)

    def compute_allowed_fraction(self, document: Document, passages: Sequence[str]) -> float:
        """Return the fraction of their length that `passages` may keep, if only they are edited.

        It is above 1 if `document` is under the limit, and negative if the rest of it already
        exceeds the limit.
        """
        passage_length = sum(self.measure_text(passage, document.format) for passage in passages)
        fixed_length = self.measure_document(document) - passage_length
        return (self.max_length - fixed_length) / max(1, passage_length)

    def build_prompt_line(self, passage: str, allowed_fraction: float, format: Format) -> str:
        """Return the line that limits `passage` to `allowed_fraction` of its length."""
        # The epsilon keeps a rounding error from lowering an exact product by 1.
        max_length = max(1, int(self.measure_text(passage, format) * allowed_fraction + 1e-6))
        return self._format_line(max_length, passage, is_shortening=allowed_fraction < 1)

    def build_batch_prompt_line(self, passage: str, *, is_shortening: bool) -> str:
        """Return the line for a `passage` of several entries, each of which has the whole limit.

        With `is_shortening`, the line also tells the model to omit details.
        """
        return self._format_line(
            self.max_length, passage, scope=" in each text", is_shortening=is_shortening
        )

    def _format_line(
        self, max_length: int, passage: str, *, scope: str = "", is_shortening: bool
    ) -> str:
        """Return the prompt line for `max_length`, with `scope` appended to the unit.

        A character limit is also given in words if `passage` has spaces. With `is_shortening`, the
        line tells the model to omit details.
        """
        line = f"Use at most {max_length} {self.unit}{scope}"
        if self.check == CheckName.MAX_CHARS and " " in passage:
            # Models cannot count characters, but they count words approximately.
            line += f", which is {max(1, int(max_length / _CHARACTERS_PER_WORD))} words or fewer"
        return f"{line}. Leave out lesser details to fit." if is_shortening else f"{line}."


def get_length_limits(rules: FieldRules) -> list[LengthLimit]:
    """Return the limits that `rules` sets. Each field has the name of its check."""
    return [
        LengthLimit(check, max_length)
        for check in LIMIT_CHECKS
        if (max_length := getattr(rules, check))
    ]
