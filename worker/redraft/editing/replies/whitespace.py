"""Restores the line wrapping, spacing and curly quotes that models change by accident.

Both texts are split into words and diffed. `separators[i]` is the whitespace before `words[i]`, so
a text has one more separator than words, and the first and last separators are empty.

`is_correction` is whether the step only fixes errors. Otherwise the edit is a rewording.
"""

import re
from typing import NamedTuple

from redraft.text.diffs import diff_sequences
from redraft.text.words import contains_any

_WHITESPACE = re.compile(r"(\s++)")
_QUOTE = re.compile("['\"‘’“”]")
_TO_ASCII_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"", "\xad\u200b\ufeff")
"""Straightens quotes, and deletes soft hyphens, zero-width spaces and byte order marks."""


class _SplitText(NamedTuple):
    """A text as its `words` and the whitespace `separators` around them."""

    words: list[str]
    separators: list[str]

    @classmethod
    def from_text(cls, text: str) -> _SplitText:
        tokens = _WHITESPACE.split(text)
        return cls(tokens[::2], ["", *tokens[1::2], ""])

    def join_words(self, start: int, end: int) -> str:
        """Return `words[start:end]` with the separators between them."""
        pairs = zip(self.separators[start:end], self.words[start:end], strict=True)
        text = "".join(separator + word for separator, word in pairs)
        return text[len(self.separators[start]) :]


def restore_whitespace(source: str, edited_text: str, *, is_correction: bool) -> str:
    """Return `edited_text` with the separators of `source` wherever the words of the two align.

    If `is_correction` is true, quotes and invisible characters are restored too.
    """
    if source.isascii() and _has_only_single_spaces(source + edited_text):
        return edited_text
    if is_correction:
        edited_text = _restore_quotes(source, edited_text)
    old_split, new_split = _SplitText.from_text(source), _SplitText.from_text(edited_text)
    if is_correction:
        differences = diff_sequences(
            _strip_typography(old_split.words), _strip_typography(new_split.words)
        )
    else:
        differences = diff_sequences(old_split.words, new_split.words)
    final_sentinel = (
        len(old_split.words),
        len(old_split.words),
        len(new_split.words),
        len(new_split.words),
    )

    # If the source is not wrapped, a line break that a rewording adds is intended (a signature).
    may_add_line_breaks = not is_correction and "\n" not in source
    words, separators = list(new_split.words), list(new_split.separators)
    old_offset = new_offset = 0
    for old_start, old_end, new_start, new_end in [*differences, final_sentinel]:
        # The words between the previous difference and this one are unchanged.
        words[new_offset:new_start] = old_split.words[old_offset:old_start]
        index_pairs = [
            (old_offset + step, new_offset + step)
            for step in range(1, old_start - old_offset)
            if old_split.separators[old_offset + step] != new_split.separators[new_offset + step]
        ]
        old_indexes, new_indexes = range(old_start, old_end + 1), range(new_start, new_end + 1)
        index_pairs += _pair_separators(
            old_split, new_split, old_indexes, new_indexes, is_correction
        )
        for old_index, new_index in index_pairs:
            old_separator, new_separator = (
                old_split.separators[old_index],
                new_split.separators[new_index],
            )
            is_intended = may_add_line_breaks and "\n" in new_separator
            if (
                0 < new_index < len(words)
                and not is_intended
                and _should_restore_separator(old_separator, new_separator, is_correction)
            ):
                separators[new_index] = old_separator
        if is_correction:
            old_text = old_split.join_words(old_start, old_end)
            if _is_spacing_change(old_text, words[new_start:new_end]):
                padding = [""] * (new_end - new_start - 1)
                words[new_start:new_end] = [old_text, *padding]
                separators[new_start + 1 : new_end] = padding
        old_offset, new_offset = old_end, new_end
    return _SplitText(words, separators).join_words(0, len(words))


def _has_only_single_spaces(text: str) -> bool:
    return not (contains_any(text, "\n\t\r") or "  " in text)


def _restore_quotes(source: str, edited_text: str) -> str:
    """Restore the quotes of `source` if `edited_text` has the same quotes, straightened."""
    source_quotes = _QUOTE.findall(source)
    if "".join(source_quotes).translate(_TO_ASCII_TYPOGRAPHY) != "".join(
        _QUOTE.findall(edited_text)
    ):
        return edited_text
    remaining_quotes = iter(source_quotes)
    return _QUOTE.sub(lambda _: next(remaining_quotes), edited_text)


def _strip_typography(words: list[str]) -> list[str]:
    """Return `words` in a form that ignores straightened quotes and lost invisible characters."""
    return [word if word.isascii() else word.translate(_TO_ASCII_TYPOGRAPHY) for word in words]


def _pair_separators(
    old_split: _SplitText,
    new_split: _SplitText,
    old_indexes: range,
    new_indexes: range,
    is_correction: bool,
) -> list[tuple[int, int]]:
    """Match the indexes of the separators in and around a run of changed words.

    Returns (old index, new index) pairs, or [] if the separators do not correspond.
    """
    old_breaks = [index for index in old_indexes if "\n" in old_split.separators[index]]
    new_breaks = [index for index in new_indexes if "\n" in new_split.separators[index]]
    if old_breaks and len(old_breaks) == len(new_breaks):
        return list(zip(old_breaks, new_breaks, strict=True))
    if not is_correction:  # Positions in a reworded run do not correspond.
        return []
    if len(old_indexes) == len(new_indexes):
        return list(zip(old_indexes, new_indexes, strict=True))
    if new_breaks:
        return []
    # Each lost line break keeps its distance from the start of the run, or stays at its end.
    index_pairs = []
    for index in old_breaks:
        distance = min(index - old_indexes[0], len(new_indexes) - 1)
        index_pairs.append((index, new_indexes[-1 if index == old_indexes[-1] else distance]))
    return index_pairs


def _should_restore_separator(old_separator: str, new_separator: str, is_correction: bool) -> bool:
    """Return whether the change from `old_separator` to `new_separator` was unintended."""
    if not old_separator:
        return False
    if new_separator.count("\n") > max(
        1, old_separator.count("\n")
    ):  # A rewording may start a new paragraph.
        return is_correction
    if "\n" in old_separator or "\n" in new_separator:
        return True
    # Collapsing a double space is a correction, but tabs and longer runs align columns.
    return (
        bool(old_separator.strip(" "))
        or len(old_separator) > 2
        or len(new_separator) > len(old_separator)
    )


def _is_spacing_change(old_text: str, new_words: list[str]) -> bool:
    """Return whether `old_text` only lost a line break or gained a space in a possessive."""
    has_same_characters = bool(new_words) and "".join(old_text.split()) == "".join(new_words)
    return has_same_characters and ("\n" in old_text or "' s" in " ".join(new_words))
