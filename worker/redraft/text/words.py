"""Basic operations on text in any script: splitting into words, trimming and applying edits.

A text with markup is analysed through a "prose view": a string of the same length, in which the
sentinel characters below replace everything that is not prose. Offsets are valid in both strings.
"""

import re
from collections.abc import Iterable

import regex

Range = tuple[int, int]
"""The start offset and the exclusive end offset of a substring."""
Edit = tuple[int, int, str]
"""The start and end offsets of the substring to replace, and its replacement."""

UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
"""Character ranges of the scripts that have no spaces. Each such character counts as a word."""
SPACED_LETTER = rf"[^\W_{UNSPACED_SCRIPTS}]"
"""A pattern for a letter or a digit of any other script."""

WORD_SENTINEL = "\ufffc"
"""Replaces a protected span that has the function of a word in its sentence, such as a URL."""
INVISIBLE_SENTINEL = "\u2060"
"""Replaces markup that a reader does not see, such as the asterisks around bold text."""
BREAK_SENTINEL = "\0"
"""Replaces markup that ends a block, so that no banned or glossary phrase matches across it."""

WORD = regex.compile(rf"{SPACED_LETTER}+|[{UNSPACED_SCRIPTS}]")
LETTER = regex.compile(r"\p{L}")
_NON_SPACE = re.compile(r"\S")
_AFFIX_LENGTH = 4


def split_words(text: str) -> list[str]:
    # By default `regex` releases the GIL at each match, which takes a quarter of the time here.
    return WORD.findall(text, concurrent=False)


def extract_features(text: str) -> frozenset[str]:
    """Return the lower-case prefixes and suffixes of the words, for measuring textual overlap.

    An inflection or a typo at one end of a word does not change the other end's feature. A short
    word has only the prefix, so it has half the weight of a long word.
    """
    words = split_words(text.lower())
    suffixes = [f"-{word[-_AFFIX_LENGTH:]}" for word in words if len(word) >= _AFFIX_LENGTH]
    return frozenset([word[:_AFFIX_LENGTH] for word in words] + suffixes)


def has_mostly_same_words(old_text: str, new_text: str) -> bool:
    """Return whether more than half of the distinct words of `new_text` occur in `old_text`.

    This fast path avoids `extract_features` for most corrections. Words are split at whitespace,
    so the result is False for an edited Chinese text.
    """
    new_words = set(new_text.split())
    return 2 * len(new_words.intersection(old_text.split())) > len(new_words)


def contains_any(text: str, characters: str) -> bool:
    """Return whether `text` contains one of `characters`, much faster than a regex would."""
    for character in characters:  # noqa: SIM110 - twice as fast as `any`
        if character in text:
            return True
    return False


def strip_range(text: str, start: int, end: int) -> Range:
    """Return the range `start:end` of `text` without its leading and trailing whitespace."""
    if start < end <= len(text) and not (text[start].isspace() or text[end - 1].isspace()):
        return start, end
    end = max(start, min(end, len(text)))
    # Slicing would be quadratic for callers that strip nested ranges, so only whitespace is read.
    first_character = _NON_SPACE.search(text, start, end)
    if not first_character:
        return end, end
    while text[end - 1].isspace():
        end -= 1
    return first_character.start(), end


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Return `text` with `edits` applied. `edits` must be sorted and must not overlap."""
    parts: list[str] = []
    offset = 0
    for start, end, replacement in edits:
        parts += text[offset:start], replacement
        offset = end
    return "".join([*parts, text[offset:]])


def remove_overlapping_edits(edits: Iterable[Edit]) -> list[Edit]:
    """Return `edits`, which must be sorted, without each that overlaps an earlier retained edit."""
    disjoint_edits: list[Edit] = []
    for edit in edits:
        if not disjoint_edits or disjoint_edits[-1][1] <= edit[0]:
            disjoint_edits.append(edit)
    return disjoint_edits


def collapse_whitespace(text: str) -> str:
    """Return `text` stripped, with each run of whitespace replaced by one space."""
    return " ".join(text.split())


def normalize_newlines(text: str) -> str:
    """Return `text` with CRLF and CR line endings converted to LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def detect_line_ending(text: str) -> str:
    """Return the most frequent line ending in `text`, or LF if it has no line ending."""
    crlf_count = text.count("\r\n")
    counts = {
        "\n": text.count("\n") - crlf_count,
        "\r\n": crlf_count,
        "\r": text.count("\r") - crlf_count,
    }
    return max(counts, key=counts.__getitem__)
